//! The untimed work on a bundle: a probe of each signature, the text to score, and the real prompts.

use serde_json::{Value, json};

use super::super::lm_engine::{Engine, Mode};
use super::super::scoring::{self, start_of};
use crate::runner::Result;
use crate::runner::journal::{Journal, replace_file};
use crate::runner::wire::{BundleCheck, BundleFindings, Job, LanguageTask, Probe, ScoredTokens};

const REPLY_TOKENS: i32 = 96;

struct Checker<'a> {
    job: &'a Job,
    task: &'a LanguageTask,
    check: &'a BundleCheck,
    engine: Engine,
    findings: BundleFindings,
}

pub fn run(job: &Job, task: &LanguageTask, check: &BundleCheck, journal: &mut Journal) -> Result {
    let mut checker = Checker {
        job,
        task,
        check,
        engine: Engine::create(job, task, Mode::Chat)?,
        findings: BundleFindings::default(),
    };
    checker.findings.start_token = checker.engine.start_token()?;
    for probe in &check.probes {
        let scored = checker.probe(probe).map_err(|error| error.to_string());
        let is_clean = scored.as_ref().is_ok_and(|it| it.scores.is_some());
        checker.findings.probes.push(scored);
        checker.save()?;
        // A NaN stays in the cache, where it would spoil every later session.
        if !is_clean {
            checker = checker.with_new_engine()?;
        }
    }
    for passage in &check.passages {
        let scored = checker.engine.score(None, passage)?;
        checker.findings.passages.push(scored);
    }

    let text = task
        .text
        .as_ref()
        .map(std::fs::read_to_string)
        .transpose()?;
    if check.wants_text_tokens {
        let engine = &checker.engine;
        checker.findings.text_tokens = engine.tokenize(text.as_ref().unwrap_or(&check.text))?;
        checker.save()?;
    }
    if let Some(text) = &text {
        checker = checker.without_state()?;
        let score = scoring::score(&checker.engine, text, task.context_length)?;
        journal.report.text_score = Some(score);
        journal.save()?;
    }

    checker = checker.without_state()?;
    for prompt in &task.prompts {
        let reply = checker.render_and_reply(prompt)?;
        journal.report.replies.push(reply);
        journal.save()?;
    }
    checker.findings.repeats_start_token = checker.repeats_start_token()?;
    checker.save()?;
    for question in &check.questions {
        let answer = checker.reply_to(question)?;
        checker.findings.answers.push(answer);
    }
    checker.save()
}

impl Checker<'_> {
    fn save(&self) -> Result {
        let json = serde_json::to_vec(&self.findings)?;
        replace_file(self.check.findings.as_ref(), &json)
    }

    fn with_new_engine(self) -> Result<Self> {
        self.engine.close()?;
        let engine = Engine::create(self.job, self.task, Mode::Chat)?;
        Ok(Self { engine, ..self })
    }

    /// Only a new engine forgets a recurrent state.
    fn without_state(self) -> Result<Self> {
        if self.check.keeps_state {
            self.with_new_engine()
        } else {
            Ok(self)
        }
    }

    fn probe(&self, probe: &Probe) -> Result<ScoredTokens> {
        let count = |text: &str| self.engine.count_tokens(text);
        let start_tokens = usize::from(self.findings.start_token.is_some());
        let prompt_tokens = (probe.prompt_tokens as usize).saturating_sub(start_tokens);
        let scored_tokens = probe.scored_tokens as usize;
        // Each word is at least one token.
        let words = self.check.text.split_inclusive(' ').cycle();
        let text = String::from_iter(words.take(prompt_tokens + scored_tokens + 1));
        let prompt = start_of(&text, prompt_tokens, count)?;
        let scored = start_of(&text[prompt.len()..], scored_tokens, count)?;
        let prompt = (probe.prompt_tokens > 0).then_some(prompt);
        self.engine.score(prompt, scored)
    }

    fn render_and_reply(&mut self, prompt: &str) -> Result<String> {
        let message = message_of(prompt);
        let conversation = self.engine.conversation(REPLY_TOKENS)?;
        // An error here means that the runtime is too old to show what it renders.
        if let Ok(rendered) = conversation.render(&message) {
            self.findings.rendered.push(rendered);
        }
        self.save()?;
        text_of(&conversation.send(&message)?)
    }

    fn reply_to(&self, prompt: &str) -> Result<String> {
        let conversation = self.engine.conversation(REPLY_TOKENS)?;
        text_of(&conversation.send(&message_of(prompt))?)
    }

    /// Whether the context holds a token more than a prompt that begins with the start token.
    fn repeats_start_token(&self) -> Result<bool> {
        let rendered = self.findings.rendered.first();
        let (Some(prompt), Some(Some(rendered))) = (self.task.prompts.first(), rendered) else {
            return Ok(false);
        };
        let tokens = self.engine.tokenize(rendered)?;
        if tokens.is_empty() || Some(tokens[0]) != self.findings.start_token {
            return Ok(false);
        }
        let reply_tokens = 1;
        let conversation = self.engine.conversation(reply_tokens)?;
        conversation.send(&message_of(prompt))?;
        Ok(conversation.tokens_in_context()? > i32::try_from(tokens.len())? + reply_tokens)
    }
}

fn message_of(prompt: &str) -> String {
    json!({"role": "user", "content": [{"type": "text", "text": prompt}]}).to_string()
}

/// What a model says on side channels, such as its thoughts, comes before its answer.
fn text_of(reply: &str) -> Result<String> {
    let message: Value = serde_json::from_str(reply)?;
    let channels = message["channels"]
        .as_object()
        .into_iter()
        .flat_map(|map| map.values());
    let parts = message["content"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|part| &part["text"]);
    let all = channels.chain(parts).chain([&message["content"]]);
    Ok(all.filter_map(Value::as_str).collect())
}
