//! Runs a `.litertlm` bundle: the timed turns, then the text to score and the real prompts.

use std::time::Instant;

use serde_json::{Value, json};

use super::lm_engine::{Engine, Mode, Turn};
use super::scoring;
use crate::runner::journal::Journal;
use crate::runner::timing::{self, Counts, Work, quantile};
use crate::runner::wire::{CHECK_BEGINS, Effort, Job, LanguageTask, Report, Stage};
use crate::runner::{Result, process};

/// A turn is itself hundreds of inferences, so one is enough.
const COUNTS: Counts = Counts {
    window: 1,
    fewest: 1,
    wanted: 1,
};
const REPLY_TOKENS: i32 = 96;

pub fn run(job: &Job, task: &LanguageTask, journal: &mut Journal) -> Result {
    // Timed by our clock, since the runtime's own figure adds up phases that overlap.
    let engine = journal.start_up(Stage::CreateEngine, || {
        Engine::create(job, task, Mode::Benchmark)
    })?;
    super::note_gpu(job, journal);

    journal.enter(Stage::Invoke)?;
    let report = &mut journal.report;
    match job.effort {
        Effort::Once | Effort::Profiled => summarise(&[engine.turn()?], report),
        Effort::Timed { seconds } => {
            // After the start-up and during the warm-up, it shortens no time that is measured.
            process::register_for_barriers();
            report.settled = timing::warm_up(&COUNTS, || Ok(timed_turn(&engine)?.0))?;
            let mut turns = Vec::new();
            timing::repeat(&COUNTS, seconds, || {
                let (took, turn) = timed_turn(&engine)?;
                turns.push(turn);
                Ok(took)
            })?;
            summarise(&turns, report);
        }
        Effort::Sustained { seconds } => {
            summarise(&[engine.turn()?], report);
            (report.rates, report.sustained_units) = timing::sustain(seconds, || {
                let (wall_seconds, turn) = timed_turn(&engine)?;
                let unit_seconds = turn.decode_tokens / turn.decode_tokens_per_s;
                Ok(Work {
                    wall_seconds,
                    units: turn.decode_tokens,
                    unit_seconds,
                })
            })?;
        }
    }
    journal.end_measurement();
    if task.prompts.is_empty() && task.text.is_none() {
        return Ok(());
    }

    journal.enter(Stage::Check)?;
    eprintln!("\n{CHECK_BEGINS}");
    engine.close()?;
    let engine = Engine::create(job, task, Mode::Chat)?;
    if let Some(path) = &task.text {
        let text = std::fs::read_to_string(path)?;
        journal.report.text_score = Some(scoring::score(&engine, &text, task.context_length)?);
        journal.save()?;
    }
    for prompt in &task.prompts {
        let message = json!({"role": "user", "content": [{"type": "text", "text": prompt}]});
        let reply = engine.chat(&message.to_string(), REPLY_TOKENS)?;
        journal
            .report
            .replies
            .push(text_of(&serde_json::from_str(&reply)?));
        journal.save()?;
    }
    Ok(())
}

fn timed_turn(engine: &Engine) -> Result<(f64, Turn)> {
    let started = Instant::now();
    let turn = engine.turn()?;
    Ok((started.elapsed().as_secs_f64(), turn))
}

fn summarise(turns: &[Turn], report: &mut Report) {
    let mut median = |metric, value: fn(&Turn) -> f64| {
        report.note(
            metric,
            quantile(&mut turns.iter().map(value).collect::<Vec<_>>(), 0.5),
        );
    };
    median("prefill_tokens", |turn| turn.prefill_tokens);
    median("prefill_tokens_per_s", |turn| turn.prefill_tokens_per_s);
    median("decode_tokens", |turn| turn.decode_tokens);
    median("decode_tokens_per_s", |turn| turn.decode_tokens_per_s);
    median("ttft_ms", |turn| turn.seconds_to_first_token * 1e3);
}

/// What a model says on side channels, such as its thoughts, comes before its answer.
fn text_of(message: &Value) -> String {
    let channels = message["channels"]
        .as_object()
        .into_iter()
        .flat_map(|map| map.values());
    let parts = message["content"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|part| &part["text"]);
    channels
        .chain(parts)
        .chain([&message["content"]])
        .filter_map(Value::as_str)
        .collect()
}
