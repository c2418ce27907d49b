//! Which results repeat an earlier one, and which are still current.

use std::collections::BTreeMap;

use super::entry::{Entry, grouped};

/// The results of one model, device and accelerator under the same terms, oldest first.
pub struct Series<'a> {
    pub steps: Vec<Step<'a>>,
}

/// A result, and the one that it follows.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub entry: &'a Entry<'a>,
    pub previous: Option<&'a Entry<'a>>,
}

impl<'a> Series<'a> {
    pub fn latest(&self) -> Step<'a> {
        self.steps[self.steps.len() - 1]
    }
}

/// Sorts results into series, in the order of a table's rows.
pub fn series_of<'a>(entries: &'a [Entry<'a>]) -> Vec<Series<'a>> {
    let cells = grouped(entries, |&entry| {
        let conditions = &entry.conditions;
        (
            entry.model,
            entry.device,
            conditions.accelerator,
            &conditions.signature,
        )
    });
    let mut series: Vec<_> = cells.into_values().flat_map(split_by_terms).collect();
    series.sort_by_cached_key(|series| series.latest().entry.row_order());
    series
}

/// An entry's terms and its disclaimers.
type Terms = (Vec<String>, Vec<&'static str>);

fn split_by_terms<'a>(mut cell: Vec<&'a Entry<'a>>) -> Vec<Series<'a>> {
    cell.sort_by_cached_key(|&entry| entry.moment());
    let mut by_terms = BTreeMap::<Terms, Vec<Step>>::new();
    let mut vague_terms = None::<(Terms, &str)>;
    for entry in cell {
        let terms = (entry.terms(), entry.disclaimers.clone());
        // A published failure states no token counts, so any later result takes its place.
        let replaced = vague_terms.take_if(|(vague, date)| {
            *date < entry.date && vague.1 == terms.1 && !by_terms.contains_key(&terms)
        });
        if let Some(steps) = replaced.and_then(|(vague, _)| by_terms.remove(&vague)) {
            by_terms.insert(terms.clone(), steps);
        }
        if is_vague(entry) {
            vague_terms = Some((terms.clone(), entry.date));
        }
        let steps = by_terms.entry(terms).or_default();
        let previous = steps.last().map(|step| step.entry);
        steps.push(Step { entry, previous });
    }
    by_terms
        .into_values()
        .map(|steps| Series { steps })
        .collect()
}

fn is_vague(entry: &Entry) -> bool {
    entry.measurement.is_none()
        && entry.figures.is_empty()
        && entry.conditions.prefill_tokens.is_none()
}
