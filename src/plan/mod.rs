//! Turns the suite, the profiles and a request into a list of cells.

mod cases;
mod cells;
pub mod chips;
mod counterpart;
mod entry_flags;
pub mod home;
mod input_choices;
mod inputs;
pub mod language;
mod language_case;
mod npu_choice;
pub mod profile;
pub mod programs;
mod request;
mod runtime_choice;
mod sides;
mod spelling;
pub mod subject;
pub mod suite;
mod workload;

pub use cells::{Cell, DevicePlan, Plan};
pub use counterpart::{Counterpart, OutputSource};
pub use entry_flags::CheckChoices;
pub use input_choices::InputChoices;
pub use npu_choice::NpuChoice;
pub use request::{Request, Shard};
pub use runtime_choice::RuntimeChoice;
pub use workload::Sweep;
