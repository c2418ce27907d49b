//! A device's page: what runs on it, how fast, and what goes wrong.

use std::collections::BTreeSet;

use askama::Template;

use super::obstacles::{Obstacle, obstacles};
use super::{Frame, Reach};
use crate::record::Accelerator;
use crate::report::chart::{self, Bar, Chart};
use crate::report::device::{Device, Leaderboard};
use crate::report::table::{Subject, Table};
use crate::result::{CellResult, grouped};

const MAX_CHARTS: usize = 3;
const MAX_BARS: usize = 6;
const NOT_RANKED: &str =
    "Not ranked: no other model was measured under the same conditions, or they are not stated";

#[derive(Template)]
#[template(path = "device.html", whitespace = "minimize")]
pub struct DevicePage<'a> {
    frame: Frame<'a>,
    device: &'a Device<'a>,
    sections: Vec<Section<'a>>,
    obstacles: Vec<Obstacle<'a>>,
}

/// The results on one accelerator.
struct Section<'a> {
    accelerator: Accelerator,
    results: Vec<&'a CellResult>,
    charts: Vec<Chart>,
    tables: Vec<(String, Table<'a>)>,
}

impl<'a> DevicePage<'a> {
    pub fn new(frame: Frame<'a>, device: &'a Device<'a>) -> Self {
        let results = device.current.iter().copied();
        let groups = grouped(results, |result| result.conditions.accelerator).into_values();
        Self {
            frame,
            device,
            sections: Vec::from_iter(groups.map(|results| Section::new(device, results))),
            obstacles: obstacles(&device.current),
        }
    }

    fn tags(&self) -> impl Iterator<Item = &str> {
        let soc = self.device.soc.filter(|&soc| soc != self.device.name);
        let tags = [Some(self.device.slug), soc, self.device.system()];
        tags.into_iter().flatten()
    }
}

impl<'a> Section<'a> {
    fn new(device: &Device<'a>, results: Vec<&'a CellResult>) -> Self {
        let accelerator = results[0].conditions.accelerator;
        let mut rankings = Vec::from_iter(&device.leaderboards);
        rankings.retain(|ranking| {
            ranking.results.len() > 1 && ranking.results[0].conditions.accelerator == accelerator
        });
        let mut tables = Vec::new();
        let mut add_table = |heading: &str, results: Vec<&'a CellResult>| {
            if !results.is_empty() {
                tables.push((heading.to_owned(), Table::of(Subject::Model, results)));
            }
        };
        let mut ranked = BTreeSet::new();
        for ranking in &rankings {
            let heading = format!("Ranked by {}", ranking.heading);
            add_table(&heading, ranking.results.clone());
            ranked.extend(ranking.results.iter().map(|result| &result.id));
        }
        let rest = results.iter().filter(|result| !ranked.contains(&result.id));
        let (failed, unranked) = rest.partition(|result| result.verdict().is_failure());
        add_table(NOT_RANKED, unranked);
        add_table("Failed, fell back or gave wrong output", failed);
        rankings.truncate(MAX_CHARTS);
        Self {
            accelerator,
            results,
            charts: rankings.into_iter().filter_map(fastest).collect(),
            tables,
        }
    }
}

fn fastest(ranking: &Leaderboard) -> Option<Chart> {
    let lengths = |result: &CellResult| {
        let conditions = &result.conditions;
        let prompt = conditions
            .prefill_tokens
            .map(|it| format!("prompt of {it} tokens"));
        let reply = conditions
            .decode_tokens
            .map(|it| format!("reply of {it} tokens"));
        Vec::from_iter(prompt.into_iter().chain(reply)).join(", ")
    };
    let bars = ranking.results.iter().take(MAX_BARS).map(|result| Bar {
        label: result.model.id.clone(),
        note: lengths(result),
        ..Bar::of(result, ranking.metric)
    });
    let title = match ranking.results.len() {
        count if count > MAX_BARS => format!("The fastest {MAX_BARS} of {count}"),
        count => format!("All {count}, fastest first"),
    };
    chart::bars(&title, &ranking.heading, &Vec::from_iter(bars))
}
