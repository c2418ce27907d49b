//! Groups refused lines into a few causes, by reason.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::known_refusals::{CUT_OFF, FP16_WEIGHTS, known};
use crate::model::module_of;
use crate::parse::Refusal;
use crate::record::{Cause, CauseKind, without_numbers};

const MAX_MODULES: usize = 24;

/// The causes, the most frequent first and the unknown last. Every line is in exactly one.
pub fn group<'a>(refusals: impl Iterator<Item = &'a Refusal>) -> Vec<Cause> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for refusal in refusals {
        groups.entry(key_of(refusal)).or_default().push(refusal);
    }
    let mut causes = Vec::from_iter(groups.values().map(|refusals| cause_of(refusals)));
    causes.sort_by_key(|cause| (!cause.must_fix, Reverse(cause.count)));
    causes
}

/// The [`Cause::key`] of the cause that this line belongs to.
pub fn key_of(refusal: &Refusal) -> String {
    without_numbers(reason_of(refusal))
}

fn reason_of(refusal: &Refusal) -> &str {
    let ours = known(refusal).and_then(|known| known.reason);
    ours.unwrap_or(refusal.reason.trim_end_matches('.'))
}

/// `refusals` share their key, and there is at least one.
fn cause_of(refusals: &[&Refusal]) -> Cause {
    let known = known(refusals[0]);
    let kind = known.map_or(CauseKind::Other, |known| known.kind);
    let counts = refusals.iter().map(|refusal| refusal.line.count);
    let mut modules = commonest(refusals, |refusal| module_of(refusal.tensor.as_deref()?));
    modules.truncate(MAX_MODULES);
    let mut seen_ops = HashSet::new();
    let first_of_each_op = refusals.iter().filter(|it| seen_ops.insert(&it.op));
    Cause {
        kind: kind.name().into(),
        reason: reason_of(refusals[0]).into(),
        count: counts.fold(0, u32::saturating_add),
        ops: commonest(refusals, |refusal| Some(refusal.op.clone())),
        modules,
        remedy: known.map(|known| known.remedy.into()),
        must_fix: known != Some(&CUT_OFF) && known != Some(&FP16_WEIGHTS),
        lines: first_of_each_op.map(|it| it.line.text.clone()).collect(),
        ..Cause::default()
    }
}

/// The distinct names, the one with the most lines first.
fn commonest(refusals: &[&Refusal], name_of: fn(&Refusal) -> Option<String>) -> Vec<String> {
    let mut counts = BTreeMap::<String, u64>::new();
    for refusal in refusals {
        if let Some(name) = name_of(refusal) {
            *counts.entry(name).or_default() += u64::from(refusal.line.count);
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts.into_iter().map(|(name, _)| name).collect()
}
