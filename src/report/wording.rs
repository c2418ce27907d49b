//! How the pages name and describe a result.

use super::{address, chart, shortened};
use crate::record::display::capitalized;
use crate::record::{Conditions, Estimate, Metric, Runtime, Verdict};
use crate::result::CellResult;

impl CellResult {
    pub(super) fn page(&self) -> String {
        address::measurement(&self.id)
    }

    pub(super) fn device_name(&self) -> &str {
        self.device.name_or_slug()
    }

    /// The chip, unless it is all that the device's name says.
    pub(super) fn soc(&self) -> Option<&str> {
        self.device
            .soc
            .as_deref()
            .filter(|&soc| soc != self.device_name())
    }

    /// `GPU`, or `GPU (NVIDIA H200)`, since a computer's name says nothing of its GPU.
    pub(super) fn accelerator(&self) -> String {
        let kind = self.conditions.accelerator.name().to_uppercase();
        match self.audit.gpu_adapter.as_ref().filter(|gpu| !gpu.software) {
            Some(gpu) => format!("{kind} ({})", gpu.name),
            None => kind,
        }
    }

    pub(super) fn hue(&self) -> usize {
        chart::hue_of(self.conditions.accelerator)
    }

    /// `Pixel 8a, GPU`.
    pub(super) fn place(&self) -> String {
        format!("{}, {}", self.device_name(), self.accelerator())
    }

    /// `LiteRT-LM 0.16.0`.
    pub(super) fn runtime(&self) -> String {
        self.setup.runtime_label()
    }

    pub(super) fn is_language_model(&self) -> bool {
        let runtimes = [Runtime::LitertLm, Runtime::LitertLmJs].map(Runtime::name);
        runtimes.contains(&&*self.setup.runtime)
            || self.figures.contains_key(&Metric::DecodeTokensPerS)
    }

    /// The terms and the runtime in a line.
    pub(super) fn small_print(&self) -> String {
        [self.terms(), vec![self.runtime()]].concat().join(" · ")
    }

    /// The terms of a result with other `conditions`, for a caller that leaves out those which it varies.
    pub(super) fn terms_under(&self, conditions: &Conditions) -> Vec<String> {
        let setup = self.terms().split_off(self.conditions.phrases().len());
        [conditions.phrases(), setup].concat()
    }

    /// The disclaimers and then `phrases` in a line, for places with no room for tags.
    pub(super) fn with_disclaimers(&self, phrases: &[String]) -> String {
        let words = self.disclaimers();
        let words = words.into_iter().chain(phrases.iter().map(String::as_str));
        Vec::from_iter(words).join(" · ")
    }

    /// The headline figure, unless the output was wrong.
    pub(super) fn speed(&self) -> Option<(Metric, Estimate)> {
        self.headline().filter(|_| self.verdict().works())
    }

    /// A figure for a table or a chart, where an average stands in only for a missing median.
    pub(super) fn column(&self, metric: Metric) -> Option<Estimate> {
        let is_spare =
            metric == Metric::LatencyAvgMs && self.figures.contains_key(&Metric::LatencyP50Ms);
        self.figure(metric).filter(|_| !is_spare)
    }

    /// Whether a reader would look for this figure in a working result of its kind, and not find it.
    pub(super) fn lacks(&self, metric: Metric) -> bool {
        let applies = match metric {
            Metric::LatencyAvgMs => false,
            Metric::LatencyP50Ms => !self.is_language_model(),
            Metric::PrefillTokensPerS | Metric::DecodeTokensPerS | Metric::TtftMs => {
                self.is_language_model()
            }
            _ => true,
        };
        applies && self.verdict().works() && !self.figures.contains_key(&metric)
    }

    /// `67 of 107 nodes`.
    pub(super) fn delegation(&self) -> Option<String> {
        let (taken, all) = self.audit.delegated_ops.zip(self.audit.total_ops)?;
        Some(format!("{taken} of {all} nodes"))
    }

    pub(super) fn failure_in_words(&self) -> Option<String> {
        Some(self.audit.failure_class.as_ref()?.replace(['_', '-'], " "))
    }

    /// The few words that follow the verdict.
    pub(super) fn verdict_detail(&self) -> Option<String> {
        self.failure_in_words().or_else(|| self.delegation())
    }

    /// The record's own words for what went wrong.
    pub(super) fn fault(&self) -> Option<&str> {
        let audit = &self.audit;
        let reply = audit
            .generation
            .as_ref()
            .and_then(|check| check.problem.as_deref());
        let explained = audit
            .advice
            .as_deref()
            .filter(|_| self.verdict() == Verdict::WrongOutput);
        audit.error.as_deref().or(reply).or(explained)
    }

    /// The broken budgets and the expected failure, as sentences.
    pub(super) fn suite_findings(&self) -> Vec<String> {
        let expected = self
            .expected_failure()
            .map(|why| format!("the suite expects this failure: {why}"));
        let sentences = self.broken_budgets().iter().chain(&expected);
        sentences.map(|sentence| capitalized(sentence)).collect()
    }

    /// Why it failed, was not wholly delegated or broke a budget, in short lines for a table.
    pub(super) fn troubles(&self) -> Vec<String> {
        let causes = &self.audit.causes;
        let knows_blockers = causes.iter().any(|cause| cause.must_fix);
        let blockers = causes
            .iter()
            .filter(|cause| cause.must_fix || !knows_blockers);
        let reasons = Vec::from_iter(blockers.map(|cause| &*cause.reason));
        let refusals = (!reasons.is_empty()).then(|| format!("Refused: {}", reasons.join("; ")));
        let fault = self
            .fault()
            .filter(|_| self.verdict().is_failure())
            .map(String::from);
        let why = fault
            .into_iter()
            .chain(refusals)
            .map(|words| shortened(&words, 200));
        why.chain(self.suite_findings()).collect()
    }
}
