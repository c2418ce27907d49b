//! Models that could replace each other: variants scored on the same data, and a fixed model and its original.

use super::chart::{self, Chart};
use super::table::{Subject, Table};
use crate::record::FixNote;
use crate::result::{self, CellResult, fastest_first, grouped};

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

/// The figure that stands for a result's quality.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Score {
    Accuracy,
    Cosine,
    Perplexity,
}

impl Score {
    /// `None` after only the routine check against the CPU, which says nothing of one model against another.
    pub fn of(result: &CellResult) -> Option<(Self, f64)> {
        result.quality_summary()?;
        match result.quality_figures().map(|(_, value)| value) {
            [Some(accuracy), ..] => Some((Self::Accuracy, accuracy)),
            [_, Some(perplexity), ..] => Some((Self::Perplexity, perplexity)),
            [_, _, cosine, ..] => Some((Self::Cosine, cosine?)),
        }
    }
}

/// The score, turned so that the better one is the smaller.
fn loss(result: &CellResult) -> f64 {
    match Score::of(result) {
        Some((Score::Perplexity, value)) => value,
        Some((_, value)) => -value,
        None => f64::INFINITY,
    }
}

/// The sets of variants among the results of one run.
pub fn variants<'a>(results: &[&'a CellResult]) -> Vec<Variants<'a>> {
    let sets = grouped(results.iter().copied(), |result| {
        let quality = result.audit.quality.as_ref()?;
        let (score, _) = Score::of(result)?;
        // Cosines can be compared only against the same reference, and `cpu` is each model's own.
        let reference = match score {
            Score::Cosine => Some(quality.reference.as_ref().filter(|name| *name != "cpu")?),
            _ => None,
        };
        let scale = (score, result.speed()?.0, reference);
        let data = quality.data.as_ref().map(|data| &data.sha256);
        let work = (data, result.conditions.workload());
        Some((&result.device.slug, scale, work))
    });
    let file = |result: &'a CellResult| (&result.model.artifact, &result.model.sha256);
    let sets = sets.into_iter().filter_map(|(key, set)| key.and(Some(set)));
    let of_several_files = sets.filter(|set| set.iter().any(|it| file(it) != file(set[0])));
    of_several_files.map(Variants::new).collect()
}

impl<'a> Variants<'a> {
    fn new(mut results: Vec<&'a CellResult>) -> Self {
        results.sort_by(|a, b| loss(a).total_cmp(&loss(b)));
        results.sort_by(|a, b| fastest_first(a.speed(), b.speed()));
        let mut table = Table::of(Subject::ModelInRun, results);
        // A variant is worth its time only if it is better than all that are faster.
        let mut least_loss = f64::INFINITY;
        for &result in &table.results {
            if result.broken_budgets().is_empty() && loss(result) < least_loss {
                least_loss = loss(result);
                table.best.push(result);
            }
        }
        let chart = chart::quality::against_speed(&table);
        Self { chart, table }
    }
}

/// Each fixed file among the results, with the latest results of it and of its original.
pub fn fixes<'a>(results: &[&'a CellResult]) -> Vec<Fix<'a>> {
    let by_file = grouped(results.iter().copied(), |it| it.model.sha256.as_deref());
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
