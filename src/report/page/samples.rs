//! The table of a measurement's launches.

use std::collections::BTreeSet;

use crate::record::display::{number, percent};
use crate::record::{Exit, Health, Metric, Sample};
use crate::report::chart::{self, Chart};
use crate::result::CellResult;

pub struct Samples<'a> {
    pub charts: Vec<Chart>,
    pub metrics: BTreeSet<Metric>,
    /// Each launch and its notes.
    pub rows: Vec<(&'a Sample, String)>,
    pub has_notes: bool,
}

impl<'a> Samples<'a> {
    /// `None` when the launches have neither figures nor notes.
    pub fn of(result: &'a CellResult) -> Option<Self> {
        let measurement = result.measurement()?;
        let rows = Vec::from_iter(measurement.samples.iter().map(|it| (it, notes(it))));
        let has_notes = rows.iter().any(|(_, notes)| !notes.is_empty());
        let mut metrics = BTreeSet::new();
        // What a failed or fallen-back launch printed is no speed of the accelerator's.
        if result.audit.runs {
            metrics.extend(measurement.samples.iter().flat_map(|it| it.figures.keys()));
        }
        (has_notes || !metrics.is_empty()).then(|| Self {
            charts: chart::measurement::launches(measurement),
            metrics,
            rows,
            has_notes,
        })
    }
}

pub fn value(sample: &Sample, metric: &Metric) -> String {
    match sample.figures.get(metric) {
        Some(count) if metric.unit().is_empty() => count.to_string(),
        Some(&value) => number(value),
        None => "–".into(),
    }
}

fn notes(sample: &Sample) -> String {
    let ending = sample.exit.and_then(|exit| match exit {
        Exit::Code(0) => None,
        Exit::Code(code) => Some(format!("exit status {code}")),
        Exit::Signal(signal) => Some(format!("ended by signal {signal}")),
        Exit::TimedOut => Some("ended at its deadline".into()),
    });
    // `skin 31.0 → 33.5 °C`
    let reading = |name: &str, unit: &str, read: fn(&Health) -> Option<String>| {
        let before = read(sample.health_before.as_ref()?)?;
        let after = read(sample.health_after.as_ref()?)?;
        Some(format!("{name} {before} → {after} {unit}"))
    };
    let load = (sample.health_after.as_ref()).and_then(|health| health.other_programs_load);
    let notes = [
        sample.discarded.then(|| "retaken, and not counted".into()),
        (sample.throttled.as_ref()).map(|why| format!("throttled: {why}")),
        (sample.settled == Some(false)).then(|| "still warming up".into()),
        ending,
        reading("skin", "°C", |health| health.skin_c.map(number)),
        reading("CPU", "°C", |health| health.cpu_c.map(number)),
        reading("battery", "%", |it| Some(it.battery_percent?.to_string())),
        load.map(|share| format!("other programs used {} of the CPU", percent(share))),
    ];
    Vec::from_iter(notes.into_iter().flatten()).join(" · ")
}
