//! The lines with which the runtime, in any program, says who took which nodes.

use foldhash::HashMap;

use super::delegates::{accelerator_of, gpu_api_named};
use super::message::{Message, clipped, find_words};
use super::numbers::{count, count_after};
use super::{Claim, Coverage, Extent, Facts};
use crate::record::Accelerator;

/// Remembers where in [`Facts::claims`] each distinct line went.
#[derive(Default)]
pub struct Claims(HashMap<String, usize>);

impl Claims {
    /// Adds the claim on this line, or counts it again; gives its position.
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<usize> {
        let text = sentence(message.text)?;
        if let Some(&position) = self.0.get(text) {
            let line = &mut facts.claims[position].line;
            line.count = line.count.saturating_add(1);
            return Some(position);
        }
        let mut claim = claim(text)?;
        facts.gpu_api = gpu_api_named(&claim.delegate).or(facts.gpu_api);
        claim.line = Message { text, ..*message }.evidence();
        self.0.insert(text.to_owned(), facts.claims.len());
        facts.claims.push(claim);
        Some(facts.claims.len() - 1)
    }
}

/// The claim within a line, which unknown prefixes or another thread's words may surround.
#[inline]
pub fn sentence(text: &str) -> Option<&str> {
    match find_words!(text, "Replacing ") {
        Some(start) => {
            let text = &text[start..];
            Some(&text[..text.floor_char_boundary(1024)])
        }
        None => {
            let words = text
                .as_bytes()
                .strip_suffix(b".")
                .unwrap_or(text.as_bytes());
            let may_be = words.ends_with(b" partitions") || words.ends_with(b" nodes");
            (may_be && text.contains(" nodes delegated out of ")).then_some(text)
        }
    }
}

/// What a [`sentence`] says, without its line.
pub fn claim(sentence: &str) -> Option<Claim> {
    let claim = replacing(sentence).or_else(|| nodes_delegated(sentence))?;
    (claim.total.is_none_or(|total| total >= claim.delegated)).then_some(claim)
}

/// `Replacing N [out of M] node(s) with delegate (D) node, yielding P partitions [for …].`
fn replacing(text: &str) -> Option<Claim> {
    let (delegated, rest) = count(text.strip_prefix("Replacing ")?)?;
    let (total, rest) = match rest.strip_prefix(" out of ") {
        Some(rest) => count(rest).map(|(total, rest)| (Some(total), rest))?,
        None => (None, rest),
    };
    let rest = rest.strip_prefix(" node(s) with delegate (")?;
    let (delegate, rest) = rest.split_once(") node").or(rest.split_once(')'))?;
    let subgraph = rest
        .split_once(" for subgraph ")
        .and_then(|(_, rest)| count(rest));
    let name = subgraph.and_then(|(_, rest)| {
        let rest = rest.strip_prefix(" (")?;
        Some(rest.split_once(").").or(rest.rsplit_once(')'))?.0)
    });
    Some(Claim {
        index: subgraph.map(|(index, _)| index),
        name: name.filter(|name| !name.is_empty()).map(clipped),
        delegate: clipped(delegate),
        delegated,
        total,
        partitions: count_after(rest, "yielding "),
        ..Claim::default()
    })
}

/// `Name[ delegate]: N nodes delegated out of M nodes[ with P partitions].`
fn nodes_delegated(text: &str) -> Option<Claim> {
    let (head, rest) = text.split_once(" nodes delegated out of ")?;
    let (name, delegated) = head.rsplit_once(' ')?;
    let name = name.trim_end_matches(':');
    let name = name.strip_suffix(" delegate").unwrap_or(name);
    Some(Claim {
        delegate: clipped(name.rsplit([':', ']']).next()?.trim_ascii()),
        delegated: count(delegated)?.0,
        total: Some(count(rest)?.0),
        partitions: count_after(rest, " with "),
        ..Claim::default()
    })
}

