//! A device's page: what runs on it, how fast, and what goes wrong.

use std::collections::BTreeSet;

use askama::Template;

use super::obstacles::{Obstacle, obstacles};
use super::table::{Subject, Table};
use super::{Frame, Reach};
use crate::record::Accelerator;
use crate::report::badge::{Badge, tally};
use crate::report::chart::{self, Bar, Chart};
use crate::report::device::{Device, Ranking};
use crate::result::{CellResult, grouped};

const MOST_CHARTS: usize = 3;
const MOST_BARS: usize = 6;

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
    tally: Vec<(Badge, usize)>,
    charts: Vec<Chart>,
    tables: Vec<(String, Table<'a>)>,
}

impl<'a> DevicePage<'a> {
    pub fn new(frame: Frame<'a>, device: &'a Device<'a>) -> Self {
        let by_accelerator = grouped(device.current.iter().copied(), |result| {
            result.conditions.accelerator
        });
        let sections = by_accelerator
            .into_iter()
            .map(|(accelerator, results)| Section::new(device, accelerator, results));
        Self {
            frame,
            device,
            sections: sections.collect(),
            obstacles: obstacles(&device.current),
        }
    }

    fn tags(&self) -> impl Iterator<Item = &str> {
        let soc = self.device.soc.filter(|&soc| soc != self.device.name);
        [Some(self.device.slug), soc, self.device.system()]
            .into_iter()
            .flatten()
    }
}

impl<'a> Section<'a> {
    fn new(device: &Device<'a>, accelerator: Accelerator, results: Vec<&'a CellResult>) -> Self {
        let is_here = |ranking: &&Ranking| {
            ranking.results.len() > 1 && ranking.results[0].conditions.accelerator == accelerator
        };
        let rankings = || device.rankings.iter().filter(is_here);
        let ranked = BTreeSet::from_iter(
            rankings()
                .flat_map(|ranking| &ranking.results)
                .map(|result| &result.id),
        );
        let unranked = results.iter().filter(|result| !ranked.contains(&result.id));
        let (failed, apart) = unranked.partition(|result| result.verdict().is_failure());
        let rest = [
            ("Not ranked: no other model was measured under the same conditions, or they are not stated".to_owned(), apart),
            ("Failed, fell back or gave wrong output".to_owned(), failed),
        ];
        let tables = rankings().map(|ranking| {
            (
                format!("Ranked by {}", ranking.heading),
                ranking.results.clone(),
            )
        });
        let tables = tables
            .chain(rest)
            .filter(|(_, results)| !results.is_empty());
        Self {
            accelerator,
            tally: tally(&results),
            charts: rankings().take(MOST_CHARTS).filter_map(fastest).collect(),
            tables: tables
                .map(|(heading, results)| (heading, Table::of(Subject::Model, results)))
                .collect(),
        }
    }
}

fn fastest(ranking: &Ranking) -> Option<Chart> {
    let bars = ranking.results.iter().take(MOST_BARS).map(|result| Bar {
        label: result.model.id.clone(),
        note: result
            .conditions
            .decode_tokens
            .map_or(String::new(), |count| format!("reply of {count} tokens")),
        ..Bar::of(result, ranking.metric)
    });
    let title = match ranking.results.len() {
        count if count > MOST_BARS => format!("The fastest {MOST_BARS} of {count}"),
        count => format!("All {count}, fastest first"),
    };
    chart::bars(&title, &ranking.heading, &Vec::from_iter(bars))
}
