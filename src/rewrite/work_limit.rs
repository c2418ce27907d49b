//! Limits the work that goes into computing the constants of one file.

use std::cell::Cell;

use super::axes::{is_plausible, require};
use crate::model::DataType;

/// Bytes plus multiply-adds.
const MOST_WORK: usize = 1 << 29;
/// Larger constants are left for the runtime to compute, since they would bloat the file.
const MOST_ELEMENTS: usize = 1 << 24;
/// A dry run skips float constants with more elements than this.
const MOST_FLOATS_IN_DRY_RUN: usize = 1 << 12;

#[derive(Default)]
pub struct WorkLimit {
    spent: Cell<usize>,
    /// The run only finds out which rules apply, and writes nothing.
    is_dry_run: bool,
    /// Something read a constant that the dry run skipped, so its findings cannot be trusted.
    pub needs_full_run: Cell<bool>,
}

impl WorkLimit {
    pub fn for_dry_run() -> Self {
        Self {
            is_dry_run: true,
            ..Self::default()
        }
    }

    pub fn spend(&self, work: usize) -> Option<()> {
        let spent = self.spent.get().checked_add(work)?;
        (spent <= MOST_WORK).then(|| self.spent.set(spent))
    }

    /// Checks that a constant of this shape may be computed, and counts it.
    pub fn afford(&self, shape: &[usize]) -> Option<()> {
        require(is_plausible(shape))?;
        let elements: usize = shape.iter().product();
        require(elements <= MOST_ELEMENTS)?;
        self.spend(elements * size_of::<f32>())
    }

    /// Only floats are skipped: an integer may overflow, and then its node has to stay.
    pub fn skips(&self, data_type: DataType, elements: usize) -> bool {
        self.is_dry_run && data_type == DataType::Float(32) && elements > MOST_FLOATS_IN_DRY_RUN
    }
}
