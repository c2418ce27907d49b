//! The programs that run a model. An engine gives the files that it needs and its command line,
//! and reads its results.

mod binary;
mod browser;
mod builtin;
mod choice;
mod emulator;
mod google;
mod interface;
mod npu;
mod obtain_runner;
mod onnxruntime;
mod published;

pub use choice::{check, choose, lacks};
pub use interface::{Capabilities, Capture, Engine, Invocation, LaunchRequest, Need};
pub use npu::{Npu, npu_target};
pub use obtain_runner::LOST_WITHOUT_RUNNER;
