//! The built-in runner: its report, laid over the runtime's log.

use std::borrow::Cow;

use super::{Facts, LogError, RunnerStep, evidence, read_launch};
use crate::record::{Evidence, Exit, Metric};
use crate::runner::wire::{CHECK_BEGINS, FIGURES_BEGIN, INTERPRETER_BEGINS, Report, Stage};

/// Everything that one live launch tells.
#[derive(Debug, Default)]
pub struct Reading {
    pub facts: Facts,
    /// Empty for Google's programs.
    pub report: Report,
    /// Why the prompts after the timed work were not all answered.
    pub check_failure: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RunnerError {
    #[error("the runner could not start, so nothing is known of the model: {0}")]
    NeverStarted(String),
    #[error("the runner's report is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error(transparent)]
    Log(#[from] LogError),
}

pub fn read(log: &[u8], report: Option<&[u8]>, exit: Exit) -> Result<Reading, RunnerError> {
    let report: Report = report.map_or(Ok(Report::default()), serde_json::from_slice)?;
    if let (Stage::Start, Exit::Code(code)) = (report.stage, exit) {
        let log = String::from_utf8_lossy(log);
        let said = log.lines().rfind(|line| !line.trim().is_empty());
        return Err(RunnerError::NeverStarted(
            said.map_or_else(|| format!("exit status {code}"), String::from),
        ));
    }
    let log = without_abandoned_attempt(log, report.used_interpreter);
    let check_begins = memchr::memmem::find(&log, CHECK_BEGINS.as_bytes()).unwrap_or(log.len());
    let (timed_part, checked_part) = log.split_at(check_begins);
    let mut facts = read_launch(timed_part)?;
    // Empty lines in place of the timed part keep the numbers of the check's lines.
    let checked = read_launch([&line_ends(timed_part), checked_part].concat().as_slice())?;
    if facts.errors.skipped_gpu_work.is_none() {
        facts.errors.skipped_gpu_work = checked.errors.skipped_gpu_work;
    }
    facts.errors.shader_failed |= checked.errors.shader_failed;
    let is_measured = report.stage >= Stage::Check;
    facts.exit = Some(if is_measured { Exit::Code(0) } else { exit });
    facts.loaded = Some(report.stage >= Stage::Invoke);
    facts.began_running = report.stage >= Stage::Invoke;
    facts.produced_output = Some(is_measured);
    facts.all_off_cpu = report.all_off_cpu;
    facts.failed = failure_at(report.stage).zip(report.error.clone());
    let figure = |(name, &value): (&String, &f64)| Some((metric(name)?, value));
    facts.figures = report.figures.iter().filter_map(figure).collect();
    facts.figure_lines = figure_line(timed_part).into_iter().collect();

    let check_failure = match (report.stage, exit) {
        (Stage::Check, Exit::TimedOut) => Some("it was still running at the time limit".to_owned()),
        (Stage::Check, Exit::Signal(signal)) => {
            Some(format!("the process was ended by signal {signal}"))
        }
        (Stage::Check, Exit::Code(_)) => {
            let line = checked.errors.best_line;
            let error = line.map(|line| line.text).or(report.error.clone());
            error.or(Some("the process ended early".into()))
        }
        _ => None,
    };
    Ok(Reading {
        facts,
        report,
        check_failure,
    })
}

/// When the runner tries LiteRT's interpreter after a compiled model, only one of the two attempts
/// counts: the second if it worked, and otherwise the first. Lines keep their numbers.
fn without_abandoned_attempt(log: &[u8], used_interpreter: bool) -> Cow<'_, [u8]> {
    let begins = memchr::memmem::find(log, INTERPRETER_BEGINS.as_bytes());
    let (compiled, interpreted) = log.split_at(begins.unwrap_or(log.len()));
    if !used_interpreter {
        return compiled.into();
    }
    [&line_ends(compiled), interpreted].concat().into()
}

fn line_ends(log: &[u8]) -> Vec<u8> {
    log.iter().copied().filter(|&byte| byte == b'\n').collect()
}

fn failure_at(stage: Stage) -> Option<RunnerStep> {
    match stage {
        Stage::Start | Stage::Load => Some(RunnerStep::Load),
        Stage::Compile => Some(RunnerStep::Compile),
        Stage::CreateEngine => Some(RunnerStep::CreateEngine),
        Stage::Invoke => Some(RunnerStep::Invoke),
        Stage::Check | Stage::Done => None,
    }
}

fn metric(name: &str) -> Option<Metric> {
    Metric::from_name(name)
}

/// The line in which the runner repeats its figures, for a reader of the log.
fn figure_line(log: &[u8]) -> Option<Evidence> {
    let mut lines = log.split(|&byte| byte == b'\n').zip(1..);
    let (text, number) = lines.find(|(line, _)| line.starts_with(FIGURES_BEGIN.as_bytes()))?;
    Some(evidence(String::from_utf8_lossy(text).into(), Some(number)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_that_cannot_start_is_not_the_models_failure() {
        let error = read(b"sh: bench-runner: not executable\n", None, Exit::Code(126)).unwrap_err();
        assert!(error.to_string().ends_with("not executable"), "{error}");
    }

    #[test]
    fn a_failed_prompt_leaves_the_benchmark_standing() {
        let log = format!(
            "{CHECK_BEGINS}\nE0000 00:00:1.0 7 conversation.cc:5] Failed to send message: INTERNAL: Failed to apply template: bad\n"
        );
        let report = br#"{"stage": "check", "error": "send failed", "figures": {"decode_tokens_per_s": 9.5}}"#;
        let reading = read(log.as_bytes(), Some(report), Exit::Code(1)).unwrap();
        let why = reading.check_failure.unwrap();
        assert!(why.contains("Failed to apply template"), "{why}");
        assert_eq!(
            (reading.facts.failed, reading.facts.errors.best_line),
            (None, None)
        );
        assert_eq!(reading.facts.figures[&Metric::DecodeTokensPerS], 9.5);
    }
}
