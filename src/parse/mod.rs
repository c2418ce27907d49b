//! Bytes in, facts with line numbers out. Touches no device, clock or file.

mod benchmark_model;
mod boundary;
mod browser;
mod delegation;
mod ending;
mod errors;
mod excerpt;
mod facts;
mod lines;
mod litert_benchmark;
mod lm_command;
mod lm_report;
mod lm_textproto;
mod log;
mod message;
mod next_model;
mod numbers;
mod onnxruntime;
mod op_profile;
mod performance_options;
mod prefix;
mod process;
mod refusals;
mod result_file;
mod run_model;
mod runs;
mod saved;
mod setup;
mod threadtime;
mod tombstone;

pub mod builtin;
pub mod getprop;
pub mod health;
pub mod live_reply;

pub use browser::TAB_VANISHED_LINE;
pub use builtin::Reading;
pub use delegation::{DISPATCH, is_composite_body, is_language_step};
pub use errors::names_a_cause;
pub use excerpt::cut;
pub use facts::*;
pub use log::{LogError, read_evidence, read_launch, read_log, read_logcat};
pub use message::{contains_any, evidence};
pub use refusals::NO_KERNEL;
pub use result_file::read_result_file;
pub use saved::{is_gzip, is_json, read_processes};
