//! Models that could replace each other: variants scored on the same data, and a fixed model and its original.

use std::collections::BTreeSet;

use super::table::{Subject, Table};
use crate::record::FixNote;
use crate::report::chart::{self, Chart};
use crate::report::device::slowness;
use crate::result::{self, CellResult, grouped};

/// Results of one run and device whose speed and quality can both be compared.
pub struct Variants<'a> {
    pub chart: Option<Chart>,
    /// The fastest first, with the best trade-offs marked.
    pub table: Table<'a>,
}

/// A model that `bench fix` wrote, beside the model that it came from.
pub struct Fix<'a> {
    pub fixed: &'a CellResult,
    pub note: &'a FixNote,
    /// `None` if the original was not measured.
    pub original: Option<&'a CellResult>,
    pub table: Table<'a>,
}

/// A result's quality as one number.
pub struct Score {
    pub name: &'static str,
    pub value: f64,
    pub higher_is_better: bool,
}

impl CellResult {
    /// `None` after only the routine check against the CPU, which says nothing of one model against another.
    pub(in crate::report) fn score(&self) -> Option<Score> {
        self.quality_summary()?;
        let (name, value) = self
            .quality_figures()
            .into_iter()
            .find_map(|(name, value)| Some((name, value?)))?;
        Some(Score {
            name,
            value,
            higher_is_better: name != "perplexity",
        })
    }
}

/// The sets of variants among the results of one run.
pub fn variants<'a>(results: &[&'a CellResult]) -> Vec<Variants<'a>> {
    let scored = results.iter().filter_map(|&result| {
        let quality = result.audit.quality.as_ref()?;
        let has_own_score = quality.accuracy.or(quality.perplexity).is_some();
        // Agreement can be compared only if it is with the same reference, and `cpu` is each model's own.
        let reference = match quality.reference.as_deref() {
            _ if has_own_score => None,
            None | Some("cpu") => return None,
            shared => shared,
        };
        let scale = (result.score()?.name, result.speed()?.0, reference);
        let work = (
            quality.data.as_ref().map(|data| &data.sha256),
            result.conditions.workload(),
        );
        Some(((&result.device.slug, scale, work), result))
    });
    let sets = grouped(scored, |(key, _)| key.clone()).into_values();
    let sets = sets.map(|set| Vec::from_iter(set.into_iter().map(|(_, result)| result)));
    let files = |set: &[&CellResult]| {
        BTreeSet::from_iter(
            set.iter()
                .map(|result| (&result.model.artifact, &result.model.sha256)),
        )
        .len()
    };
    sets.filter(|set| files(set) > 1)
        .map(Variants::new)
        .collect()
}

impl<'a> Variants<'a> {
    fn new(mut results: Vec<&'a CellResult>) -> Self {
        results.sort_by(|a, b| {
            slowness(a)
                .total_cmp(&slowness(b))
                .then(loss(a).total_cmp(&loss(b)))
        });
        // Going from the fastest to the slowest, a variant is worth its time only if it is better than all before it.
        let mut least_loss = f64::INFINITY;
        let within_limits = results
            .iter()
            .copied()
            .filter(|result| result.broken_budgets().is_empty());
        let best = within_limits.filter(|result| {
            let is_better = loss(result) < least_loss;
            least_loss = least_loss.min(loss(result));
            is_better
        });
        let best = best.collect();
        let mut table = Table::of(Subject::ModelInRun, results);
        table.best = best;
        Self {
            chart: chart::quality::against_speed(&table.results, &table.best),
            table,
        }
    }
}

/// The score, turned so that the better one is the smaller.
fn loss(result: &CellResult) -> f64 {
    match result.score() {
        Some(score) if score.higher_is_better => -score.value,
        Some(score) => score.value,
        None => f64::INFINITY,
    }
}

/// Each fixed file among the results, with the latest results of it and of its original.
pub fn fixes<'a>(results: &[&'a CellResult]) -> Vec<Fix<'a>> {
    let by_file = grouped(results.iter().copied(), |result| {
        result.model.sha256.as_deref()
    });
    let fixes = by_file.values().filter_map(|results| {
        let note = results[0].model.fixed_from.as_ref()?;
        let originals = by_file.get(&Some(&*note.original_sha256));
        let originals = result::latest(originals.into_iter().flatten().copied());
        let mut both = [&originals[..], &result::latest(results.iter().copied())].concat();
        both.sort_by_key(|result| (&result.device.slug, result.conditions.accelerator));
        Some(Fix {
            fixed: results[0],
            note,
            original: originals.first().copied(),
            table: Table::of(Subject::ModelAndDevice, both),
        })
    });
    fixes.collect()
}
