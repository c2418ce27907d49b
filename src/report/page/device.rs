//! A device's page: what runs on it, how fast, and what keeps models off its accelerators.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use askama::Template;

use super::table::{Subject, Table};
use super::{Frame, Reach, abridged};
use crate::record::display::capitalized;
use crate::record::{Accelerator, Cause, Verdict};
use crate::report::chart::{self, Bar, Chart};
use crate::report::entry::{Entry, grouped, tally};
use crate::report::subjects::{Device, commonest};

const MOST_CHARTS: usize = 3;
const MOST_BARS: usize = 6;
const MOST_OBSTACLES: usize = 8;

#[derive(Template)]
#[template(path = "device.html", whitespace = "minimize")]
pub struct DevicePage<'a> {
    frame: Frame<'a>,
    device: &'a Device<'a>,
    lanes: Vec<Lane<'a>>,
    obstacles: Vec<Obstacle<'a>>,
}

/// The results on one accelerator.
struct Lane<'a> {
    accelerator: Accelerator,
    tally: Vec<(Verdict, usize)>,
    charts: Vec<Chart>,
    tables: Vec<(String, Table<'a>)>,
}

/// A cause of refusals, or a class of failure, and the models that met it.
struct Obstacle<'a> {
    name: String,
    accelerator: Accelerator,
    ops: String,
    /// The remedy, or the commonest error.
    words: Option<String>,
    /// One for each model.
    entries: Vec<&'a Entry<'a>>,
}

impl<'a> DevicePage<'a> {
    pub fn new(frame: Frame<'a>, device: &'a Device<'a>) -> Self {
        let lanes = grouped(device.current.iter().copied(), |entry| {
            entry.conditions.accelerator
        });
        let mut obstacles = refusals(&device.current);
        obstacles.extend(failures(&device.current));
        Self {
            frame,
            device,
            lanes: lanes
                .into_iter()
                .map(|(accelerator, entries)| Lane::new(accelerator, entries))
                .collect(),
            obstacles,
        }
    }

    fn tags(&self) -> Vec<&str> {
        let systems = self
            .device
            .current
            .iter()
            .filter_map(|entry| entry.environment.os);
        let soc = self.device.soc.filter(|&soc| soc != self.device.name);
        [Some(self.device.slug), soc, commonest(systems)]
            .into_iter()
            .flatten()
            .collect()
    }
}

impl<'a> Lane<'a> {
    fn new(accelerator: Accelerator, entries: Vec<&'a Entry<'a>>) -> Self {
        let tally = tally(entries.iter().copied());
        let (mut ranked, mut unranked) = (Vec::new(), Vec::new());
        for (likeness, mut alike) in grouped(entries, |entry| entry.likeness()) {
            match likeness {
                Some(likeness) if alike.len() > 1 => {
                    alike.sort_by(|a, b| {
                        a.rank()
                            .unwrap_or_default()
                            .total_cmp(&b.rank().unwrap_or_default())
                    });
                    ranked.push((likeness, alike));
                }
                _ => unranked.extend(alike),
            }
        }
        ranked.sort_by_key(|(_, alike)| Reverse(alike.len()));
        unranked.sort_by_cached_key(|&entry| entry.row_order());
        let charts = ranked
            .iter()
            .take(MOST_CHARTS)
            .filter_map(|(_, alike)| fastest(alike))
            .collect();
        let (failed, apart) = unranked
            .into_iter()
            .partition(|entry| entry.verdict.is_failure());
        let rest = [
            (
                "Not ranked: conditions unlike the others', or not stated".to_owned(),
                apart,
            ),
            ("Failed, fell back or gave wrong output".to_owned(), failed),
        ];
        let ranked = ranked
            .into_iter()
            .map(|(likeness, alike)| (format!("Ranked by {likeness}"), alike));
        let tables = ranked
            .chain(rest)
            .filter(|(_, entries)| !entries.is_empty());
        let tables = tables.map(|(heading, entries)| (heading, Table::of(Subject::Model, entries)));
        Self {
            accelerator,
            tally,
            charts,
            tables: tables.collect(),
        }
    }
}

fn fastest(alike: &[&Entry]) -> Option<Chart> {
    let first = alike.first()?;
    let metric = first.headline()?.metric;
    let bars = alike.iter().take(MOST_BARS).filter_map(|entry| {
        let estimate = entry.sound(metric)?;
        Some(Bar {
            group: String::new(),
            label: entry.model.to_owned(),
            note: String::new(),
            text: estimate.show(metric),
            length: Some(estimate),
            hue: entry.hue(),
        })
    });
    let title = match alike.len() {
        count if count > MOST_BARS => format!("The fastest {MOST_BARS} of {count}"),
        count => format!("All {count}, fastest first"),
    };
    chart::bars(
        &title,
        &first.likeness()?,
        metric.unit(),
        &bars.collect::<Vec<_>>(),
    )
}

fn refusals<'a>(current: &[&'a Entry<'a>]) -> Vec<Obstacle<'a>> {
    let met = current
        .iter()
        .flat_map(|&entry| entry.audit.causes.iter().map(move |cause| (entry, cause)));
    let by_reason = grouped(met, |&(entry, cause): &(&Entry, &'a Cause)| {
        (entry.conditions.accelerator, &cause.reason)
    });
    most_met(by_reason.into_iter().map(|((accelerator, name), met)| {
        let by_op = grouped(met.iter().flat_map(|(_, cause)| &cause.ops), |&op| op);
        let mut ops: Vec<_> = by_op.into_values().collect();
        ops.sort_by_key(|same| Reverse(same.len()));
        let remedy = commonest(met.iter().filter_map(|(_, cause)| cause.remedy.as_deref()));
        Obstacle {
            name: format!("Refused: {name}"),
            accelerator,
            ops: abridged(&ops.iter().map(|same| same[0]).collect::<Vec<_>>(), 5),
            words: remedy.map(String::from),
            entries: met.into_iter().map(|(entry, _)| entry).collect(),
        }
    }))
}

fn failures<'a>(current: &[&'a Entry<'a>]) -> Vec<Obstacle<'a>> {
    let unexplained = current.iter().copied().filter(|entry| {
        let on_accelerator = entry.conditions.accelerator != Accelerator::Cpu;
        on_accelerator && entry.verdict.is_failure() && entry.audit.causes.is_empty()
    });
    let by_class = grouped(unexplained, |entry| {
        (
            entry.conditions.accelerator,
            entry.failure().unwrap_or(entry.verdict.to_string()),
        )
    });
    most_met(by_class.into_iter().map(|((accelerator, name), entries)| {
        let error = commonest(
            entries
                .iter()
                .filter_map(|entry| entry.audit.error.as_deref()),
        );
        let words = error.map(|error| chart::shortened(error, 160));
        Obstacle {
            name: capitalized(&name),
            accelerator,
            ops: String::new(),
            words,
            entries,
        }
    }))
}

fn most_met<'a>(obstacles: impl Iterator<Item = Obstacle<'a>>) -> Vec<Obstacle<'a>> {
    let mut obstacles: Vec<_> = obstacles.collect();
    for obstacle in &mut obstacles {
        let mut models = BTreeSet::new();
        obstacle.entries.retain(|entry| models.insert(entry.model));
    }
    obstacles.sort_by_key(|obstacle| Reverse(obstacle.entries.len()));
    obstacles.truncate(MOST_OBSTACLES);
    obstacles
}
