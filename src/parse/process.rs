//! Feeds the lines of one process to every dialect.

use super::log_error::{LogError, MAX_DISTINCT_LINES, MAX_LISTS};
use super::message::Message;
use super::{
    Claim, Facts, Program, benchmark_model, browser, delegation, ending, errors, litert_benchmark,
    lm_command, lm_report, lm_textproto, onnxruntime, op_profile, performance_options, qualcomm,
    refusals, run_model, setup, tombstone,
};
use crate::record::Accelerator;

#[derive(Default)]
pub struct Process {
    pub facts: Facts,
    /// Some dialect knew one of its lines.
    pub known: bool,
    /// One of the lines that it knew is no error.
    shows_progress: bool,
    /// The prompt or the model's reply is being printed, and may imitate any line.
    in_reply: bool,
    /// `litert_lm_main` printed its prompt: its own block is the last one, after the reply.
    prompted: bool,
    claims: delegation::Claims,
    qualcomm: qualcomm::Reader,
    refusals: refusals::Reader,
    lm_report: lm_report::Reader,
    lm_textproto: lm_textproto::Reader,
    benchmark_model: benchmark_model::Reader,
    op_profile: op_profile::Reader,
    onnxruntime: onnxruntime::Reader,
    browser: browser::Reader,
    errors: errors::Reader,
}

impl Process {
    pub fn read(&mut self, message: &Message) -> Result<(), LogError> {
        self.reach(message.number);
        if message.text.is_empty() {
            self.errors.read_bare_place(message, &mut self.facts);
            return Ok(());
        }
        if self.dispatch(message).is_none() {
            return Ok(());
        }
        self.known = true;
        let facts = &self.facts;
        let lists = facts.refusals.len() + facts.compiled.len() + facts.providers.len();
        if facts.claims.len() + self.refusals.distinct() > MAX_DISTINCT_LINES || lists > MAX_LISTS {
            return Err(LogError::TooManyDistinctLines(message.number));
        }
        Ok(())
    }

    pub fn reach(&mut self, line: u64) {
        let first = self.facts.first_line().unwrap_or(line);
        self.facts.span = Some(first..=line);
    }

    /// A new dialect is one more line in this chain.
    fn dispatch(&mut self, message: &Message) -> Option<()> {
        setup::read_source(message, &mut self.facts);
        if self.facts.stated.date.is_none() {
            self.facts.stated.date = message.date();
        }
        if self.is_reply(message) {
            return None;
        }
        let facts = &mut self.facts;
        if let Some(claim) = self.claims.read(message, facts) {
            self.refusals.close(Some(claim), facts);
            self.shows_progress = true;
            return Some(());
        }
        if setup::is_bookkeeping(message) {
            return None;
        }
        // Some programs' lines are so plain that an app may well log the same words.
        let unless_foreign = (!message.is_foreign()).then_some(message);
        let progress = (self.qualcomm.read(message, facts))
            .or_else(|| self.refusals.read(message, facts))
            .or_else(|| delegation::read_summary(message, facts))
            .or_else(|| setup::read(message, facts))
            .or_else(|| lm_command::read(unless_foreign?, facts))
            .or_else(|| self.lm_report.read(message, facts))
            .or_else(|| self.lm_textproto.read(message, facts))
            .or_else(|| litert_benchmark::read(message, facts))
            .or_else(|| self.benchmark_model.read(message, facts))
            .or_else(|| performance_options::read(message, facts))
            .or_else(|| run_model::read(unless_foreign?, facts))
            .or_else(|| self.op_profile.read(message, facts))
            .or_else(|| self.onnxruntime.read(message, &mut self.refusals, facts))
            .or_else(|| self.browser.read(message, facts));
        self.shows_progress |= progress.is_some();
        progress
            .or_else(|| tombstone::read(message, &mut self.errors, facts))
            .or_else(|| self.errors.read(message, facts))
            .or_else(|| ending::read(unless_foreign?, facts).and(None))
    }

