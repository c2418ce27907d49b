//! Bytes in, facts with line numbers out. Touches no device, clock or file.

mod benchmark_model;
mod boundary;
mod delegation;
mod ending;
mod facts;
mod lines;
mod litert_benchmark;
mod lm_command;
mod lm_report;
mod lm_textproto;
mod log;
mod message;
mod numbers;
mod onnxruntime;
mod op_profile;
mod process;
mod refusals;
mod run_model;
mod setup;
mod trouble;

pub mod builtin;

pub use builtin::Reading;
pub use facts::*;
pub use log::{LogError, read_launch, read_log, read_logcat};
pub mod getprop;
pub mod health;
