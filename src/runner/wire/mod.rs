//! What `bench` asks of the runner and what comes back, both as JSON files.
//!
//! Reports are kept with measurements: add fields to [`Report`], and rename none.

mod graph;
mod job;
mod language;
mod nodes;
mod port;
mod report;

pub use graph::*;
pub use job::*;
pub use language::*;
pub use nodes::*;
pub use port::*;
pub use report::*;

/// The first argument that makes either binary a runner; the second is the job's file.
pub const START_WORD: &str = "__runner";

/// Logged between the timed work and the generation check, whose errors are not the benchmark's.
pub const CHECK_BEGINS: &str = "bench-runner: the generation check begins";

/// Logged when the runner gives up on LiteRT's compiled model, and starts again in the interpreter.
pub const INTERPRETER_BEGINS: &str = "bench-runner: trying the classic interpreter";

/// Begins the line in which the figures are repeated for a reader of the log.
pub const FIGURES_BEGIN: &str = "bench-runner: measured";
