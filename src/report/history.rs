//! Which results repeat an earlier one, and which are still current.

use super::entry::{Entry, grouped};
use crate::result::differences;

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

fn split_by_terms<'a>(mut cell: Vec<&'a Entry<'a>>) -> Vec<Series<'a>> {
    cell.sort_by_cached_key(|&entry| entry.moment());
    // The series that was last added to comes last.
    let mut all = Vec::<(_, Series)>::new();
    for entry in cell {
        let terms = (entry.terms(), entry.disclaimers.clone(), entry.chip());
        let same = all.iter().rposition(|(theirs, _)| *theirs == terms);
        let found = same.or_else(|| {
            all.iter()
                .rposition(|(_, series)| may_repeat(series.latest().entry, entry))
        });
        let mut steps = found.map_or(Vec::new(), |index| all.remove(index).1.steps);
        let previous = steps.last().map(|step| step.entry);
        steps.push(Step { entry, previous });
        all.push((terms, Series { steps }));
    }
    all.into_iter().map(|(_, series)| series).collect()
}

/// A failure states fewer conditions than a success, and still follows or precedes it.
fn may_repeat(earlier: &Entry, later: &Entry) -> bool {
    if let Some((earlier, later)) = earlier.measurement.zip(later.measurement) {
        let one_failed = !(earlier.audit.runs && later.audit.runs);
        return one_failed
            && earlier.provenance == later.provenance
            && differences(&earlier.clone().into(), &later.clone().into()).is_empty();
    }
    let is_vague = |entry: &Entry| {
        entry.measurement.is_none()
            && entry.figures.is_empty()
            && entry.conditions.prefill_tokens.is_none()
    };
    let fails_again =
        later.verdict.is_failure() && earlier.environment.setup == later.environment.setup;
    earlier.date < later.date
        && earlier.disclaimers == later.disclaimers
        && (is_vague(earlier) || (is_vague(later) && fails_again))
}
