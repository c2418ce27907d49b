//! The results gathered by device, and ranked where their conditions allow.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::record::display::Better;
use crate::record::{Accelerator, Metric};
use crate::result::{CellResult, Field, fastest_first, grouped};

/// Prompts count as equally long if the longest has at most this many times the tokens of the
/// shortest. One text gives each model's tokenizer a slightly different count.
const PROMPT_TOLERANCE: f64 = 1.25;

/// One device, and the latest results on it.
pub struct Device<'a> {
    pub slug: &'a str,
    pub name: String,
    pub soc: Option<&'a str>,
    pub accelerators: BTreeSet<Accelerator>,
    pub current: Vec<&'a CellResult>,
    /// The longest first.
    pub leaderboards: Vec<Leaderboard<'a>>,
}

/// Results of any models whose speeds may be compared, the fastest first.
pub struct Leaderboard<'a> {
    pub metric: Metric,
    /// The metric, and the conditions that the results share.
    pub heading: String,
    pub results: Vec<&'a CellResult>,
}

/// Gives each device a name that no other has. A computer has no name but its processor's, which
/// many share, so one that has a profile of its own goes by the profile's name.
pub fn tell_names_apart(results: &mut [CellResult]) {
    let mut slugs_by_name = BTreeMap::<String, BTreeSet<String>>::new();
    for device in results.iter_mut().map(|result| &mut result.device) {
        if device.soc.as_ref() == Some(&device.name) && device.slug != "host" {
            device.name.clone_from(&device.slug);
        }
        let slugs = slugs_by_name.entry(device.name_or_slug().to_owned());
        slugs.or_default().insert(device.slug.clone());
    }
    for device in results.iter_mut().map(|result| &mut result.device) {
        if slugs_by_name[device.name_or_slug()].len() > 1 {
            device.name = format!("{} [{}]", device.name_or_slug(), device.slug);
        }
    }
}

/// The devices, the busiest first.
pub fn devices<'a>(current: &[&'a CellResult]) -> Vec<Device<'a>> {
    let by_slug = grouped(current.iter().copied(), |result| &*result.device.slug);
    let mut devices = Vec::from_iter(by_slug.into_values().map(Device::new));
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
            leaderboards: leaderboards(&current),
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
fn leaderboards<'a>(results: &[&'a CellResult]) -> Vec<Leaderboard<'a>> {
    const IGNORED: [Field; 4] = [
        Field::Model,
        Field::PrefillTokens,
        Field::DecodeTokens,
        Field::SoftwareGpu,
    ];
    let groups = grouped(results.iter().copied(), |result| {
        let setup = &result.setup;
        let (metric, _) = result.speed()?;
        let is_rate = metric.better() == Some(Better::Higher);
        let software = (&setup.version, &setup.vendor_sdk, result.disclaimers());
        let key = (metric, result.key().without(&IGNORED), software);
        (!is_rate || result.conditions.prefill_tokens.is_some()).then_some(key)
    });
    let mut leaderboards = Vec::new();
    for (key, results) in groups {
        let Some((metric, ..)) = key else { continue };
        for mut results in by_prompt_length(results) {
            let heading = format!("{} · {}", metric.label(), shared_conditions(&results));
            results.sort_by(|a, b| fastest_first(a.speed(), b.speed()));
            leaderboards.push(Leaderboard {
                metric,
                heading,
                results,
            });
        }
    }
    leaderboards.sort_by_key(|board| Reverse(board.results.len()));
    leaderboards
}

/// Sets of results whose prompts are about equally long, each from its shortest prompt up.
fn by_prompt_length(mut results: Vec<&CellResult>) -> Vec<Vec<&CellResult>> {
    let length = |result: &CellResult| result.conditions.prefill_tokens.unwrap_or(0);
    results.sort_by_key(|result| length(result));
    let mut sets: Vec<Vec<&CellResult>> = Vec::new();
    for result in results {
        let limit = |set: &[&CellResult]| f64::from(length(set[0])) * PROMPT_TOLERANCE;
        match sets.last_mut() {
            Some(set) if f64::from(length(result)) <= limit(set) => set.push(result),
            _ => sets.push(vec![result]),
        }
    }
    sets
}

/// What the results of a set of [`by_prompt_length`] have in common, in words.
fn shared_conditions(results: &[&CellResult]) -> String {
    let first = results[0];
    let mut conditions = first.conditions.clone();
    conditions.decode_tokens = None;
    let mut phrases = Vec::new();
    let longest = results[results.len() - 1].conditions.prefill_tokens;
    if let (Some(shortest), Some(longest)) = (conditions.prefill_tokens, longest)
        && shortest < longest
    {
        conditions.prefill_tokens = None;
        phrases.push(format!("{shortest} to {longest} prompt tokens"));
    }
    phrases.extend(first.terms_under(&conditions));
    phrases.push(first.runtime());
    if first.is_live() {
        phrases.extend(first.device.soc.clone());
        phrases.extend(first.hardware_gpu().map(String::from));
    }
    first.with_disclaimers(&phrases)
}
