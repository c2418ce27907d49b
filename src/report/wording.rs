//! How the pages name and describe results.

use std::collections::BTreeSet;

use super::{address, chart};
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
        (self.device.soc.as_deref()).filter(|&soc| soc != self.device_name())
    }

    /// The GPU's name, unless it is a driver that computes on the CPU.
    pub(super) fn hardware_gpu(&self) -> Option<&str> {
        let gpu = self.audit.gpu_adapter.as_ref()?;
        (!gpu.software).then_some(&gpu.name)
    }

    /// `GPU`, or `GPU (NVIDIA H200)`, since a computer's name says nothing of its GPU.
    pub(super) fn accelerator(&self) -> String {
        let kind = self.conditions.accelerator.name().to_uppercase();
        match self.hardware_gpu() {
            Some(gpu) => format!("{kind} ({gpu})"),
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
        let mut terms = self.terms();
        terms.push(self.runtime());
        terms.join(" · ")
    }

    /// The terms of a result with other `conditions`, for a caller that leaves out those which it varies.
    pub(super) fn terms_under(&self, conditions: &Conditions) -> Vec<String> {
        let setup = self.terms().split_off(self.conditions.phrases().len());
        [conditions.phrases(), setup].concat()
    }

    /// The disclaimers and then `phrases` in a line, for places with no room for tags.
    pub(super) fn with_disclaimers(&self, phrases: &[String]) -> String {
        let mut words: Vec<&str> = self.disclaimers();
        words.extend(phrases.iter().map(String::as_str));
        words.join(" · ")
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
        let bad_reply = audit.generation.iter().flat_map(|check| &check.problem);
        let is_wrong = self.verdict() == Verdict::WrongOutput;
        let advice = audit.advice.iter().filter(|_| is_wrong);
        Some(audit.error.iter().chain(bad_reply).chain(advice).next()?)
    }

    /// The broken budgets and the expected failure, as sentences.
    pub(super) fn suite_findings(&self) -> Vec<String> {
        let mut sentences = Vec::from_iter(self.broken_budgets().iter().map(|it| capitalized(it)));
        if let Some(why) = self.expected_failure() {
            sentences.push(format!("The suite expects this failure: {why}"));
        }
        sentences
    }

    /// Why it failed, was not wholly delegated or broke a budget, in short lines for a table.
    pub(super) fn troubles(&self) -> Vec<String> {
        let fault = self.fault().filter(|_| self.verdict().is_failure());
        let mut lines = Vec::from_iter(fault.map(|fault| shortened(fault, 200)));
        let mut causes = Vec::from_iter(&self.audit.causes);
        if causes.iter().any(|cause| cause.must_fix) {
            causes.retain(|cause| cause.must_fix);
        }
        if !causes.is_empty() {
            let reasons = Vec::from_iter(causes.iter().map(|cause| &*cause.reason));
            lines.push(shortened(&format!("Refused: {}", reasons.join("; ")), 200));
        }
        lines.extend(self.suite_findings());
        lines
    }
}

/// At most `room` characters, cut in the middle, since names and errors tend to differ at their ends.
pub(super) fn shortened(text: &str, room: usize) -> String {
    let length = text.chars().count();
    if length <= room {
        return text.to_owned();
    }
    let kept = room.saturating_sub(1);
    let head = text.chars().take(kept - kept / 3);
    let tail = text.chars().skip(length - kept / 3);
    head.chain(['…']).chain(tail).collect()
}

/// `A, B, C and 4 more`. A name that comes twice counts once.
pub(super) fn abridged(names: impl IntoIterator<Item = impl AsRef<str>>, max: usize) -> String {
    let names = Vec::from_iter(names);
    let mut seen = BTreeSet::new();
    let mut distinct = names
        .iter()
        .map(AsRef::as_ref)
        .filter(|&it| seen.insert(it));
    let shown = Vec::from_iter(distinct.by_ref().take(max)).join(", ");
    match distinct.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