/// The summaries of `benchmark_model` and of an NPU's compiler.
pub fn read_summary(message: &Message, facts: &mut Facts) -> Option<()> {
    let text = message.text;
    if let Some(rest) = text.strip_prefix("Partitioned subgraph<") {
        let claim = Claim {
            index: count(rest).map(|(index, _)| index),
            delegate: "NPU compiler".into(),
            delegated: count_after(rest, "selected ")?,
            total: Some(count_after(rest, "total of ")?),
            partitions: count_after(rest, "resulted in "),
            name: None,
            line: message.evidence(),
        };
        facts.attempted = Some(Accelerator::Npu);
        let same = |seen: &&mut Claim| seen.line.text == claim.line.text;
        match facts.compiled.iter_mut().find(same) {
            Some(seen) => seen.line.count = seen.line.count.saturating_add(1),
            None => facts.compiled.push(claim),
        }
        return Some(());
    }
    // The count is printed after each subgraph, so a later one may take back a zero.
    if let Some((1.., " GPU delegate kernels.")) = message.after("Created ").and_then(count) {
        (facts.coverage).retain(|earlier| !earlier.line.text.starts_with("Created 0 "));
        facts.note_active(Accelerator::Gpu, message);
        return Some(());
    }
    let (delegate, extent) = extent_of(text)?;
    let accelerator = accelerator_of(delegate)?;
    facts
        .coverage
        .retain(|earlier| earlier.accelerator != accelerator);
    facts.coverage.push(Coverage {
        accelerator,
        extent,
        line: message.evidence(),
    });
    Some(())
}

/// The delegate that `benchmark_model` names, and how much it says that the delegate runs.
fn extent_of(text: &str) -> Option<(&str, Extent)> {
    // The program carries on without a delegate that it cannot make.
    if let Some(delegate) = text.strip_suffix(" acceleration is unsupported on this platform.") {
        return Some((delegate, Extent::Nothing));
    }
    if text.starts_with("Could not create Hexagon delegate") {
        return Some(("Hexagon", Extent::Nothing));
    }
    if text.starts_with("Created 0 GPU delegate kernels") {
        return Some(("GPU", Extent::Nothing));
    }
    // VeriSilicon's, which a later summary of the program's replaces.
    if text.starts_with("Fallback unsupported op ") {
        return Some(("EXTERNAL", Extent::Part));
    }
    if let Some(rest) = text.strip_suffix(" isn't supported on the platform!") {
        let (delegate, _) = rest.split_once(" delegate execution provider")?;
        return Some((delegate, Extent::Nothing));
    }
    let rest = (text.strip_prefix("Explicitly applied "))
        .or(text.strip_prefix("Applied "))
        .or(text.strip_prefix("Though "))?;
    let (delegate, rest) = rest.split_once(" delegate")?;
    let extents = [
        ("will be completely executed", Extent::Whole),
        ("will be partially executed", Extent::Part),
        ("will not be executed", Extent::Nothing),
    ];
    let (_, extent) = extents.iter().find(|(words, _)| rest.contains(words))?;
    Some((delegate, *extent))
}

pub fn is_composite_body(subgraph: &str) -> bool {
    subgraph.starts_with("odml.") || subgraph.contains(".impl")
}

/// `prefill_128`, `decode` or `verify`, but not a helper's `decode_embedder`.
pub fn is_language_step(subgraph: &str) -> bool {
    let step = subgraph.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
    matches!(step, "prefill" | "decode" | "verify")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ending_of_the_line() {
        for (ending, index, name) in [
            (
                " for subgraph 2 (a (b)).Another thread).",
                Some(2),
                Some("a (b)"),
            ),
            (" for subgraph 2 ().", Some(2), None),
            (" for subgraph 2.", Some(2), None),
            (" for the whole graph.", None, None),
            (".", None, None),
        ] {
            let text = format!(
                "Replacing 3 out of 9 node(s) with delegate (V x) node, yielding 4 partitions{ending}"
            );
            let claim = replacing(&text).unwrap();
            assert_eq!((claim.index, claim.name.as_deref()), (index, name));
            assert_eq!(
                (claim.delegated, claim.total, claim.partitions),
                (3, Some(9), Some(4))
            );
            assert_eq!(claim.delegate, "V x");
        }
    }
}
