//! The results gathered by device, and ranked where their conditions allow.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::badge::{Badge, tally};
use super::model::Model;
use crate::record::display::Better;
use crate::record::{Accelerator, Conditions, Metric};
use crate::result::{CellResult, Field, grouped};

/// One device, and the latest results on it.
pub struct Device<'a> {
    pub slug: &'a str,
    pub name: String,
    pub soc: Option<&'a str>,
    pub accelerators: BTreeSet<Accelerator>,
    pub current: Vec<&'a CellResult>,
    /// The longest first.
    pub rankings: Vec<Ranking<'a>>,
}

/// Results whose speeds may be compared, the fastest first.
pub struct Ranking<'a> {
    pub metric: Metric,
    /// The metric, and the conditions that the results share.
    pub heading: String,
    pub results: Vec<&'a CellResult>,
}

/// The devices, the busiest first.
pub fn devices<'a>(models: &[Model<'a>]) -> Vec<Device<'a>> {
    let current = models
        .iter()
        .flat_map(|model| model.current.iter().copied());
    let by_slug = grouped(current, |result| &*result.device.slug);
    let mut devices = Vec::from_iter(
        by_slug
            .into_iter()
            .map(|(slug, current)| Device::new(slug, current)),
    );
    let namesakes = grouped(0..devices.len(), |&index| devices[index].name.clone());
    for index in namesakes
        .into_values()
        .filter(|indices| indices.len() > 1)
        .flatten()
    {
        let device = &mut devices[index];
        device.name = format!("{} [{}]", device.name, device.slug);
    }
    devices.sort_by_key(|device| Reverse(device.current.len()));
    devices
}

impl<'a> Device<'a> {
    fn new(slug: &'a str, current: Vec<&'a CellResult>) -> Self {
        let name = commonest(current.iter().map(|result| result.device_name()));
        let soc = commonest(
            current
                .iter()
                .filter_map(|result| result.device.soc.as_deref()),
        );
        Self {
            slug,
            name: name.map_or(slug, |(name, _)| name).to_owned(),
            soc: soc.map(|(soc, _)| soc),
            accelerators: current
                .iter()
                .map(|result| result.conditions.accelerator)
                .collect(),
            rankings: rankings(&current),
            current,
        }
    }

    /// The operating system, if most results agree on it. A few may be filed under the wrong device.
    pub fn system(&self) -> Option<&'a str> {
        let systems = self
            .current
            .iter()
            .filter_map(|result| result.device.os_build.as_deref());
        let (system, count) = commonest(systems)?;
        (2 * count > self.current.len()).then_some(system)
    }

    pub fn tally(&self) -> Vec<(Badge, usize)> {
        tally(&self.current)
    }

    pub fn working(&self) -> usize {
        self.current
            .iter()
            .filter(|result| result.verdict().works())
            .count()
    }

    pub fn disclaimers(&self) -> BTreeSet<&'static str> {
        self.current
            .iter()
            .flat_map(|result| result.disclaimers())
            .collect()
    }
}

/// The text that comes most often, and how often.
fn commonest<'a>(texts: impl Iterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let counts = grouped(texts, |&text| text)
        .into_iter()
        .map(|(text, all)| (text, all.len()));
    counts.min_by_key(|&(_, count)| Reverse(count))
}

/// A token rate depends on the prompt's length, so it is ranked only where that is known.
/// The reply's length is the model's own choice, and does not keep results apart.
fn rankings<'a>(results: &[&'a CellResult]) -> Vec<Ranking<'a>> {
    let groups = grouped(results.iter().copied(), |result| {
        let (metric, _) = result.speed()?;
        let is_rate = metric.better() == Some(Better::Higher);
        let cell = result
            .key()
            .without(&[Field::Model, Field::DecodeTokens, Field::SoftwareGpu]);
        let software = (
            &result.setup.version,
            &result.setup.vendor_sdk,
            result.disclaimers(),
        );
        (!is_rate || result.conditions.prefill_tokens.is_some()).then_some((metric, cell, software))
    });
    let rankings = groups.into_iter().filter_map(|(key, mut results)| {
        let (metric, ..) = key?;
        results.sort_by(|a, b| slowness(a).total_cmp(&slowness(b)));
        let first = results[0];
        let mut phrases = first.terms_under(&Conditions {
            decode_tokens: None,
            ..first.conditions.clone()
        });
        phrases.push(first.runtime());
        let gpu = first
            .audit
            .gpu_adapter
            .as_ref()
            .filter(|gpu| !gpu.software)
            .map(|gpu| &gpu.name);
        phrases.extend(
            [&first.device.soc.as_ref(), &gpu]
                .into_iter()
                .flatten()
                .filter(|_| first.is_live())
                .map(|name| name.to_string()),
        );
        let heading = format!("{} · {}", metric.label(), first.with_disclaimers(&phrases));
        Some(Ranking {
            metric,
            heading,
            results,
        })
    });
    let mut rankings: Vec<_> = rankings.collect();
    rankings.sort_by_key(|ranking| Reverse(ranking.results.len()));
    rankings
}

/// The headline figure, turned so that the faster result has the smaller value.
pub fn slowness(result: &CellResult) -> f64 {
    match result.speed() {
        Some((metric, figure)) if metric.better() == Some(Better::Higher) => -figure.median,
        Some((_, figure)) => figure.median,
        None => f64::INFINITY,
    }
}
