//! The overview: models against device and accelerator.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use askama::Template;

use super::{Frame, Reach};
use crate::record::display::{counted, percent};
use crate::record::{Accelerator, Metric, Verdict};
use crate::report::change::{Changed, Tone};
use crate::report::entry::{Entry, Figure, class_of, grouped, tally};
use crate::report::subjects::{Device, Model};

/// A cell with more results links to the model's page for the rest.
const MOST_IN_A_CELL: usize = 3;

#[derive(Template)]
#[template(path = "overview.html", whitespace = "minimize")]
pub struct Overview<'a> {
    frame: Frame<'a>,
    devices: &'a [Device<'a>],
    rows: Vec<Row<'a>>,
    tally: Vec<(Verdict, usize)>,
    latest: Option<&'a str>,
    latest_sitting: Option<String>,
    /// Each current result that follows an earlier one and differs from it.
    changes: Vec<&'a Changed<'a>>,
    repeated: usize,
    unreadable: &'a [String],
    has_comparison: bool,
}

struct Row<'a> {
    model: &'a Model<'a>,
    cells: Vec<Cell<'a>>,
}

struct Cell<'a> {
    /// The first column of its device.
    is_first: bool,
    /// The worst verdict first.
    entries: Vec<&'a Entry<'a>>,
}

impl<'a> Overview<'a> {
    pub fn new(
        frame: Frame<'a>,
        models: &'a [Model<'a>],
        devices: &'a [Device<'a>],
        unreadable: &'a [String],
        has_comparison: bool,
    ) -> Self {
        let current = || {
            models
                .iter()
                .flat_map(|model| model.current.iter().copied())
        };
        let latest = current().max_by_key(|&entry| entry.moment());
        let last_steps = models
            .iter()
            .flat_map(|model| &model.series)
            .filter_map(|steps| steps.last());
        let mut changes: Vec<_> = last_steps.filter(|step| step.previous.is_some()).collect();
        let repeated = changes.len();
        changes.retain(|step| step.is_news);
        changes.sort_by_key(|step| (step.tone, Reverse(step.entry.date)));
        Self {
            frame,
            devices,
            rows: models
                .iter()
                .map(|model| Row::new(model, devices))
                .collect(),
            tally: tally(current()),
            latest: latest.map(|entry| entry.date),
            latest_sitting: latest.and_then(Entry::sitting_page),
            changes,
            repeated,
            unreadable,
            has_comparison,
        }
    }

    fn width(&self) -> usize {
        self.devices
            .iter()
            .map(|device| device.accelerators.len())
            .sum()
    }

    fn accelerators(&self) -> BTreeSet<Accelerator> {
        self.devices
            .iter()
            .flat_map(|device| device.accelerators.clone())
            .collect()
    }

    fn summary_of_changes(&self) -> String {
        if self.repeated == 0 {
            return "No result has been measured twice under the same conditions yet.".into();
        }
        let count = |tone| self.changes.iter().filter(|step| step.tone == tone).count();
        format!(
            "Of {} measured again under the same conditions, {} got worse and {} better. \
             A change in speed counts only where the samples show it.",
            counted(self.repeated, "result"),
            count(Tone::Worse),
            count(Tone::Better),
        )
    }
}

impl<'a> Row<'a> {
    fn new(model: &'a Model<'a>, devices: &[Device]) -> Self {
        let mut by_column = grouped(model.current.iter().copied(), |entry| {
            (entry.device, entry.conditions.accelerator)
        });
        let mut cells = Vec::new();
        for device in devices {
            for (index, &accelerator) in device.accelerators.iter().enumerate() {
                let mut entries = by_column
                    .remove(&(device.slug, accelerator))
                    .unwrap_or_default();
                entries.sort_by_key(|entry| {
                    (
                        !entry.verdict.is_failure(),
                        entry.figures.is_empty(),
                        Reverse(entry.date),
                    )
                });
                cells.push(Cell {
                    is_first: index == 0,
                    entries,
                });
            }
        }
        Self { model, cells }
    }

    /// What a search looks through.
    fn words(&self) -> String {
        let details = &self.model.details;
        let described = [&details.task, &details.family, &details.quantization];
        let files = self.model.current.iter().filter_map(|entry| entry.artifact);
        let words = described
            .into_iter()
            .filter_map(Option::as_deref)
            .chain(files);
        let words: BTreeSet<_> = words.chain([self.model.id]).collect();
        Vec::from_iter(words).join(" ").to_lowercase()
    }

    fn date(&self) -> &str {
        self.model
            .current
            .iter()
            .map(|entry| entry.date)
            .max()
            .unwrap_or_default()
    }

    fn failures(&self) -> usize {
        self.model
            .current
            .iter()
            .filter(|entry| entry.verdict.is_failure())
            .count()
    }
}

impl<'a> Cell<'a> {
    fn shown(&self) -> &[&'a Entry<'a>] {
        &self.entries[..self.entries.len().min(MOST_IN_A_CELL)]
    }

    fn hidden(&self) -> usize {
        self.entries.len() - self.shown().len()
    }

    fn verdicts(&self) -> String {
        let verdicts: BTreeSet<_> = self
            .entries
            .iter()
            .map(|entry| class_of(&entry.verdict))
            .collect();
        Vec::from_iter(verdicts).join(" ")
    }

    /// The entry's workload, and whatever else tells it from a neighbour with the same.
    fn distinction(&self, entry: &Entry) -> Option<String> {
        let traits = |entry: &Entry| {
            [
                entry.terms(),
                Vec::from_iter(entry.chip().map(String::from)),
            ]
            .concat()
        };
        let workload = entry.conditions.workload();
        let neighbours = self
            .shown()
            .iter()
            .filter(|other| other.conditions.workload() == workload);
        let neighbours: Vec<_> = neighbours.map(|other| traits(other)).collect();
        let mut own = traits(entry);
        own.retain(|term| {
            Some(term) == workload.as_ref()
                || neighbours.iter().any(|theirs| !theirs.contains(term))
        });
        (!own.is_empty()).then(|| own.join(", "))
    }
}

/// Large counts would not fit a cell.
fn share_of_nodes(entry: &Entry) -> Option<String> {
    match entry.audit.delegated_ops.zip(entry.audit.total_ops)? {
        (taken, all @ 1000..) => Some(format!(
            "{} of nodes",
            percent(f64::from(taken) / f64::from(all))
        )),
        _ => entry.delegation(),
    }
}

/// Said after a headline figure that is not the usual one for its unit.
fn qualifier(headline: &Figure) -> &'static str {
    match headline.metric {
        Metric::PrefillTokensPerS => " prefill",
        Metric::LatencyAvgMs => " average",
        _ => "",
    }
}

pub(super) fn meaning(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Full => "the delegate took every node",
        Verdict::Ran => "its placement is not recorded",
        Verdict::Partial => "some nodes stayed with the CPU's own kernels",
        Verdict::NoResult => "the record shows neither output nor a failure",
        Verdict::WrongOutput => "it ran, but its output cannot be used",
        Verdict::FellBack => "it ran on the CPU instead",
        Verdict::Failed => "it gave no output",
    }
}
