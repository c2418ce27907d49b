//! Ranks the variants, runtimes, accelerators and settings of one model. The terminal and the site
//! both show these rankings.

mod conclusions;
mod groups;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use crate::audit::some_of;
use crate::record::{Estimate, Metric};
use crate::result::{CellResult, Score, ScoreKind, distinguishing, fastest_first};

/// Results of one run that could replace each other, on one device and workload.
pub struct Ranking<'a> {
    /// The best first: by KL divergence if that is the scale, and otherwise by speed.
    pub entries: Vec<Entry<'a>>,
    /// The score on which all the working entries can be compared.
    pub scale: Option<ScoreKind>,
}

pub struct Entry<'a> {
    pub result: &'a CellResult,
    /// What tells it from the others.
    pub name: String,
    pub metric: Metric,
    pub speed: Estimate,
    /// On the ranking's scale.
    pub score: Option<Score>,
    /// From 1. Entries that cannot be told apart share a rank, and one that failed has none.
    pub rank: Option<usize>,
    /// It can be shipped, and is clearly better in quality than all the faster ones that can.
    pub is_best_trade_off: bool,
}

/// One ranking for each set of two or more results with a speed. `results` are those of one run.
pub fn rankings<'a>(results: impl IntoIterator<Item = &'a CellResult>) -> Vec<Ranking<'a>> {
    let all = groups::of(results).into_iter().map(Ranking::new);
    all.filter(|ranking| ranking.entries.len() > 1).collect()
}

impl<'a> Ranking<'a> {
    fn new(mut results: Vec<&'a CellResult>) -> Self {
        results.sort_by(|a, b| fastest_first(a.headline(), b.headline()));
        let scale = common_scale(&results);
        let entries = results.iter().filter_map(|&result| {
            let (metric, speed) = result.headline()?;
            Some(Entry {
                result,
                name: name(result, &results),
                metric,
                speed,
                score: scale.and_then(|kind| result.score(kind)),
                rank: None,
                is_best_trade_off: false,
            })
        });
        let mut ranking = Self {
            entries: entries.collect(),
            scale,
        };
        ranking.mark_best_trade_offs();
        ranking.number_entries();
        ranking
    }

    /// The entries must still be in the order of their speeds.
    fn mark_best_trade_offs(&mut self) {
        let mut best_so_far: Option<Score> = None;
        for entry in self.entries.iter_mut().filter(|it| it.can_be_shipped()) {
            let Some(score) = entry.score else { continue };
            if best_so_far.is_none_or(|best| score.kind.is_clearly_worse(best.value, score.value)) {
                entry.is_best_trade_off = true;
                best_so_far = Some(score);
            }
        }
    }

    /// An entry whose interval overlaps that of the first of a rank shares the rank.
    fn number_entries(&mut self) {
        let is_by_quality = self.is_by_quality();
        if is_by_quality {
            let loss = |entry: &Entry| entry.score.map_or(f64::INFINITY, Score::loss);
            self.entries.sort_by(|a, b| loss(a).total_cmp(&loss(b)));
        }
        self.entries.sort_by_key(|entry| !entry.works());
        let mut rank = 0;
        let mut first_of_rank = None;
        for entry in self.entries.iter_mut().filter(|entry| entry.works()) {
            let interval = match entry.score {
                Some(score) if is_by_quality => {
                    score.interval.unwrap_or((score.value, score.value))
                }
                _ => entry.speed_interval(),
            };
            if !first_of_rank.is_some_and(|first| overlap(first, interval)) {
                rank += 1;
                first_of_rank = Some(interval);
            }
            entry.rank = Some(rank);
        }
    }

    /// Several files of a language model are ranked by how close each is to the reference.
    pub fn is_by_quality(&self) -> bool {
        self.scale == Some(ScoreKind::KlDivergence) && self.has_several_files()
    }

    pub fn has_several_files(&self) -> bool {
        let first = &self.entries[0].result.model;
        self.entries.iter().any(|entry| {
            let model = &entry.result.model;
            model.artifact != first.artifact || model.sha256 != first.sha256
        })
    }

    /// One file on two accelerators needs no table of its own, since the run's table says it all.
    pub fn is_brief(&self) -> bool {
        let [first, second] = &self.entries[..] else {
            return false;
        };
        !self.has_several_files() && first.result.backend != second.result.backend
    }

    /// The device and the workload: `pixel-8a, 128 + 32 tokens`.
    pub fn place(&self) -> String {
        let first = self.entries[0].result;
        match first.conditions.workload() {
            Some(workload) => format!("{}, {workload}", first.device_label()),
            None => first.device_label(),
        }
    }

    /// `Ranking of net_f32, net_int8 on pixel-8a`
    pub fn title(&self) -> String {
        let ids = self.entries.iter().map(|it| it.result.model.id.clone());
        let models = some_of(&Vec::from_iter(BTreeSet::from_iter(ids)));
        let title = format!("Ranking of {models} on {}", self.place());
        if self.is_by_quality() {
            let reference = self.entries[0].result.reference_name();
            format!("{title}, by KL divergence from {reference}")
        } else {
            title
        }
    }
}

impl Entry<'_> {
    fn works(&self) -> bool {
        self.result.verdict().works()
    }

    fn speed_interval(&self) -> (f64, f64) {
        (self.speed.low, self.speed.high)
    }

    /// Why it is not recommended, in a few words.
    pub fn obstacle(&self) -> Option<&'static str> {
        if !self.works() {
            return Some(self.result.verdict().label());
        }
        if !self.result.broken_budgets().is_empty() {
            return Some("breaks a limit");
        }
        self.result.is_unsettled().then_some("output unsettled")
    }

    fn can_be_shipped(&self) -> bool {
        self.obstacle().is_none()
    }
}

/// The most useful score that every result has. One that failed, or is in doubt, may have none.
fn common_scale(results: &[&CellResult]) -> Option<ScoreKind> {
    let kinds_of = |result: &CellResult| {
        BTreeSet::from_iter(result.comparable_scores().iter().map(|score| score.kind))
    };
    let mut kinds = BTreeSet::from_iter(results.iter().flat_map(|result| kinds_of(result)));
    for result in results {
        if result.verdict().works() && !result.is_unsettled() {
            kinds = &kinds & &kinds_of(result);
        }
    }
    // Perplexity depends on the tokenizer. Only a reference shows that the models share one.
    if results.iter().all(|it| it.other_reference().is_none()) {
        kinds.remove(&ScoreKind::Perplexity);
    }
    kinds.first().copied()
}

/// `digits_int8 on the GPU, fp32`, with only the settings that differ within the ranking.
fn name(result: &CellResult, all: &[&CellResult]) -> String {
    let model = &result.model.id;
    let mut parts = vec![format!("{model} on the {}", result.backend_label())];
    let runtime = distinguishing(result, all, |it| vec![it.setup.runtime_label()]);
    let engine = distinguishing(result, all, |it| Vec::from_iter(it.setup.engine.clone()));
    parts.extend(if runtime.is_empty() { engine } else { runtime });
    let mut alike = all.to_vec();
    alike.retain(|it| it.backend == result.backend && it.setup.runtime == result.setup.runtime);
    parts.extend(distinguishing(result, &alike, |it| it.conditions.phrases()));
    parts.join(", ")
}

fn overlap(left: (f64, f64), right: (f64, f64)) -> bool {
    left.0 <= right.1 && right.0 <= left.1
}
