//! The results gathered by the `bench run` that measured them.

use std::collections::BTreeSet;

use super::ranking::RankingSection;
use super::wording::abridged;
use crate::compare::{self, Comparison};
use crate::result::{CellResult, grouped};

/// One `bench run`.
pub struct RunResults<'a> {
    pub id: &'a str,
    /// When its last cell finished: `2026-03-01 10:00:00 UTC`.
    pub time: String,
    /// In the order of a table's rows.
    pub results: Vec<&'a CellResult>,
    /// What `--against` found.
    pub comparison: Option<Comparison>,
    pub rankings: Vec<RankingSection<'a>>,
}

/// The runs behind the results, the latest first.
pub fn runs(results: &[CellResult]) -> Vec<RunResults<'_>> {
    let by_id = grouped(results, |result| result.run_id());
    let runs = by_id.into_iter().filter_map(|(id, mut results)| {
        let id = id?;
        results.sort_by_cached_key(|&result| (result.key(), result.moment()));
        let rankings = compare::rankings(results.iter().copied());
        Some(RunResults {
            id,
            time: results.iter().map(|result| finished(result)).max()?,
            comparison: compare::sides_of_run(results.iter().copied()),
            rankings: rankings.into_iter().map(RankingSection::of).collect(),
            results,
        })
    });
    let mut runs: Vec<_> = runs.collect();
    runs.sort_by(|a, b| (&b.time, b.id).cmp(&(&a.time, a.id)));
    runs
}

impl<'a> RunResults<'a> {
    /// The old side of `--against`, and all other results.
    pub fn bases_and_others(&self) -> (Vec<&'a CellResult>, Vec<&'a CellResult>) {
        self.results.iter().partition(|result| result.is_base())
    }

    /// What the run was: `Fix of net`, `net_int8 against net`, `Measurement of net`.
    pub fn purpose(&self) -> String {
        let (bases, others) = self.bases_and_others();
        let ids = |side: &[&CellResult]| each_once(side, |result| &result.model.id);
        let models = ids(&others);
        if bases.is_empty() || others.is_empty() {
            return format!("{} of {}", self.kind(), ids(&self.results));
        }
        let is_fix_of_base = |result: &&CellResult| {
            let original = result
                .model
                .fixed_from
                .as_ref()
                .map(|it| &it.original_sha256);
            original.is_some() && bases.iter().any(|it| it.model.sha256.as_ref() == original)
        };
        if others.iter().all(is_fix_of_base) {
            return format!("Fix of {}", ids(&bases));
        }
        let [old, new] = [&bases, &others].map(|side| each_once(side, |it| &it.setup.version));
        if old != new {
            format!("{models} on runtime {new} against {old}")
        } else if ids(&bases) != models {
            format!("{models} against {}", ids(&bases))
        } else {
            format!("{models} against its earlier file")
        }
    }

    /// The kind of a run that compared no sides.
    fn kind(&self) -> &'static str {
        let mut measurements = self.results.iter().filter_map(|it| it.measurement());
        if measurements.any(|it| it.sustained.is_some()) {
            return "Sustained run";
        }
        if self.results.iter().all(|it| it.device.is_npu_emulator()) {
            return "NPU emulation";
        }
        let ranks_all = |section: &RankingSection| {
            let ranked = BTreeSet::from_iter(section.table.results.iter().map(|it| &it.model.id));
            section.ranking.has_several_files()
                && self.results.iter().all(|it| ranked.contains(&it.model.id))
        };
        if self.rankings.iter().any(ranks_all) {
            return "Ranking";
        }
        "Measurement"
    }

    /// Where it ran: `CPU and GPU of Pixel 8a, with LiteRT-LM 0.18.1`.
    pub fn setting(&self) -> String {
        let results = &self.results;
        let accelerators = BTreeSet::from_iter(results.iter().map(|it| it.backend_label()));
        let accelerators = Vec::from_iter(accelerators).join(" and ");
        let devices = each_once(results, CellResult::device_name);
        let runtimes = abridged(results.iter().map(|it| it.runtime()), 4);
        format!("{accelerators} of {devices}, with {runtimes}")
    }
}

fn each_once(results: &[&CellResult], name: fn(&CellResult) -> &str) -> String {
    abridged(BTreeSet::from_iter(results.iter().map(|it| name(it))), 4)
}

fn finished(result: &CellResult) -> String {
    let time = (result.measurement()).and_then(|it| it.finished_at.as_deref());
    match time.map(str::parse::<jiff::Timestamp>) {
        Some(Ok(time)) => time.strftime("%F %T UTC").to_string(),
        _ => result.date.to_string(),
    }
}
