//! The programs that run a model. Each has a file that gives the files it needs, its command line,
//! and how to read its results.

mod browser;
mod builtin;
mod choice;
mod flags;
mod google;
mod interface;
mod litert_benchmark;
mod lm_advanced;
mod lm_command;
mod lm_main;
mod npu;
mod obtain;
mod obtain_runner;
mod onnxruntime;
mod published;
mod spec;
mod tflite_benchmark;

pub use choice::{check, choose, lacks};
pub use interface::{Capabilities, Capture, Engine, Invocation, Need, Request};
pub use npu::Npu;
pub use obtain_runner::LOST_WITHOUT_RUNNER;
