//! The charts of a measurement's page.

use super::plot::Axis;
use super::{Bar, Chart, Plot, Point, bars};
use crate::record::display::{capitalized, counted, number};
use crate::record::{
    Estimate, Health, Measurement, Metric, ProfileRow, Sample, Sustained, TracePoint,
};
use crate::report::change::Tone;
use crate::report::hue::{NEUTRAL_HUE, hue_of};

const MAX_PROFILE_ROWS: usize = 10;
const TIME: &str = "time, s";

struct Sensor {
    name: &'static str,
    hue: usize,
    read: fn(&Health) -> Option<f64>,
}

const SENSORS: [Sensor; 3] = [
    Sensor {
        name: "skin",
        hue: 3,
        read: |health| health.skin_c,
    },
    Sensor {
        name: "CPU",
        hue: 0,
        read: |health| health.cpu_c,
    },
    Sensor {
        name: "battery",
        hue: 2,
        read: |health| health.battery_c,
    },
];

/// Speed, heat and memory over the launches.
pub fn launches(measurement: &Measurement) -> Vec<Chart> {
    let samples = &measurement.samples;
    let mut charts = Vec::new();
    if samples.len() > 1 {
        charts.extend(speed_by_launch(measurement));
        charts.extend(heat_by_launch(samples));
    }
    let is_traced = |sample: &Sample| !sample.discarded && sample.trace.len() > 1;
    if let Some(index) = samples.iter().position(is_traced) {
        let when = format!("during launch {}", index + 1);
        charts.extend(traces(&samples[index].trace, &when));
    }
    charts
}

/// Speed, heat and memory over minutes of unbroken work.
pub fn sustained(measurement: &Measurement, sustained: &Sustained) -> Vec<Chart> {
    let mut plot = match measurement.estimate(Metric::DecodeTokensPerS) {
        Some(_) => Plot::new(TIME, "decode, tok/s"),
        None => Plot::new(TIME, "inferences a second"),
    };
    let slowed = sustained.slowed_after();
    let points = sustained.rates.iter().map(|&(seconds, rate)| {
        Point::at(seconds, rate).with_ring_if(Some(seconds) == slowed, Tone::Worse)
    });
    let caption = match slowed {
        Some(_) => "Higher is better. A ring marks the time from which it stayed slow.",
        None => "Higher is better.",
    };
    plot.add("", hue_of(measurement.conditions.accelerator), points);
    let mut charts = Vec::from_iter(plot.chart("Sustained speed", caption));
    charts.extend(traces(&sustained.trace, "under sustained work"));
    charts
}

/// The slowest ops or modules.
pub fn profile(title: &str, rows: &[ProfileRow]) -> Option<Chart> {
    let slowest = rows.iter().take(MAX_PROFILE_ROWS).map(|row| Bar {
        group: String::new(),
        label: row.name.clone(),
        note: counted(row.nodes as usize, "node"),
        text: if row.ms > 0.0 {
            format!("{} ms", number(row.ms))
        } else {
            "too short to time".into()
        },
        length: Estimate::of(&[row.ms]),
        hue: NEUTRAL_HUE,
    });
    let caption = "In one inference, from a launch that was not timed.";
    bars(title, caption, &Vec::from_iter(slowest))
}

fn plot_by_launch(samples: &[Sample], unit: &str) -> Plot {
    let labels = (1..=samples.len()).map(|launch| [launch.to_string(), String::new()]);
    Plot::new(Axis::Steps(labels.collect()), unit)
}

fn speed_by_launch(measurement: &Measurement) -> Option<Chart> {
    let samples = &measurement.samples;
    let (metric, _) = measurement.headline()?;
    let mut points = Vec::new();
    let mut caption = "Each launch is a new process.";
    for (sample, launch) in samples.iter().zip(0..) {
        if let Some(&speed) = sample.figures.get(&metric) {
            let is_throttled = sample.throttled.is_some();
            points
                .push(Point::at(f64::from(launch), speed).with_ring_if(is_throttled, Tone::Worse));
            if is_throttled {
                caption = "A ring marks a throttled launch.";
            }
        }
    }
    let mut plot = plot_by_launch(samples, metric.unit());
    plot.add("", hue_of(measurement.conditions.accelerator), points);
    plot.chart(&(capitalized(metric.label()) + " by launch"), caption)
}

fn heat_by_launch(samples: &[Sample]) -> Option<Chart> {
    let mut plot = plot_by_launch(samples, "°C");
    for Sensor { name, hue, read } in SENSORS {
        let points = samples.iter().zip(0..).filter_map(|(sample, launch)| {
            let heat = read(sample.health_after.as_ref()?)?;
            Some(Point::at(f64::from(launch), heat))
        });
        plot.add(name, hue, points);
    }
    plot.chart("Temperature by launch", "Read as each launch ended.")
}

/// Heat and memory over time.
fn traces(trace: &[TracePoint], when: &str) -> impl Iterator<Item = Chart> {
    let points = |read: &dyn Fn(&TracePoint) -> Option<f64>| {
        let point = |at: &TracePoint| Some(Point::at(at.seconds, read(at)?));
        Vec::from_iter(trace.iter().filter_map(point))
    };
    let mut heat = Plot::new(TIME, "°C");
    let mut memory = Plot::new(TIME, "resident, MiB");
    for Sensor { name, hue, read } in SENSORS {
        heat.add(name, hue, points(&|at| read(&at.health)));
    }
    memory.add("", NEUTRAL_HUE, points(&|at| at.rss_mb));
    let heat = heat.chart(&format!("Temperature {when}"), "");
    let memory = memory.chart(&format!("Memory {when}"), "");
    heat.into_iter().chain(memory)
}
