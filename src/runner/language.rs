//! Runs a `.litertlm` bundle: the timed turns, then the real prompts.

use std::time::Instant;

use serde_json::{Value, json};

use super::library::Library;
use super::litert_lm::{Engine, Mode, Turn};
use super::timing::{self, Counts, Work, quantile};
use super::wire::{CHECK_BEGINS, Effort, Job, LanguageTask, Report, Stage};
use super::{Journal, Outcome};

/// A turn is itself hundreds of inferences, so one is enough.
const COUNTS: Counts = Counts {
    window: 1,
    fewest: 1,
    wanted: 1,
};
const REPLY_TOKENS: i32 = 96;

pub fn run(library: &Library, job: &Job, task: &LanguageTask, journal: &mut Journal) -> Outcome {
    journal.enter(Stage::CreateEngine)?;
    // The runtime's own figure adds up phases that overlap.
    let started = Instant::now();
    let engine = Engine::create(library, job, task, Mode::Benchmark)?;
    journal.report.init_ms = Some(started.elapsed().as_secs_f64() * 1e3);

    journal.enter(Stage::Invoke)?;
    let report = &mut journal.report;
    match job.effort {
        Effort::Once | Effort::Profiled => summarise(&[engine.turn()?], report),
        Effort::Timed { seconds } => {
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
    journal.conclude();
    if task.prompts.is_empty() {
        return Ok(());
    }

    journal.enter(Stage::Check)?;
    eprintln!("\n{CHECK_BEGINS}");
    engine.close()?;
    let engine = Engine::create(library, job, task, Mode::Chat)?;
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

fn timed_turn(engine: &Engine) -> Outcome<(f64, Turn)> {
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
