//! The rows of the overview's table, with the data that its script filters and sorts by.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::record::display::{bytes, percent};
use crate::record::{Metric, Shown, Verdict};
use crate::report::device::Device;
use crate::report::model::Model;
use crate::result::{CellResult, grouped};

/// One model.
pub struct Row<'a> {
    pub model: &'a Model<'a>,
    pub cells: Vec<Cell<'a>>,
}

/// A model's results on one device and accelerator.
pub struct Cell<'a> {
    /// It is in the first column of its device.
    pub is_first: bool,
    /// Failures come first.
    pub results: Vec<&'a CellResult>,
}

/// By a result's id: the number of its ranking, that ranking's heading, and its place in it.
pub type Places<'a> = BTreeMap<&'a str, (usize, &'a str, usize)>;

pub fn places<'a>(devices: &'a [Device]) -> Places<'a> {
    let rankings = devices
        .iter()
        .flat_map(|device| &device.rankings)
        .enumerate();
    let places = rankings.flat_map(|(number, ranking)| {
        let results = ranking.results.iter().enumerate();
        results.map(move |(place, result)| (&*result.id, (number, &*ranking.heading, place)))
    });
    places.collect()
}

impl<'a> Row<'a> {
    pub fn new(model: &'a Model<'a>, devices: &[Device]) -> Self {
        let mut by_column = grouped(model.current.iter().copied(), |result| {
            (&*result.device.slug, result.conditions.accelerator)
        });
        let mut cells = Vec::new();
        for device in devices {
            for (index, &accelerator) in device.accelerators.iter().enumerate() {
                let mut results = by_column
                    .remove(&(device.slug, accelerator))
                    .unwrap_or_default();
                results.sort_by_key(|result| {
                    (
                        !result.verdict().is_failure(),
                        result.figures.is_empty(),
                        Reverse(&result.date),
                    )
                });
                cells.push(Cell {
                    is_first: index == 0,
                    results,
                });
            }
        }
        Self { model, cells }
    }

    /// The task, and the size if the model has only one.
    pub fn description(&self) -> String {
        let sizes = BTreeSet::from_iter(self.model.files.iter().filter_map(|file| file.size));
        let size = sizes
            .first()
            .filter(|_| sizes.len() == 1)
            .map(|&size| bytes(size).replace(' ', "\u{a0}"));
        Vec::from_iter(self.model.details.task.clone().into_iter().chain(size)).join(" · ")
    }

    /// What a search looks through, one name on each line.
    pub fn words(&self) -> String {
        let details = &self.model.details;
        let described = [&details.task, &details.family, &details.quantization]
            .into_iter()
            .filter_map(Option::as_deref);
        let files = self.model.files.iter().map(|file| file.name);
        Vec::from_iter([self.model.id].into_iter().chain(described).chain(files)).join("\n")
    }

    /// The date of its latest result, as a number.
    pub fn latest_day(&self) -> String {
        let dates = self.model.current.iter().map(|result| &*result.date);
        dates.max().unwrap_or("0").replace('-', "")
    }

    pub fn failures(&self) -> usize {
        self.model
            .current
            .iter()
            .filter(|result| result.verdict().is_failure())
            .count()
    }

    /// A result's `data-` attributes. A figure that was not measured has none.
    pub fn data_of(&self, result: &CellResult, places: &Places) -> Vec<(&'static str, String)> {
        let verdicts = Vec::from_iter(
            result
                .badge()
                .filters()
                .map(|words| words.replace(' ', "-")),
        );
        let kind = if result.is_language_model() {
            "language"
        } else {
            "other"
        };
        let mut data = vec![("verdicts", verdicts.join(" ")), ("kind", kind.to_owned())];
        let median = |metric| Some(result.figure(metric)?.median);
        let figures = [
            (
                "latency",
                median(Metric::LatencyP50Ms).or(median(Metric::LatencyAvgMs)),
            ),
            ("rate", median(Metric::DecodeTokensPerS)),
            ("memory", median(Metric::PeakMemMb)),
            (
                "size",
                self.model
                    .size_of(result)
                    .map(|size| size as f64 / 1_048_576.0),
            ),
        ];
        data.extend(
            figures
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?.to_string()))),
        );
        if let Some((ranking, heading, place)) = places.get(&*result.id) {
            data.extend([
                ("ranking", ranking.to_string()),
                ("heading", heading.to_string()),
                ("place", place.to_string()),
            ]);
        }
        data
    }

    /// What a result shows only beside other models or under a limit, each with that limit's name.
    pub fn further_figures(&self, result: &CellResult) -> Vec<(&'static str, String)> {
        if !result.verdict().works() {
            return Vec::from_iter(result.troubles().into_iter().map(|words| ("", words)));
        }
        let headline = result.speed();
        let interval =
            headline.and_then(|(_, figure)| Some(("", format!("interval {}", figure.interval()?))));
        let others = Metric::shown_in(Shown::Column)
            .filter(|&metric| headline.is_none_or(|(shown, _)| shown != metric));
        let figures = others.filter_map(|metric| {
            let value = match result.column(metric) {
                Some(figure) => metric.show(figure.median),
                None => result.lacks(metric).then(|| "not measured".to_owned())?,
            };
            let words = format!("{} {value}", metric.label());
            Some((
                if metric == Metric::PeakMemMb {
                    "memory"
                } else {
                    ""
                },
                words,
            ))
        });
        let size = self
            .model
            .size_of(result)
            .map_or("not measured".to_owned(), bytes);
        let quality = result.quality_summary().map(|words| ("", words));
        interval
            .into_iter()
            .chain(figures)
            .chain(quality)
            .chain([("size", format!("file size {size}"))])
            .collect()
    }
}

impl Cell<'_> {
    /// The result's workload, and whatever else tells it from a neighbour with the same.
    pub fn distinction(&self, result: &CellResult) -> Option<String> {
        let traits = |result: &CellResult| {
            let chip = result.device.soc.clone().filter(|_| result.is_live());
            [result.terms(), Vec::from_iter(chip)].concat()
        };
        let workload = result.conditions.workload();
        let neighbours = self
            .results
            .iter()
            .filter(|other| other.id != result.id && other.conditions.workload() == workload);
        let neighbours = Vec::from_iter(neighbours.map(|other| traits(other)));
        let mut own = traits(result);
        own.retain(|term| {
            Some(term) == workload.as_ref()
                || neighbours.iter().any(|theirs| !theirs.contains(term))
        });
        (!own.is_empty()).then(|| own.join(", "))
    }
}

/// The line under a result's verdict and speed.
pub fn remark(result: &CellResult) -> Option<String> {
    let nodes = result.audit.delegated_ops.zip(result.audit.total_ops);
    match (result.verdict(), nodes) {
        (verdict, _) if verdict.works() && result.speed().is_none() => {
            Some("speed not measured".into())
        }
        // Large counts would not fit a cell.
        (Verdict::Partial, Some((taken, all @ 1000..))) => Some(format!(
            "{} of nodes",
            percent(f64::from(taken) / f64::from(all))
        )),
        (Verdict::Partial, _) => result.delegation(),
        _ => result.failure_in_words(),
    }
}

/// Said after a headline figure that is not the usual one for its unit.
pub fn qualifier(metric: &Metric) -> &'static str {
    match metric {
        Metric::PrefillTokensPerS => " prefill",
        Metric::LatencyAvgMs => " average",
        _ => "",
    }
}