    /// Within a reply only what the runtime may really print there is believed.
    fn is_reply(&mut self, message: &Message) -> bool {
        let text = message.text;
        if text.starts_with("BenchmarkInfo:") || text.starts_with("Aggregated BenchmarkInfo") {
            if self.prompted && message.source.is_none() {
                self.lm_report = lm_report::Reader::default();
                self.facts.figure_lines.clear();
            }
            if std::mem::take(&mut self.in_reply) && message.source.is_none() {
                // A shell's `Killed` cannot precede the block, so the reply said it.
                self.facts.exit = None;
                self.facts.exit_line = None;
            }
        } else if text.starts_with("input_prompt:") && !self.in_reply {
            self.in_reply = true;
            self.prompted = true;
            return false;
        } else if text.starts_with("Captured model output:")
            || text == "Running single-turn conversation"
        {
            self.in_reply = true;
            if text.starts_with("Captured") {
                self.facts.produced_output = Some(true);
            }
            return true;
        }
        if !self.in_reply || message.source.is_some() || message.is_cause {
            return false;
        }
        match delegation::sentence(text) {
            // XNNPACK claims a signature again when it first runs.
            Some(claim) => !self.facts.claims.is_empty() && !self.is_cpu_again(claim),
            None => {
                let last_words = ["Error: ", "libc++abi: ", "terminate called"];
                ending::read(message, &mut self.facts);
                message.level.is_none() && !message.starts_with_any(&last_words)
            }
        }
    }

    fn is_cpu_again(&self, claim: &str) -> bool {
        claim.contains("(TfLiteXNNPackDelegate)") && self.facts.claims.iter().any(Claim::is_on_cpu)
    }

    pub fn in_reply(&self) -> bool {
        self.in_reply
    }

    pub fn has_result(&self) -> bool {
        self.lm_report.has_figures() || self.facts.has_timings()
    }

    /// It printed its result, or said that it gave up.
    pub fn is_over(&self) -> bool {
        self.has_result() || self.errors.gave_up() || self.facts.exit.is_some()
    }

    /// The line cannot be this process's, given what it has printed so far.
    #[inline]
    pub fn rules_out(&self, message: &Message) -> bool {
        (!self.prompted && self.lm_report.is_other_init(message))
            || onnxruntime::starts_session(message, &self.facts)
            || self.facts.stated.summary_row.is_some()
            || performance_options::row(message).is_some()
    }

    /// Ends one of an app's models and gives it back; `self` goes on with the next one.
    pub fn split_off_model(&mut self) -> Self {
        let mut ended = std::mem::take(self);
        // A list of refused ops comes before the claim that showed a new model to have begun.
        if let Some(first) = ended.refusals.open_since() {
            std::mem::swap(&mut self.refusals, &mut ended.refusals);
            self.reach(first);
            let span = ended.facts.span.take();
            ended.facts.span = span.map(|span| *span.start()..=first.saturating_sub(1));
        }
        // An app may create its GPU delegate before it loads a model that it keeps on the CPU.
        if ended.facts.refusals.is_empty() && ended.facts.errors.step.is_none() {
            (ended.facts.attempted).take_if(|attempted| *attempted == Accelerator::Gpu);
        }
        ended
    }

    pub fn finish(mut self) -> Facts {
        let mut facts = self.facts;
        self.refusals.close(None, &mut facts);
        self.qualcomm.finish(&mut facts);
        self.lm_report.finish(&mut facts);
        self.lm_textproto.finish(&mut facts);
        self.benchmark_model.finish(&mut facts);
        self.op_profile.finish(&mut facts);
        self.browser.finish(&mut facts);
        facts.runtime = facts.program.and_then(Program::runtime).or(facts.runtime);
        self.errors.finish(self.shows_progress, &mut facts);
        if facts.has_timings() || facts.profile.is_some() {
            facts.produced_output.get_or_insert(true);
        }
        if let Some(gave_output) = &mut facts.produced_output {
            facts.loaded = Some(true);
            // `run_model` and `litert-lm` print their figures after a failure too.
            *gave_output &= !self.errors.run_failed();
        }
        facts
    }
}
