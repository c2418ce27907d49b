//! The table of a measurement's launches.

use std::collections::BTreeSet;

use crate::record::display::number;
use crate::record::{Exit, Health, Measurement, Metric, Sample};
use crate::report::chart::{self, Chart};

pub struct Samples {
    pub charts: Vec<Chart>,
    pub metrics: BTreeSet<Metric>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub discarded: bool,
    pub values: Vec<String>,
    pub notes: String,
}

impl Samples {
    /// `None` when the launches have nothing to tell.
    pub fn of(measurement: &Measurement) -> Option<Self> {
        // What a failed or fallen-back launch printed is no speed of the accelerator's.
        let publishing = measurement
            .samples
            .iter()
            .filter(|_| measurement.audit.runs);
        let metrics: BTreeSet<_> = publishing
            .flat_map(|sample| sample.figures.keys().copied())
            .collect();
        let rows = measurement.samples.iter().map(|sample| Row {
            discarded: sample.discarded,
            values: metrics.iter().map(|metric| value(sample, metric)).collect(),
            notes: notes(sample),
        });
        let samples = Self {
            charts: chart::measurement::launches(measurement),
            rows: rows.collect(),
            metrics,
        };
        (!samples.metrics.is_empty() || samples.has_notes()).then_some(samples)
    }

    pub fn has_notes(&self) -> bool {
        self.rows.iter().any(|row| !row.notes.is_empty())
    }
}

fn value(sample: &Sample, metric: &Metric) -> String {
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
    let notes = [
        sample
            .discarded
            .then(|| "retaken, and not counted".to_owned()),
        sample
            .throttled
            .as_ref()
            .map(|why| format!("throttled: {why}")),
        (sample.settled == Some(false)).then(|| "still warming up".to_owned()),
        ending,
        reading(sample, "skin", "°C", |health| health.skin_c.map(number)),
        reading(sample, "CPU", "°C", |health| health.cpu_c.map(number)),
        reading(sample, "battery", "%", |health| {
            health.battery_percent.map(|level| level.to_string())
        }),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// `skin 31.0 → 33.5 °C`.
fn reading(
    sample: &Sample,
    name: &str,
    unit: &str,
    read: fn(&Health) -> Option<String>,
) -> Option<String> {
    let before = read(sample.health_before.as_ref()?)?;
    let after = read(sample.health_after.as_ref()?)?;
    Some(format!("{name} {before} → {after} {unit}"))
}
