//! The figures by which a reconstruction is checked.

use std::fmt;

use super::flow::{Flow, count};
use crate::parse::{Claim, Split};

/// What a delegate took of a plan. The log's older lines lack the last two figures.
#[derive(Clone, Copy)]
pub struct NodeCounts {
    pub delegated: usize,
    pub total: Option<usize>,
    pub partitions: Option<usize>,
}

impl NodeCounts {
    pub fn of(flow: &Flow, taken: &[bool]) -> Self {
        Self {
            delegated: count(taken),
            total: Some(flow.len()),
            partitions: Some(flow.partitions(taken).count()),
        }
    }

    pub fn logged(claim: &Claim) -> Self {
        Self {
            delegated: claim.delegated as usize,
            total: claim.total.map(|total| total as usize),
            partitions: claim.partitions.map(|partitions| partitions as usize),
        }
    }

    pub fn of_split(split: &Split) -> Self {
        Self {
            delegated: split.on_gpu as usize,
            total: Some(split.total as usize),
            partitions: None,
        }
    }

    pub fn agrees_with(self, other: Self) -> bool {
        let agree = |one: Option<usize>, other| one.zip(other).is_none_or(|(a, b)| a == b);
        self.delegated == other.delegated
            && agree(self.total, other.total)
            && agree(self.partitions, other.partitions)
    }

    pub fn against(self, ours: Self) -> String {
        format!("the runtime took {self}, but the graph and the log's reasons give {ours}")
    }
}

impl fmt::Display for NodeCounts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.delegated)?;
        if let Some(total) = self.total {
            write!(formatter, " of {total}")?;
        }
        formatter.write_str(" nodes")?;
        (self.partitions).map_or(Ok(()), |count| write!(formatter, " in {count} partitions"))
    }
}
