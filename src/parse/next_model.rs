//! Where one model ends and the next begins, in the log of an app that loads several.
//!
//! The runtime does not name its models, so this goes by the order and the sizes of its lines.

use super::message::Message;
use super::{Claim, Facts, delegates, delegation, refusals, setup};
use crate::record::Runtime;

/// Whether the line is about another model than those in `facts`.
#[inline]
pub fn begins(message: &Message, facts: &Facts) -> bool {
    // Each program that we know runs one model, and a language model is made of several graphs.
    let is_app = facts.program.is_none() && facts.runtime != Some(Runtime::LitertLm);
    let is_part = |name| delegation::is_language_step(name) || delegation::is_composite_body(name);
    is_app
        && !facts.claims.is_empty()
        && begins_in_app(message, facts)
        && !facts.subgraph_names().any(is_part)
}

fn begins_in_app(message: &Message, facts: &Facts) -> bool {
    let text = message.text;
    if let Some(delegate) = message.after("Created TensorFlow Lite delegate for ") {
        return delegates::accelerator_of(delegate).is_some();
    }
    if message.starts_with_any(&setup::RUNTIME_STARTS) {
        return true;
    }
    // XNNPACK is the last delegate to see a model.
    if text.ends_with(refusals::HEADING) {
        let is_error_report = !text.starts_with(['F', 'N']);
        return !is_error_report && facts.claims.last().is_some_and(Claim::is_on_cpu);
    }
    let Some(claim) = delegation::sentence(text).and_then(delegation::claim) else {
        return false;
    };
    // Outside logcat, a line with no index is more likely about the body of a loop.
    let is_first_graph = claim.index.map_or(message.tag.is_some(), |it| it == 0);
    let is_step = (claim.name.as_deref()).is_some_and(delegation::is_language_step);
    let mut earlier = facts.claims.iter().filter(|it| it.index == claim.index);
    is_first_graph
        && !is_step
        && !earlier.clone().any(|it| it.says_the_same_as(&claim))
        && (earlier.next_back()).is_some_and(|latest| !continues(latest, &claim, facts))
}

/// Whether `next` can be another delegate's share of what `latest` left.
fn continues(latest: &Claim, next: &Claim, facts: &Facts) -> bool {
    if latest.delegate == next.delegate {
        return false;
    }
    let Some((total, next_total)) = latest.total.zip(next.total) else {
        return !latest.is_on_cpu();
    };
    // Each delegated partition has become one node.
    let left = total - latest.delegated;
    let most = left.saturating_add(latest.partitions.unwrap_or(latest.delegated));
    (left > 0 && (left..=most).contains(&next_total))
        || (next_total == total && facts.plan_restored.is_some())
        || latest.counts_partitions()
        // Some delegates report their share twice, in two wordings.
        || (latest.delegated, total) == (next.delegated, next_total) && latest.accelerator() == next.accelerator()
}
