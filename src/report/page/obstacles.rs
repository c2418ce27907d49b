//! What keeps models from working on a device: each cause of refusals and each class of failure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::record::display::capitalized;
use crate::record::{Accelerator, Verdict};
use crate::report::wording::abridged;
use crate::result::{CellResult, grouped};

/// A cause of refusals or a class of failure, and the models that met it.
pub struct Obstacle<'a> {
    pub name: String,
    pub accelerator: Accelerator,
    /// The refused ops, the commonest first.
    pub ops: String,
    /// Each remedy or error, with one result of each model that it belongs to. The commonest is first.
    pub details: Vec<(String, Vec<&'a CellResult>)>,
}

/// Every obstacle, the commonest first.
pub fn obstacles<'a>(results: &[&'a CellResult]) -> Vec<Obstacle<'a>> {
    let mut all = refusals(results);
    all.extend(failures(results));
    all.sort_by_key(|obstacle| Reverse(obstacle.models()));
    all
}

impl<'a> Obstacle<'a> {
    fn new(
        name: String,
        accelerator: Accelerator,
        met: impl Iterator<Item = (&'a CellResult, Option<String>)>,
    ) -> Self {
        let mut models = BTreeSet::new();
        let mut by_words = BTreeMap::<_, Vec<_>>::new();
        for (result, words) in met.filter(|(result, _)| models.insert(&result.model.id)) {
            let words = words.unwrap_or_default();
            by_words.entry(words).or_default().push(result);
        }
        let mut details = Vec::from_iter(by_words);
        details.sort_by_key(|(_, results)| Reverse(results.len()));
        Self {
            name,
            accelerator,
            ops: String::new(),
            details,
        }
    }

    pub fn models(&self) -> usize {
        self.details.iter().map(|(_, results)| results.len()).sum()
    }
}

fn refusals<'a>(results: &[&'a CellResult]) -> Vec<Obstacle<'a>> {
    let with_causes = |&it: &&'a CellResult| it.audit.causes.iter().map(move |cause| (it, cause));
    let by_reason = grouped(results.iter().flat_map(with_causes), |&(result, cause)| {
        (result.conditions.accelerator, &cause.reason)
    });
    let obstacles = by_reason.into_iter().map(|((accelerator, reason), met)| {
        let mentions = met.iter().flat_map(|(_, cause)| &cause.ops);
        let mut ops = Vec::from_iter(grouped(mentions, |&op| op));
        ops.sort_by_key(|(_, mentions)| Reverse(mentions.len()));
        let remedies = met.iter().map(|&(it, cause)| (it, cause.remedy.clone()));
        Obstacle {
            ops: abridged(ops.iter().map(|(op, _)| op), 5),
            ..Obstacle::new(format!("Refused: {reason}"), accelerator, remedies)
        }
    });
    obstacles.collect()
}

fn failures<'a>(results: &[&'a CellResult]) -> Vec<Obstacle<'a>> {
    let mut failed = results.to_vec();
    failed.retain(|result| result.verdict().is_failure());
    let by_class = grouped(failed, |result| {
        let name = match (result.verdict(), result.failure_in_words()) {
            (Verdict::Failed, Some(class)) => class,
            (verdict, Some(class)) => format!("{verdict}: {class}"),
            (verdict, None) => verdict.to_string(),
        };
        (result.conditions.accelerator, name)
    });
    let obstacles = by_class.into_iter().map(|((accelerator, name), results)| {
        let words = |result: &CellResult| result.explanation().or_else(|| result.error_line());
        let errors = results.into_iter().map(|result| (result, words(result)));
        Obstacle::new(capitalized(&name), accelerator, errors)
    });
    obstacles.collect()
}
