//! How to measure.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::plan::Cell;

#[derive(Clone, Debug)]
pub struct Method {
    /// With 0, only the verdict is wanted, and the cell has no speed or memory figure.
    pub repeats: u32,
    /// Once a batch has taken this long, this many rounds are enough.
    pub patience: Option<(Duration, u32)>,
    /// The least time that one launch spends on timed work.
    pub sample_time: Duration,
    /// The time limit for one launch.
    pub timeout: Duration,
    /// How long to wait for a device to cool; zero measures it as it is.
    pub cool_limit: Duration,
    /// How long to wait for a lost device.
    pub return_limit: Duration,
    pub sustained: Option<Duration>,
    /// Time each op, in a launch of its own.
    pub profile: bool,
    /// Decides the order of the launches.
    pub seed: u64,
}

impl Method {
    /// Refuses a budget whose figure this method would not measure.
    pub fn check_suits(&self, cells: &[Cell]) -> Result<()> {
        ensure!(
            self.repeats > 0 || !cells.iter().any(Cell::needs_figures),
            "a budget on speed or memory needs --repeats 1 or more"
        );
        Ok(())
    }
}
