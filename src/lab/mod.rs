//! Stages, cools, launches and retries. Emits events and never prints.

mod capture;
mod caveats;
mod cell;
mod checks;
mod command;
mod context;
mod cooling;
mod event;
mod findings;
mod graph_check;
mod held_device;
mod language;
mod launch;
mod launch_spec;
mod method;
mod nodes;
#[cfg(test)]
mod planted_faults;
mod reference;
mod run;
mod saved_outputs;
mod schedule;
mod scrub;
mod session;
mod workspace;

pub use command::Flag;
pub use context::Lab;
pub use cooling::{describe_caps, unfitness};
pub use event::{Event, Listener};
pub use method::Method;
pub use run::ResumableRun;
pub use schedule::{CellOutcome, DeviceOutcomes, measure, measure_in, values_in};
pub use session::{CellOutputs, Session};
