//! A run's ranking, with its table and its chart.

use super::chart::{self, Chart};
use super::table::{Subject, Table};
use crate::compare::Ranking;

pub struct RankingSection<'a> {
    pub ranking: Ranking<'a>,
    /// Only several files trade speed against quality.
    pub chart: Option<Chart>,
    pub table: Table<'a>,
}

impl<'a> RankingSection<'a> {
    pub fn of(ranking: Ranking<'a>) -> Self {
        let results = ranking.entries.iter().map(|entry| entry.result);
        let mut table = Table::of(Subject::ModelInRun, results.collect());
        let has_several_files = ranking.has_several_files();
        for entry in &ranking.entries {
            let id = entry.result.id.as_str();
            table.ranks.extend(entry.rank.map(|rank| (id, rank)));
            if has_several_files && entry.is_best_trade_off {
                table.best_trade_offs.insert(id);
            }
        }
        let chart = has_several_files.then(|| chart::quality::against_speed(&ranking));
        Self {
            chart: chart.flatten(),
            ranking,
            table,
        }
    }
}
