//! Where one process ends and the next begins, in a file that holds several.
//!
//! Standard output and error may stand in either order, so a line after the result proves little
//! unless its like came before the result too.

use std::sync::LazyLock;

use super::Program;
use super::message::Message;
use super::process::Process;

#[derive(Clone, Copy, PartialEq)]
enum Role {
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

const LANDMARKS: [(&str, Role); 21] = [
    ("STARTING!", Role::Opens),
    ("Benchmarking model:", Role::Opens),
    ("Failed to inspect model metadata", Role::Opens),
    ("Could not find ", Role::Opens),
    ("Model: ", Role::Opens),
    ("===ENGINE_OUTPUT===", Role::Opens),
    ("Choose backend:", Role::Opens),
    ("input_prompt:", Role::Once),
    ("Graph: [", Role::Once),
    ("Inference timings in us", Role::Once),
    ("Average inference timings", Role::Once),
    ("Model initialization:", Role::Once),
    ("Prefill speed:", Role::Once),
    ("Run model for ", Role::Once),
    ("First run took", Role::Once),
    ("average time:", Role::Once),
    ("Creating LiteRT environment", Role::Loads),
    ("Initialized TensorFlow Lite runtime", Role::Loads),
    ("Replacing ", Role::Loads),
    ("An error occurred during benchmarking", Role::Fails),
    ("DestroyAccelerator", Role::Unloads),
];

/// Every line is looked up, so only the landmarks with its first letter are tried.
fn landmark_of(message: &Message) -> Option<usize> {
    static BY_LETTER: LazyLock<[Vec<usize>; 256]> = LazyLock::new(|| {
        let starts_with =
            |letter, index: &usize| usize::from(LANDMARKS[*index].0.as_bytes()[0]) == letter;
        std::array::from_fn(|letter| {
            (0..LANDMARKS.len())
                .filter(|index| starts_with(letter, index))
                .collect()
        })
    });
    let mut candidates = BY_LETTER[usize::from(*message.text.as_bytes().first()?)]
        .iter()
        .copied();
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
                Role::Opens | Role::Fails => self.opened = true,
                Role::Loads => self.loaded_before_the_end |= !over,
                Role::Unloads => self.unloaded_after_the_end |= over,
                Role::Once => {}
            }
        }
        crosses
    }

    fn is_the_next(&self, index: usize, message: &Message, process: &Process) -> bool {
        let seen = self.seen[index];
        let (start, role) = LANDMARKS[index];
        if process.facts.exit.is_some() {
            return role != Role::Unloads;
        }
        if process.in_reply() && message.source.is_none() && start != "===ENGINE_OUTPUT===" {
            return false;
        }
        let program = process.facts.program;
        match role {
            // This program's result is on standard error, and its first line is not.
            Role::Opens
                if start == "STARTING!" && program == Some(Program::LitertBenchmarkModel) =>
            {
                seen
            }
            Role::Opens => seen || process.has_result() || (self.opened && process.is_over()),
            Role::Once => seen,
            // Its engine lives on between iterations.
            Role::Loads if program == Some(Program::LitertLmAdvancedMain) => {
                self.unloaded_after_the_end
            }
            Role::Loads => self.loaded_before_the_end && process.is_over(),
            Role::Fails => seen || process.has_result(),
            Role::Unloads => false,
        }
    }
}
