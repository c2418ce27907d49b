//! The results gathered by device, and ranked where their conditions allow.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::record::display::Better;
use crate::record::{Accelerator, Metric};
use crate::result::{CellResult, Field, fastest_first, grouped};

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
pub fn devices<'a>(current: &[&'a CellResult]) -> Vec<Device<'a>> {
    let by_slug = grouped(current.iter().copied(), |result| &*result.device.slug);
    let mut devices = Vec::from_iter(by_slug.into_values().map(Device::new));
    let by_name = grouped(&mut devices, |device| device.name.clone());
    for device in by_name.into_values().filter(|all| all.len() > 1).flatten() {
        device.name = format!("{} [{}]", device.name, device.slug);
    }
    devices.sort_by_key(|device| Reverse(device.current.len()));
    devices
}

impl<'a> Device<'a> {
    fn new(current: Vec<&'a CellResult>) -> Self {
        let slug = &*current[0].device.slug;
        let name = commonest(&current, |result| Some(result.device_name()));
        Self {
            slug,
            name: name.map_or(slug, |(name, _)| name).to_owned(),
            soc: commonest(&current, |result| result.device.soc.as_deref()).map(|(soc, _)| soc),
            accelerators: current.iter().map(|it| it.conditions.accelerator).collect(),
            rankings: rankings(&current),
            current,
        }
    }

    /// The operating system, if most results agree on it. A few may be filed under the wrong device.
    pub fn system(&self) -> Option<&'a str> {
        let (system, count) = commonest(&self.current, |result| result.device.os_build.as_deref())?;
        (2 * count > self.current.len()).then_some(system)
    }

    pub fn working(&self) -> usize {
        let verdicts = self.current.iter().map(|result| result.verdict());
        verdicts.filter(|verdict| verdict.works()).count()
    }

    pub fn disclaimers(&self) -> BTreeSet<&'static str> {
        BTreeSet::from_iter(self.current.iter().flat_map(|result| result.disclaimers()))
    }
}

/// The text that most results have, and how many have it.
fn commonest<'a>(
    results: &[&'a CellResult],
    text: fn(&CellResult) -> Option<&str>,
) -> Option<(&'a str, usize)> {
    let groups = grouped(results.iter().copied().filter_map(text), |&text| text);
    let counts = groups.into_iter().map(|(text, all)| (text, all.len()));
    counts.min_by_key(|&(_, count)| Reverse(count))
}

/// A token rate depends on the prompt's length, so it is ranked only where that is known.
/// The reply's length is the model's own choice, and does not keep results apart.
fn rankings<'a>(results: &[&'a CellResult]) -> Vec<Ranking<'a>> {
    const IGNORED: [Field; 3] = [Field::Model, Field::DecodeTokens, Field::SoftwareGpu];
    let groups = grouped(results.iter().copied(), |result| {
        let setup = &result.setup;
        let (metric, _) = result.speed()?;
        let is_rate = metric.better() == Some(Better::Higher);
        let software = (&setup.version, &setup.vendor_sdk, result.disclaimers());
        let key = (metric, result.key().without(&IGNORED), software);
        (!is_rate || result.conditions.prefill_tokens.is_some()).then_some(key)
    });
    let rankings = groups.into_iter().filter_map(|(key, mut results)| {
        let (metric, ..) = key?;
        results.sort_by(|a, b| fastest_first(a.speed(), b.speed()));
        Some(Ranking {
            metric,
            heading: format!("{} · {}", metric.label(), shared_conditions(results[0])),
            results,
        })
    });
    let mut rankings: Vec<_> = rankings.collect();
    rankings.sort_by_key(|ranking| Reverse(ranking.results.len()));
    rankings
}

/// What a result has in common with the rest of its ranking, in words.
fn shared_conditions(result: &CellResult) -> String {
    let mut conditions = result.conditions.clone();
    conditions.decode_tokens = None;
    let mut phrases = result.terms_under(&conditions);
    phrases.push(result.runtime());
    if result.is_live() {
        phrases.extend(result.device.soc.clone());
        phrases.extend(result.hardware_gpu().map(String::from));
    }
    result.with_disclaimers(&phrases)
}
