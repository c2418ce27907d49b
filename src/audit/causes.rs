//! Groups refused lines into a few causes, by reason.

use std::collections::{BTreeMap, HashMap};

use super::known_refusals::{CUT_OFF, FP16_WEIGHTS, known};
use crate::model::module_of;
use crate::parse::Refusal;
use crate::record::{Cause, CauseKind, without_numbers};

const MAX_MODULES: usize = 24;

#[derive(Default)]
struct Group {
    cause: Cause,
    ops: HashMap<String, u32>,
    modules: HashMap<String, u32>,
}

/// The causes, the most frequent first and the unknown last. Every line is in exactly one.
pub fn group<'a>(refusals: impl Iterator<Item = &'a Refusal>) -> Vec<Cause> {
    let mut groups: BTreeMap<String, Group> = BTreeMap::new();
    for refusal in refusals {
        let group = groups.entry(key_of(refusal)).or_insert_with(|| Group {
            cause: cause_of(refusal),
            ..Group::default()
        });
        let count = refusal.line.count;
        group.cause.count = group.cause.count.saturating_add(count);
        if !group.ops.contains_key(&refusal.op) {
            group.cause.lines.push(refusal.line.text.clone());
        }
        let add = |counts: &mut HashMap<String, u32>, name| {
            let total = counts.entry(name).or_default();
            *total = total.saturating_add(count);
        };
        add(&mut group.ops, refusal.op.clone());
        if let Some(module) = refusal.tensor.as_deref().and_then(module_of) {
            add(&mut group.modules, module);
        }
    }
    let finish = |group: Group| Cause {
        ops: commonest(group.ops, usize::MAX),
        modules: commonest(group.modules, MAX_MODULES),
        ..group.cause
    };
    let mut causes: Vec<_> = groups.into_values().map(finish).collect();
    causes.sort_by_key(|cause| (!cause.must_fix, std::cmp::Reverse(cause.count)));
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

fn cause_of(refusal: &Refusal) -> Cause {
    let known = known(refusal);
    Cause {
        kind: known
            .map_or(CauseKind::Other, |known| known.kind)
            .name()
            .into(),
        reason: reason_of(refusal).into(),
        remedy: known.map(|known| known.remedy.into()),
        must_fix: known != Some(&CUT_OFF) && known != Some(&FP16_WEIGHTS),
        ..Cause::default()
    }
}

fn commonest(counts: HashMap<String, u32>, most: usize) -> Vec<String> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by(|one, other| other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
    counts
        .into_iter()
        .take(most)
        .map(|(name, _)| name)
        .collect()
}
