//! A table of results, with a column for each figure that some row has.

use std::collections::{BTreeMap, BTreeSet};

use super::model::known;
use crate::record::display::bytes;
use crate::record::{Metric, Shown};
use crate::result::{CellResult, grouped};

/// What tells the rows apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Model,
    Device,
    ModelAndDevice,
    /// The model, and its side if the run compared two.
    ModelInRun,
}

pub struct Table<'a> {
    pub subject: Subject,
    pub metrics: Vec<Metric>,
    pub results: Vec<&'a CellResult>,
    /// In a ranking: each result's rank, by its id.
    pub ranks: BTreeMap<&'a str, usize>,
    /// The ids of the results to mark as best trade-offs.
    pub best_trade_offs: BTreeSet<&'a str>,
    pub has_quality: bool,
    /// Some model has results from more than one runtime or version, so each row names its own.
    names_runtimes: bool,
}

impl<'a> Table<'a> {
    pub fn of(subject: Subject, results: Vec<&'a CellResult>) -> Self {
        let is_filled =
            |&metric: &Metric| results.iter().any(|result| result.column(metric).is_some());
        let metrics = Metric::shown_in(Shown::Column).filter(is_filled).collect();
        let by_model = grouped(results.iter().copied(), |result| &result.model.id);
        Self {
            subject,
            names_runtimes: by_model
                .values()
                .any(|own| own.iter().any(|it| it.runtime() != own[0].runtime())),
            has_quality: results.iter().any(|it| it.quality_summary().is_some()),
            metrics,
            results,
            ranks: BTreeMap::new(),
            best_trade_offs: BTreeSet::new(),
        }
    }

    pub fn names_models(&self) -> bool {
        self.subject != Subject::Device
    }

    /// The small print under a row's name.
    pub fn details_of(&self, result: &CellResult) -> Vec<String> {
        let model = &result.model;
        let mut details = Vec::new();
        details.extend(self.names_runtimes.then(|| result.runtime()));
        match self.subject {
            Subject::ModelInRun => {
                let pairing = result.pairing();
                details.extend(pairing.map(|it| format!("{} side", it.side)));
                details.extend(model.size_bytes.map(bytes));
            }
            Subject::Model => {
                details.extend(model.card.quantization.as_deref().and_then(known));
                details.extend(model.size_bytes.map(bytes));
            }
            Subject::Device => details.extend(result.soc().map(String::from)),
            Subject::ModelAndDevice => {
                details.extend([result.device_name().to_owned(), model.artifact.clone()]);
            }
        }
        details
    }

    pub fn is_best(&self, result: &CellResult) -> bool {
        self.best_trade_offs.contains(result.id.as_str())
    }

    pub fn rank_of(&self, result: &CellResult) -> Option<usize> {
        self.ranks.get(result.id.as_str()).copied()
    }
}
