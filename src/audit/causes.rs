//! Folds refused lines into a few causes, by reason.

use std::collections::{BTreeMap, HashMap};

use super::remedies::{CUT_OFF, HARMLESS, Known, REFUSALS};
use crate::model::module_of;
use crate::parse::Refusal;
use crate::record::Cause;

const MAX_NAMES: usize = 24;

/// The causes, the most frequent first and the unknown last. Every line is in exactly one.
pub fn fold<'a>(refusals: impl Iterator<Item = &'a Refusal>) -> Vec<Cause> {
    #[derive(Default)]
    struct Tally {
        cause: Cause,
        ops: HashMap<String, u32>,
        modules: HashMap<String, u32>,
    }
    let mut tallies: BTreeMap<String, Tally> = BTreeMap::new();
    for refusal in refusals {
        let tally = tallies
            .entry(reason_of(refusal))
            .or_insert_with_key(|reason| {
                let known = known(refusal);
                let cause = Cause {
                    kind: known.map_or("other", |known| known.kind).into(),
                    reason: reason.clone(),
                    remedy: known.map(|known| known.remedy.into()),
                    ..Cause::default()
                };
                Tally {
                    cause,
                    ..Tally::default()
                }
            });
        let count = refusal.line.count;
        tally.cause.count = tally.cause.count.saturating_add(count);
        let add = |counts: &mut HashMap<String, u32>, name| {
            let total = counts.entry(name).or_default();
            *total = total.saturating_add(count);
        };
        add(&mut tally.ops, refusal.op.clone());
        if let Some(module) = refusal.tensor.as_deref().and_then(module_of) {
            add(&mut tally.modules, module);
        }
    }
    let finish = |tally: Tally| Cause {
        ops: commonest(tally.ops, usize::MAX),
        modules: commonest(tally.modules, MAX_NAMES),
        ..tally.cause
    };
    let mut causes: Vec<_> = tallies.into_values().map(finish).collect();
    causes.sort_by_key(|cause| (!is_to_blame(cause), std::cmp::Reverse(cause.count)));
    causes
}

/// Neither unknown nor harmless.
pub fn is_to_blame(cause: &Cause) -> bool {
    ![CUT_OFF.reason, HARMLESS.reason].contains(&cause.reason.as_str())
}

/// The [`Cause::reason`] of the cause that this line is folded into.
pub fn reason_of(refusal: &Refusal) -> String {
    if let Some(known) = known(refusal) {
        return known.reason.into();
    }
    // Reasons that differ only in shapes and counts are one.
    let mut reason = String::new();
    for letter in refusal.reason.trim_end_matches('.').chars() {
        if !letter.is_ascii_digit() {
            reason.push(letter);
        } else if !reason.ends_with('#') {
            reason.push('#');
        }
    }
    reason
}

fn known(refusal: &Refusal) -> Option<&'static Known> {
    if refusal.reason.is_empty() && refusal.op == "DEQUANTIZE" && refusal.tensor.is_none() {
        return Some(&HARMLESS);
    }
    if refusal.reason.is_empty() {
        return Some(&CUT_OFF);
    }
    // Of a custom op that it lacks, the classic delegate gives only the name again.
    let reason = match refusal.op.strip_prefix("CUSTOM ") {
        Some(name) if name == refusal.reason => "Not supported custom op",
        _ => &refusal.reason,
    };
    let says = |known: &&Known| known.words.iter().any(|words| reason.contains(words));
    REFUSALS.iter().find(says)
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
