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
    /// Each message, with one result of each model that it belongs to. The commonest is first.
    pub details: Vec<(Message, Vec<&'a CellResult>)>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    /// The remedy, or what went wrong, in our own words.
    pub sentence: Option<String>,
    /// The log's line.
    pub error: Option<String>,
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
        met: impl Iterator<Item = (&'a CellResult, Message)>,
    ) -> Self {
        let mut models = BTreeSet::new();
        let mut by_message = BTreeMap::<_, Vec<_>>::new();
        for (result, message) in met {
            if models.insert(&result.model.id) {
                by_message.entry(message).or_default().push(result);
            }
        }
        let mut details = Vec::from_iter(by_message);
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
        let remedies = met.iter().map(|&(result, cause)| {
            let sentence = cause.remedy.as_deref().map(capitalized);
            (
                result,
                Message {
                    sentence,
                    error: None,
                },
            )
        });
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
        let errors = results.into_iter().map(|result| {
            let sentence = result.explanation();
            let error = result.error_line();
            (result, Message { sentence, error })
        });
        Obstacle::new(capitalized(&name), accelerator, errors)
    });
    obstacles.collect()
}
