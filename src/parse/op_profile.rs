//! The per-op table of `benchmark_model --enable_op_profiling`.

use crate::record::display::tidy;
use std::collections::BTreeMap;

use super::message::{Message, clipped};
use super::{Facts, Program};
use crate::record::{OpProfile, ProfileRow};

const MAX_KINDS: usize = 2000;

#[derive(Default)]
pub struct Reader {
    /// Start-up has tables of the same form.
    in_start_up: bool,
    in_run_order: bool,
    by_op: BTreeMap<String, (u32, f64)>,
}

impl Reader {
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        let text = message.text;
        if text.starts_with("Profiling Info for Benchmark Initialization") {
            self.in_start_up = true;
        } else if text.starts_with("Operator-wise Profiling Info") {
            self.in_start_up = false;
        } else if text.starts_with("=====") {
            self.in_run_order = !self.in_start_up && text.contains(" Run Order ");
        } else if self.in_run_order && self.by_op.len() < MAX_KINDS {
            let (op, ms) = row(text)?;
            let (nodes, total) = self.by_op.entry(clipped(op)).or_default();
            *nodes = nodes.saturating_add(1);
            *total += ms;
            facts.program.get_or_insert(Program::TfliteBenchmarkModel);
            return Some(());
        }
        None
    }

    pub fn finish(self, facts: &mut Facts) {
        let rows = self
            .by_op
            .into_iter()
            .map(|(name, (nodes, ms))| ProfileRow {
                name,
                nodes,
                ms: tidy(ms),
            });
        let mut by_op: Vec<_> = rows.collect();
        by_op.sort_by(|one, other| other.ms.total_cmp(&one.ms));
        if !by_op.is_empty() {
            facts.profile = Some(OpProfile {
                by_op,
                by_module: Vec::new(),
            });
        }
    }
}

/// `op [start] first avg share% …`: the op may hold spaces, and the average precedes the share.
fn row(text: &str) -> Option<(&str, f64)> {
    let (before_share, _) = text.split_once('%')?;
    let (before_share, _) = before_share.rsplit_once([' ', '\t'])?;
    let (mut op, average) = before_share.trim_ascii_end().rsplit_once([' ', '\t'])?;
    while let Some((shorter, time)) = op.trim_ascii_end().rsplit_once([' ', '\t'])
        && time.contains('.')
        && time.parse::<f64>().is_ok()
    {
        op = shorter;
    }
    let average = average.parse().ok().filter(|ms| (0.0..1e12).contains(ms))?;
    Some((op.trim_ascii_end(), average))
}
