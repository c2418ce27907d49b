//! Stages, cools, launches and retries. Emits events and never prints.

mod caveats;
mod cell;
mod checks;
mod command;
mod cooling;
mod divergence;
mod event;
mod held_device;
mod launch;
mod schedule;
mod scrub;
mod sitting;

use std::time::Duration;

pub use cooling::unfitness;
pub use event::{Event, Listener};
pub use sitting::Sitting;

use crate::plan::{Cell, Plan};
use crate::record::Measurement;
use crate::store::Store;
use crate::transport::Cancel;

/// How to measure.
#[derive(Clone, Debug)]
pub struct Method {
    pub repeats: u32,
    /// Once a batch has taken this long, this many rounds are enough.
    pub patience: Option<(Duration, u32)>,
    /// The least time that one launch spends on timed work.
    pub sample_time: Duration,
    /// Allowed for one launch.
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

/// What all the devices of one run share.
pub struct Lab<'a> {
    pub method: Method,
    pub sitting: Sitting,
    pub store: &'a Store,
    pub cancel: Cancel,
    pub listener: &'a dyn Listener,
}

/// What became of a cell.
pub enum CellOutcome {
    Measured(Box<Measurement>),
    /// The device lacks the accelerator.
    LeftOut(String),
    /// The lab's fault, so nothing was recorded.
    Unfinished(String),
}

/// One device's cells, in the plan's order.
pub type DeviceOutcomes<'a> = Vec<(&'a Cell, CellOutcome)>;

impl Lab<'_> {
    /// Runs the devices side by side, and stores each cell as it is finished.
    pub fn run<'a>(&self, plan: &'a Plan) -> Vec<DeviceOutcomes<'a>> {
        std::thread::scope(|scope| {
            let devices = plan.devices.iter();
            let threads: Vec<_> = devices
                .map(|device| scope.spawn(move || schedule::run(self, device)))
                .collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined
                .map(|outcomes| outcomes.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }
}
