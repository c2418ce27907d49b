//! Where one process ends and the next begins, in a file that holds several.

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
}

const LANDMARKS: [(&str, Role); 19] = [
    ("STARTING!", Role::Opens),
    ("Benchmarking model:", Role::Opens),
    ("Failed to inspect model metadata", Role::Opens),
    ("Could not find ", Role::Opens),
    ("Model:  ", Role::Opens),
    ("===ENGINE_OUTPUT===", Role::Opens),
    ("Choose backend:", Role::Opens),
    ("input_prompt:", Role::Once),
    ("Graph: [", Role::Once),
    ("Inference timings in us", Role::Once),
    ("Average inference timings", Role::Once),
    ("Model initialization:", Role::Once),
    ("Prefill speed:", Role::Once),
    ("First run took", Role::Once),
    ("average time:", Role::Once),
    ("Creating LiteRT environment", Role::Loads),
    ("Initialized TensorFlow Lite runtime", Role::Loads),
    ("Running benchmark for at least", Role::Loads),
    ("Replacing ", Role::Loads),
];

/// The landmarks that a process has passed.
#[derive(Default)]
pub struct Passed {
    seen: [bool; LANDMARKS.len()],
    opened: bool,
}

impl Passed {
    /// Whether the line belongs to the next process; if so, `self` starts again with it.
    pub fn crosses(&mut self, message: &Message, process: &Process) -> bool {
        let text = message.text;
        let landmark = LANDMARKS
            .iter()
            .position(|(start, _)| text.starts_with(start));
        let landmark = landmark
            .filter(|_| !text.starts_with("Could not find ") || text.contains(" locally in "));
        let crosses = match landmark {
            Some(index) => self.repeats(index, message, process),
            None => {
                process.disowns(message)
                    || (text == "An error occurred during benchmarking" && process.has_result())
            }
        };
        if crosses {
            *self = Self::default();
        }
        if let Some(index) = landmark {
            self.seen[index] = true;
            self.opened |= LANDMARKS[index].1 == Role::Opens;
        }
        crosses
    }

    /// Standard output and error may stand in either order, so a first sighting proves little.
    fn repeats(&self, index: usize, message: &Message, process: &Process) -> bool {
        let seen = self.seen[index];
        let (start, role) = LANDMARKS[index];
        let exited = process.facts.exit.is_some();
        if process.in_reply()
            && message.level.is_none()
            && !exited
            && start != "===ENGINE_OUTPUT==="
        {
            return false;
        }
        let program = process.facts.program;
        exited
            || match role {
                Role::Opens
                    if start == "STARTING!" && program == Some(Program::LitertBenchmarkModel) =>
                {
                    seen
                }
                Role::Opens => seen || process.has_result() || (self.opened && process.is_over()),
                Role::Once => seen,
                // Between iterations the advanced runner's engine lives on, and may claim again.
                Role::Loads
                    if start == "Replacing " && program == Some(Program::LitertLmAdvancedMain) =>
                {
                    false
                }
                Role::Loads => seen && process.is_over(),
            }
    }
}
