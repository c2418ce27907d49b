//! The rows of the overview's table, with the data that its script filters and sorts by.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::record::display::{bytes, percent};
use crate::record::{Metric, Shown, Verdict};
use crate::report::device::Device;
use crate::report::model::Model;
use crate::result::{CellResult, distinguishing, grouped};

/// One model.
pub struct Row<'a> {
    pub model: &'a Model<'a>,
    pub cells: Vec<Cell<'a>>,
    is_language_model: bool,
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
    let mut places = Places::new();
    let rankings = devices.iter().flat_map(|device| &device.leaderboards);
    for (number, ranking) in rankings.enumerate() {
        for (place, result) in ranking.results.iter().enumerate() {
            places.insert(&result.id, (number, &ranking.heading, place));
        }
    }
    places
}

impl<'a> Row<'a> {
    pub fn new(model: &'a Model<'a>, devices: &[Device]) -> Self {
        let mut by_column = grouped(model.current.iter().copied(), |result| {
            (&*result.device.slug, result.conditions.accelerator)
        });
        let mut cells = Vec::new();
        for device in devices {
            for (index, &accelerator) in device.accelerators.iter().enumerate() {
                let column = (device.slug, accelerator);
                let mut results = by_column.remove(&column).unwrap_or_default();
                results.sort_by_key(|it| (it.figures.is_empty(), Reverse(&it.date)));
                results.sort_by_key(|it| !it.verdict().is_failure());
                let is_first = index == 0;
                cells.push(Cell { is_first, results });
            }
        }
        Self {
            model,
            cells,
            is_language_model: model.is_language_model(),
        }
    }

    /// The task, and the size if the model has only one.
    pub fn description(&self) -> String {
        let sizes = BTreeSet::from_iter(self.model.files.iter().filter_map(|file| file.size));
        let mut parts = Vec::from_iter(self.model.details.task.clone());
        if sizes.len() == 1 {
            parts.extend(sizes.iter().map(|&size| bytes(size).replace(' ', "\u{a0}")));
        }
        parts.join(" · ")
    }

    /// What a search looks through, one name on each line.
    pub fn words(&self) -> String {
        let details = &self.model.details;
        let mut names = vec![self.model.id];
        let described = [&details.task, &details.family, &details.quantization];
        names.extend(described.into_iter().filter_map(Option::as_deref));
        names.extend(self.model.files.iter().map(|file| file.name));
        names.join("\n")
    }

    /// The date of its latest result, as a number.
    pub fn latest_day(&self) -> String {
        let dates = self.model.current.iter().map(|result| &*result.date);
        dates.max().unwrap_or("0").replace('-', "")
    }

    pub fn failures(&self) -> usize {
        let results = self.model.current.iter();
        results.filter(|it| it.verdict().is_failure()).count()
    }

    /// A result's `data-` attributes. A figure that was not measured has none.
    pub fn data_of(&self, result: &CellResult, places: &Places) -> Vec<(&'static str, String)> {
        let filters = result.badge().filters();
        let verdicts = Vec::from_iter(filters.map(|words| words.replace(' ', "-")));
        let kind = if self.is_language_model {
            "language"
        } else {
            "other"
        };
        let mut data = vec![("verdicts", verdicts.join(" ")), ("kind", kind.to_owned())];
        // A language model that was timed as a plain graph has a latency.
        let speed = if result.is_language_model() {
            "rate"
        } else {
            "latency"
        };
        data.push(("speed", speed.to_owned()));
        let median = |metric| Some(result.figure(metric)?.median);
        let latency = median(Metric::LatencyP50Ms).or(median(Metric::LatencyAvgMs));
        let size = self.model.size_of(result);
        for (name, value) in [
            ("latency", latency),
            ("rate", median(Metric::DecodeTokensPerS)),
            ("memory", median(Metric::PeakMemMb)),
            ("size", size.map(|size| size as f64 / 1_048_576.0)),
        ] {
            data.extend(value.map(|value| (name, value.to_string())));
        }
        if let Some((ranking, heading, place)) = places.get(&*result.id) {
            data.push(("ranking", ranking.to_string()));
            data.push(("heading", heading.to_string()));
            data.push(("place", place.to_string()));
        }
        data
    }

    /// The lines that appear only in the side-by-side view, or when the named limit is set.
    pub fn further_figures(&self, result: &CellResult) -> Vec<(&'static str, String)> {
        let size = self.model.size_of(result).map(bytes);
        let size = size.as_deref().unwrap_or("not measured");
        let size = ("size", format!("file size {size}"));
        if !result.verdict().works() {
            let mut troubles = result.troubles();
            if troubles.is_empty() {
                troubles.extend(result.error_line());
            }
            let troubles = troubles.into_iter().map(|words| ("", words));
            return troubles.chain([size]).collect();
        }
        let (headline, speed) = result.speed().unzip();
        let interval = speed.and_then(|figure| figure.interval());
        let mut lines = Vec::from_iter(interval.map(|range| ("", format!("interval {range}"))));
        for metric in Metric::shown_in(Shown::Column).filter(|&metric| Some(metric) != headline) {
            let value = match result.column(metric) {
                Some(figure) => metric.show(figure.median),
                None if result.lacks(metric) => "not measured".to_owned(),
                None => continue,
            };
            let is_memory = metric == Metric::PeakMemMb;
            let limit = if is_memory { "memory" } else { "" };
            lines.push((limit, format!("{} {value}", metric.label())));
        }
        lines.extend(result.quality_summary().map(|words| ("", words)));
        lines.extend(result.doubt().map(|words| ("", words)));
        lines.push(size);
        lines
    }
}

impl Cell<'_> {
    /// The result's workload, and whatever else tells it from a neighbour with the same workload.
    pub fn distinction(&self, result: &CellResult) -> Option<String> {
        let workload = result.conditions.workload();
        let mut neighbours = self.results.clone();
        neighbours.retain(|other| other.id != result.id && other.conditions.workload() == workload);
        if neighbours.is_empty() {
            return workload;
        }
        let phrases = distinguishing(result, &neighbours, |result| {
            let mut terms = result.terms();
            if result.is_live() {
                terms.extend(result.device.soc.clone());
            }
            terms
        });
        let phrases = Vec::from_iter(workload.into_iter().chain(phrases));
        (!phrases.is_empty()).then(|| phrases.join(", "))
    }
}

/// The line under a result's verdict and speed.
pub fn remark(result: &CellResult) -> Option<String> {
    let verdict = result.verdict();
    let is_emulated = result.device.is_npu_emulator();
    if verdict.works() && result.speed().is_none() && !is_emulated {
        return Some("speed not measured".into());
    }
    let nodes = result.audit.delegated_ops.zip(result.audit.total_ops);
    match (verdict, nodes) {
        // Large counts would not fit a cell.
        (Verdict::Partial, Some((taken, all @ 1000..))) => {
            Some(percent(f64::from(taken) / f64::from(all)) + " of nodes")
        }
        (Verdict::Partial, _) => result.delegation(),
        (Verdict::Full | Verdict::Ran, _) if is_emulated => Some("no speed on an emulator".into()),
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
