//! Live launches of the programs that print a model's reply, which may imitate any line.
//!
//! Nothing in a reply is read. What follows one is found from the end: a program that ends well
//! has printed its block last, and one that does not has printed its error last.

use memchr::memmem;

use super::{Facts, LogError, RunnerStep, read_launch};
use crate::record::{Exit, Metric};

/// The advanced runner repeats the reply in its log after these words.
const REPLY_BEGINS: &[u8] = b"Captured model output:";

/// `stdout` is given for the program that prints its block there.
pub fn read(log: &[u8], stdout: Option<&[u8]>, exit: Exit) -> Result<Facts, LogError> {
    let reply_begins = memmem::find(log, REPLY_BEGINS).unwrap_or(log.len());
    let mut facts = read_launch(&log[..reply_begins])?;
    facts.exit = Some(exit);
    if reply_begins < log.len() || stdout.is_some_and(|stdout| stdout.starts_with(b"input_prompt:"))
    {
        facts.loaded = Some(true);
    }
    if exit != Exit::Code(0) {
        if matches!(exit, Exit::Code(1..=16))
            && let Some(start) = last(&log[reply_begins..], "Failed to run litert_lm")
        {
            facts.errors.best_line = read_from(log, reply_begins + start)?.errors.best_line;
        }
        return Ok(facts);
    }
    // Most of the GPU's work is done while the reply is printed.
    if last(&log[reply_begins..], "Validation error: ").is_some() {
        let later = read_launch(log)?.errors;
        facts.errors.skipped_gpu_work = later.skipped_gpu_work;
        facts.errors.shader_failed = later.shader_failed;
    }
    let text = stdout.unwrap_or(log);
    let Some(start) = last(text, "BenchmarkInfo:") else {
        return Ok(facts);
    };
    let block = read_from(text, start)?;
    facts.figures = block.figures;
    facts.figure_lines = block.figure_lines;
    if stdout.is_some() {
        facts
            .figure_lines
            .iter_mut()
            .for_each(|line| line.line = None);
    }
    // After an error `litert_lm_main` still prints its block, without the decoding, and exits 0.
    let decoded = facts.figures.contains_key(&Metric::DecodeTokensPerS);
    facts.produced_output = Some(decoded);
    if !decoded && let Some(error) = last(&text[..start], "Error: ") {
        let line = read_from(&text[..start], error)?.errors.best_line;
        facts.failed = line.map(|line| (RunnerStep::Unnamed, line.text));
    }
    Ok(facts)
}

fn last(text: &[u8], words: &str) -> Option<usize> {
    memmem::rfind(text, words.as_bytes())
}

/// The facts from `start` on, with the line numbers of the whole text.
fn read_from(text: &[u8], start: usize) -> Result<Facts, LogError> {
    let skipped = vec![b'\n'; memchr::memchr_iter(b'\n', &text[..start]).count()];
    read_launch(std::io::Read::chain(&skipped[..], &text[start..]))
}
