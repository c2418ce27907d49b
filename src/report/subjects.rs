//! The results gathered by model and by device.

use std::collections::{BTreeMap, BTreeSet};

use super::change::Changed;
use super::entry::{Entry, grouped, tally};
use crate::record::published::{Card, Text};
use crate::record::{Accelerator, CardDetails, Verdict};

/// All that is known of one model.
pub struct Model<'a> {
    pub id: &'a str,
    pub card: Option<&'a Card>,
    pub details: CardDetails,
    /// The latest result of each series.
    pub current: Vec<&'a Entry<'a>>,
    pub series: Vec<&'a [Changed<'a>]>,
}

/// One device, and the latest results on it.
pub struct Device<'a> {
    pub slug: &'a str,
    pub name: String,
    pub soc: Option<&'a str>,
    pub accelerators: Vec<Accelerator>,
    pub current: Vec<&'a Entry<'a>>,
}

/// Every model with a result or a card, by id.
pub fn models<'a>(series: &'a [Vec<Changed<'a>>], cards: &'a [Card]) -> Vec<Model<'a>> {
    let cards: BTreeMap<&str, _> = cards.iter().map(|card| (&*card.model.id, card)).collect();
    let mut by_model = grouped(series.iter().map(Vec::as_slice), |steps| {
        steps[0].entry.model
    });
    for id in cards.keys() {
        by_model.entry(id).or_default();
    }
    let model = |(id, series): (&'a str, Vec<&'a [Changed<'a>]>)| {
        let current: Vec<_> = series
            .iter()
            .filter_map(|steps| Some(steps.last()?.entry))
            .collect();
        let card = cards.get(id).copied();
        let details = card.map_or_else(|| details_measured(&current), details_on);
        Model {
            id,
            card,
            details,
            current,
            series,
        }
    };
    by_model.into_iter().map(model).collect()
}

fn details_on(card: &Card) -> CardDetails {
    let known = |text: &Text| (&**text != Text::UNKNOWN).then(|| text.to_string());
    CardDetails {
        family: known(&card.model.family),
        task: known(&card.model.task),
        license: known(&card.model.license),
        source_url: known(&card.model.source_url),
        quantization: known(&card.conversion.quantization),
        conversion_tool: known(&card.conversion.tool),
        conversion_tool_version: known(&card.conversion.tool_version),
        conversion_command: known(&card.conversion.command),
        pitfalls: card.pitfalls.iter().map(Text::to_string).collect(),
    }
}

fn details_measured(current: &[&Entry]) -> CardDetails {
    let latest = current.iter().max_by_key(|entry| entry.moment());
    match latest.and_then(|entry| entry.measurement) {
        Some(measurement) => measurement.model.card.clone(),
        None => CardDetails {
            quantization: latest
                .and_then(|entry| entry.quantization)
                .map(String::from),
            ..CardDetails::default()
        },
    }
}

impl Model<'_> {
    /// Each file's name, with its size in bytes and its hash where they are known.
    pub fn artifacts(&self) -> Vec<(&str, Option<u64>, Option<&str>)> {
        let mut by_identity = BTreeMap::new();
        for artifact in self.card.iter().flat_map(|card| &card.artifacts) {
            let size = (artifact.size_mb > 0.0).then_some((artifact.size_mb * 1_048_576.0) as u64);
            by_identity.insert((&*artifact.file, Some(&*artifact.sha256)), size);
        }
        for entry in &self.current {
            let Some(name) = entry.artifact else { continue };
            let size = by_identity.entry((name, entry.sha256)).or_default();
            *size = entry
                .measurement
                .and_then(|measured| measured.model.size_bytes)
                .or(*size);
        }
        let hashed: BTreeSet<_> = by_identity
            .keys()
            .filter(|key| key.1.is_some())
            .map(|key| key.0)
            .collect();
        let telling = by_identity
            .into_iter()
            .filter(|((name, hash), _)| hash.is_some() || !hashed.contains(name));
        telling
            .map(|((name, hash), size)| (name, size, hash))
            .collect()
    }
}

/// The devices, the busiest first.
pub fn devices<'a>(models: &[Model<'a>]) -> Vec<Device<'a>> {
    let current = models
        .iter()
        .flat_map(|model| model.current.iter().copied());
    let device = |(slug, current): (&'a str, Vec<&'a Entry<'a>>)| {
        let accelerators: BTreeSet<_> = current
            .iter()
            .map(|entry| entry.conditions.accelerator)
            .collect();
        let names = current.iter().map(|entry| entry.environment.device_name);
        let name = commonest(names).unwrap_or(slug);
        Device {
            slug,
            name: name.to_owned(),
            soc: commonest(current.iter().filter_map(|entry| entry.environment.soc)),
            accelerators: accelerators.into_iter().collect(),
            current,
        }
    };
    let mut devices: Vec<_> = grouped(current, |entry| entry.device)
        .into_iter()
        .map(device)
        .collect();
    let namesakes = grouped(0..devices.len(), |&index| devices[index].name.clone());
    for index in namesakes
        .into_values()
        .filter(|namesakes| namesakes.len() > 1)
        .flatten()
    {
        let device = &mut devices[index];
        device.name = format!("{} [{}]", device.name, device.slug);
    }
    devices.sort_by_key(|device| std::cmp::Reverse(device.current.len()));
    devices
}

/// The text that comes most often.
pub fn commonest<'a>(texts: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let groups = grouped(texts, |&text| text).into_iter();
    groups
        .rev()
        .max_by_key(|(_, all)| all.len())
        .map(|(text, _)| text)
}

impl Device<'_> {
    pub fn tally(&self) -> Vec<(Verdict, usize)> {
        tally(self.current.iter().copied())
    }

    pub fn working(&self) -> usize {
        self.current
            .iter()
            .filter(|entry| entry.verdict.works())
            .count()
    }

    pub fn disclaimers(&self) -> BTreeSet<&'static str> {
        self.current
            .iter()
            .flat_map(|entry| entry.disclaimers.iter().copied())
            .collect()
    }
}
