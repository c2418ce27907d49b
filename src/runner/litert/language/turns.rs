//! The timed work of a language model: a prompt and its reply, again and again.

use std::time::Instant;

use serde_json::json;

use super::super::lm_engine::{Engine, Turn};
use super::super::scoring::start_of;
use crate::runner::timing::{self, Counts, Work, quantile};
use crate::runner::wire::{Effort, LanguageTask, Report};
use crate::runner::{Result, process};

/// A turn is itself hundreds of inferences, so one is enough.
const COUNTS: Counts = Counts {
    window: 1,
    fewest: 1,
    wanted: 1,
};

/// What each turn sends.
enum Prompt {
    /// The runtime pads a short text to the task's length.
    Padded,
    /// The runtime would pad both texts to one length, so we make them ourselves.
    AtDepth { earlier: String, text: String },
    /// A chat message, since only a conversation reads pictures and recordings.
    WithMedia { message: String },
}

impl Prompt {
    fn of(task: &LanguageTask, engine: &Engine) -> Result<Self> {
        let filler = |tokens: usize| {
            let words = " a".repeat(tokens);
            Result::Ok(start_of(&words, tokens, |text| engine.count_tokens(text))?.to_owned())
        };
        let prompt_tokens = task.prefill_tokens as usize;
        if let Some(depth) = task.depth {
            let start_tokens = usize::from(engine.start_token()?.is_some());
            return Ok(Self::AtDepth {
                earlier: filler(depth as usize - start_tokens)?,
                text: filler(prompt_tokens)?,
            });
        }
        let mut parts = Vec::new();
        for (kind, media) in [("image", &task.image), ("audio", &task.audio)] {
            parts.extend(
                media
                    .iter()
                    .map(|it| json!({"type": kind, "path": it.path})),
            );
        }
        if parts.is_empty() {
            return Ok(Self::Padded);
        }
        parts.push(json!({"type": "text", "text": filler(prompt_tokens)?}));
        let message = json!({"role": "user", "content": parts}).to_string();
        Ok(Self::WithMedia { message })
    }

    /// The seconds that a turn takes in all, and its figures.
    fn send(&self, engine: &Engine) -> Result<(f64, Turn)> {
        let started = Instant::now();
        let turn = match self {
            Self::Padded => engine.turn(None, "How are you")?,
            Self::AtDepth { earlier, text } => engine.turn(Some(earlier), text)?,
            Self::WithMedia { message } => engine.turn_with_media(message)?,
        };
        Ok((started.elapsed().as_secs_f64(), turn))
    }
}

pub fn measure(
    engine: &Engine,
    task: &LanguageTask,
    effort: Effort,
    report: &mut Report,
) -> Result {
    let prompt = Prompt::of(task, engine)?;
    match effort {
        Effort::Once | Effort::Profiled => summarise(&[prompt.send(engine)?.1], report),
        Effort::Timed { seconds } => {
            // After the start-up and during the warm-up, it shortens no time that is measured.
            process::register_for_barriers();
            report.settled = timing::warm_up(&COUNTS, || Ok(prompt.send(engine)?.0))?;
            let mut turns = Vec::new();
            timing::repeat(&COUNTS, seconds, || {
                let (took, turn) = prompt.send(engine)?;
                turns.push(turn);
                Ok(took)
            })?;
            summarise(&turns, report);
        }
        Effort::Sustained { seconds } => {
            summarise(&[prompt.send(engine)?.1], report);
            (report.rates, report.sustained_units) = timing::sustain(seconds, || {
                let (wall_seconds, turn) = prompt.send(engine)?;
                Ok(Work {
                    wall_seconds,
                    units: turn.decode_tokens,
                    unit_seconds: turn.decode_seconds(),
                })
            })?;
        }
    }
    Ok(())
}

fn summarise(turns: &[Turn], report: &mut Report) {
    let mut median = |metric, value: fn(&Turn) -> f64| {
        let mut values = Vec::from_iter(turns.iter().map(value));
        report.note(metric, quantile(&mut values, 0.5));
    };
    median("prefill_tokens", |turn| turn.prefill_tokens);
    median("prefill_tokens_per_s", |turn| turn.prefill_tokens_per_s);
    median("decode_tokens", |turn| turn.decode_tokens);
    median("decode_tokens_per_s", |turn| turn.decode_tokens_per_s);
    median("ttft_ms", |turn| turn.seconds_to_first_token() * 1e3);
    if turns.iter().all(|turn| turn.encoder_seconds.is_some()) {
        median("encoder_ms", |turn| {
            turn.encoder_seconds.unwrap_or_default() * 1e3
        });
    }
}
