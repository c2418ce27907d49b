//! Where one process ends and the next begins, in a file that holds several.
//!
//! Standard output and error may stand in either order, so a line after the result proves little
//! unless its like came before the result too.

use std::sync::LazyLock;

use super::Program;
use super::message::Message;
use super::process::Process;

/// What a landmark says about the life of its process.
#[derive(Clone, Copy, PartialEq)]
enum Mark {
    /// A program's first line.
    Opens,
    /// Printed once by a process.
    Once,
    /// Printed on each load, and a process may load twice before its result.
    Loads,
    /// May be all that a failed process printed.
    Fails,
    Unloads,
}

const LANDMARKS: [(&str, Mark); 21] = [
    ("STARTING!", Mark::Opens),
    ("Benchmarking model:", Mark::Opens),
    ("Failed to inspect model metadata", Mark::Opens),
    ("Could not find ", Mark::Opens),
    ("Model: ", Mark::Opens),
    ("===ENGINE_OUTPUT===", Mark::Opens),
    ("Choose backend:", Mark::Opens),
    ("input_prompt:", Mark::Once),
    ("Graph: [", Mark::Once),
    ("Inference timings in us", Mark::Once),
    ("Average inference timings", Mark::Once),
    ("Model initialization:", Mark::Once),
    ("Prefill speed:", Mark::Once),
    ("Run model for ", Mark::Once),
    ("First run took", Mark::Once),
    ("average time:", Mark::Once),
    ("Creating LiteRT environment", Mark::Loads),
    ("Initialized TensorFlow Lite runtime", Mark::Loads),
    ("Replacing ", Mark::Loads),
    ("An error occurred during benchmarking", Mark::Fails),
    ("DestroyAccelerator", Mark::Unloads),
];

/// Every line is looked up, so only the landmarks with its first letter are tried.
fn landmark_of(message: &Message) -> Option<usize> {
    static BY_LETTER: LazyLock<[Vec<usize>; 256]> = LazyLock::new(|| {
        let mut by_letter = [const { Vec::new() }; 256];
        for (index, (start, _)) in LANDMARKS.iter().enumerate() {
            by_letter[usize::from(start.as_bytes()[0])].push(index);
        }
        by_letter
    });
    let letter = *message.text.as_bytes().first()?;
    let mut candidates = BY_LETTER[usize::from(letter)].iter().copied();
    candidates.find(|&index| message.after(LANDMARKS[index].0).is_some())
}

/// The landmarks that a process has passed.
#[derive(Default)]
pub struct Passed {
    seen: [bool; LANDMARKS.len()],
    opened: bool,
    loaded_before_the_end: bool,
    unloaded_after_the_end: bool,
}

impl Passed {
    /// Whether the line belongs to the next process; if so, `self` starts again with it.
    #[inline]
    pub fn crosses(&mut self, message: &Message, process: &Process) -> bool {
        let landmark = landmark_of(message).filter(|&index| match LANDMARKS[index].0 {
            "Could not find " => message.text.contains(" locally in "),
            "Model: " => {
                message.text.starts_with("Model:  ") || message.source == Some("run_model.cc")
            }
            _ => true,
        });
        let crosses = match landmark {
            Some(index) => self.is_the_next(index, message, process),
            None => process.rules_out(message),
        };
        if crosses {
            *self = Self::default();
        }
        if let Some(index) = landmark {
            let over = !crosses && process.is_over();
            self.seen[index] = true;
            match LANDMARKS[index].1 {
                Mark::Opens | Mark::Fails => self.opened = true,
                Mark::Loads => self.loaded_before_the_end |= !over,
                Mark::Unloads => self.unloaded_after_the_end |= over,
                Mark::Once => {}
            }
        }
        crosses
    }

    fn is_the_next(&self, index: usize, message: &Message, process: &Process) -> bool {
        let seen = self.seen[index];
        let (start, mark) = LANDMARKS[index];
        if process.facts.exit.is_some() {
            return mark != Mark::Unloads;
        }
        if process.in_reply() && message.source.is_none() && start != "===ENGINE_OUTPUT===" {
            return false;
        }
        let program = process.facts.program;
        match mark {
            // This program's result is on standard error, and its first line is not.
            Mark::Opens
                if start == "STARTING!" && program == Some(Program::LitertBenchmarkModel) =>
            {
                seen
            }
            Mark::Opens => seen || process.has_result() || (self.opened && process.is_over()),
            Mark::Once => seen,
            // Its engine lives on between iterations.
            Mark::Loads if program == Some(Program::LitertLmAdvancedMain) => {
                self.unloaded_after_the_end
            }
            Mark::Loads => self.loaded_before_the_end && process.is_over(),
            Mark::Fails => seen || process.has_result(),
            Mark::Unloads => false,
        }
    }
}
