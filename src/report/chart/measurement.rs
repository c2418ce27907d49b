//! The charts of a measurement's page.

use super::{Axis, Bar, Chart, Plot, Point, Series, bars, hue_of};
use crate::record::display::{capitalized, counted, number};
use crate::record::{
    Estimate, Health, Measurement, Metric, ProfileRow, Sample, Sustained, TracePoint,
};
use crate::report::change::Tone;

const MOST_PROFILE_ROWS: usize = 10;

/// A name, a hue and a reading.
type Sensor = (&'static str, usize, fn(&Health) -> Option<f64>);
const SENSORS: [Sensor; 3] = [
    ("skin", 3, |health| health.skin_c),
    ("CPU", 0, |health| health.cpu_c),
    ("battery", 2, |health| health.battery_c),
];

/// Speed, heat and memory over the launches.
pub fn launches(measurement: &Measurement) -> Vec<Chart> {
    let samples = &measurement.samples;
    let traced = samples
        .iter()
        .zip(1..)
        .find(|(sample, _)| !sample.discarded && sample.trace.len() > 1);
    let during = traced.into_iter().flat_map(|(sample, launch): (_, u32)| {
        traces(&sample.trace, &format!("during launch {launch}"))
    });
    let over_all = [speed_by_launch(measurement), heat_by_launch(samples)];
    over_all.into_iter().chain(during).flatten().collect()
}

/// Speed, heat and memory over minutes of unbroken work.
pub fn sustained(measurement: &Measurement, sustained: &Sustained) -> Vec<Chart> {
    let decodes = measurement.estimate(Metric::DecodeTokensPerS).is_some();
    let points = sustained
        .rates
        .iter()
        .map(|&(seconds, rate)| Point::at(seconds, rate));
    let speed = Plot {
        title: "Sustained speed".into(),
        caption: "Higher is better.".into(),
        x: Axis::Quantity("time, s".into()),
        y: if decodes {
            "decode, tok/s"
        } else {
            "inferences a second"
        }
        .into(),
        series: vec![Series::unlabelled(
            hue_of(measurement.conditions.accelerator),
            points,
        )],
    };
    let traces = traces(&sustained.trace, "under sustained work");
    [speed.chart()]
        .into_iter()
        .chain(traces)
        .flatten()
        .collect()
}

/// The slowest ops or modules.
pub fn profile(title: &str, rows: &[ProfileRow]) -> Option<Chart> {
    let slowest = rows.iter().take(MOST_PROFILE_ROWS).map(|row| Bar {
        group: String::new(),
        label: row.name.clone(),
        note: counted(row.nodes as usize, "node"),
        text: if row.ms > 0.0 {
            format!("{} ms", number(row.ms))
        } else {
            "too short to time".into()
        },
        length: Estimate::of(&[row.ms]),
        hue: 4,
    });
    let caption = "In one inference, from a launch that was not timed.";
    bars(title, caption, &slowest.collect::<Vec<_>>())
}

fn launch_axis(samples: &[Sample]) -> Axis {
    let labels = (1..=samples.len()).map(|launch| [launch.to_string(), String::new()]);
    Axis::Steps(labels.collect())
}

fn speed_by_launch(measurement: &Measurement) -> Option<Chart> {
    let (metric, _) = measurement.headline()?;
    let points = measurement
        .samples
        .iter()
        .zip(0..)
        .filter_map(|(sample, launch)| {
            let point = Point::at(f64::from(launch), *sample.figures.get(&metric)?);
            Some(Point {
                ring: sample.throttled.as_ref().map(|_| Tone::Worse),
                ..point
            })
        });
    let points: Vec<_> = points.collect();
    let throttled = points.iter().any(|point| point.ring.is_some());
    let caption = if throttled {
        "A ring marks a throttled launch."
    } else {
        "Each launch is a new process."
    };
    let plot = Plot {
        title: format!("{} by launch", capitalized(metric.label())),
        caption: caption.into(),
        x: launch_axis(&measurement.samples),
        y: metric.unit().into(),
        series: vec![Series::unlabelled(
            hue_of(measurement.conditions.accelerator),
            points.into_iter(),
        )],
    };
    (measurement.samples.len() > 1).then(|| plot.chart())?
}

fn heat_by_launch(samples: &[Sample]) -> Option<Chart> {
    let series = SENSORS.map(|(name, hue, read)| {
        let points = samples.iter().zip(0..).filter_map(|(sample, launch)| {
            Some(Point::at(
                f64::from(launch),
                read(sample.health_after.as_ref()?)?,
            ))
        });
        Series {
            label: name.into(),
            hue,
            points: points.collect(),
        }
    });
    let plot = Plot {
        title: "Temperature by launch".into(),
        caption: "Read as each launch ended.".into(),
        x: launch_axis(samples),
        y: "°C".into(),
        series: series.into(),
    };
    (samples.len() > 1).then(|| plot.chart())?
}

fn traces(trace: &[TracePoint], when: &str) -> [Option<Chart>; 2] {
    let series = |label: &str, hue, read: &dyn Fn(&TracePoint) -> Option<f64>| Series {
        label: label.into(),
        hue,
        points: trace
            .iter()
            .filter_map(|at| Some(Point::at(at.seconds, read(at)?)))
            .collect(),
    };
    let chart = |what: &str, unit: &str, series| {
        Plot {
            title: format!("{what} {when}"),
            caption: String::new(),
            x: Axis::Quantity("time, s".into()),
            y: unit.into(),
            series,
        }
        .chart()
    };
    let heat = SENSORS.map(|(name, hue, read)| series(name, hue, &|at| read(&at.health)));
    [
        chart("Temperature", "°C", heat.into()),
        chart(
            "Memory",
            "resident, MiB",
            vec![series("", 4, &|at| at.rss_mb)],
        ),
    ]
}
