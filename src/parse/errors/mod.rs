//! Error lines: which step failed, and which line says most about why.
//!
//! Each line that no dialect knows goes through three steps.
//!
//! 1. **Trust.** Its level, its logcat tag and the exception that it belongs to decide how far it is
//!    believed (`Trust`). The runtime's own INFO and WARNING lines are no errors.
//! 2. **Effects.** Each known phrase in it (`phrases.rs`) adds its failed step and its notes to the
//!    facts (`effects.rs`). Of the failed steps, the earliest counts.
//! 3. **Rank.** The line gets a `Detail` (`rank.rs`). The first line with the highest detail
//!    becomes the run's error.
//!
//! For example:
//!
//! ```text
//! line                                                    phrase's row                  detail
//! E MyApp : Failed to load model list                     generic, under an app's tag   none
//! E tflite: the queue is in a bad state                   none                          SomeReason
//! E tflite: TfLiteGpuDelegate Init: Batch size mismatch   cause(…).fails(Compile)       TheCause
//! E tflite: Node number 4 (…) failed to invoke.           step_only(…).fails(Invoke)    WhichStep
//! ```
//!
//! The run failed at `Compile`, which comes before `Invoke`, and its error is the third line.
//!
//! So a new row `cause("no such kernel").fails(Compile)` makes a line with these words fail a run
//! that gave no result, as `compile_failed`, and be quoted unless an earlier line gave a cause. Its
//! remedy is a row of `audit/advice/known_errors.toml`.

mod best;
mod effects;
mod exception;
mod form;
mod names;
mod phrase;
mod phrases;
mod rank;
mod reader;
mod search;

pub use exception::is_frame;
pub use form::{carries_status, continues, is_status_code};
pub use rank::{gives_only_places, names_a_cause};
pub use reader::{Reader, is_harmless};
pub use search::{is_about_the_runtime, prepare_searches, runtime_names};

#[cfg(test)]
mod tests {
    use crate::parse::{RunnerStep, read_launch};

    #[test]
    fn the_example_of_this_module() {
        let log = "E MyApp : Failed to load model list
E tflite: the queue is in a bad state
E tflite: TfLiteGpuDelegate Init: Batch size mismatch
E tflite: Node number 4 (TfLiteGpuDelegateV2) failed to invoke.";
        let errors = read_launch(log.as_bytes()).unwrap().errors;
        assert_eq!(errors.step, Some(RunnerStep::Compile));
        assert_eq!(errors.best_line.unwrap().line, Some(3));
    }
}
