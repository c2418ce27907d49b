//! How the pages name and describe results.

use std::collections::BTreeSet;

use super::address;
use super::hue::hue_of;
use crate::record::display::capitalized;
use crate::record::{Estimate, Metric};
use crate::result::CellResult;

/// A table names at most this many reasons for refusing nodes.
const MAX_REASONS: usize = 4;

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
        hue_of(self.conditions.accelerator)
    }

    /// `Pixel 8a, GPU`.
    pub(super) fn place(&self) -> String {
        format!("{}, {}", self.device_name(), self.accelerator())
    }

    /// `LiteRT-LM 0.16.0`.
    pub(super) fn runtime(&self) -> String {
        self.setup.runtime_label()
    }

    /// The terms and the runtime in a line.
    pub(super) fn small_print(&self) -> String {
        let mut terms = self.terms();
        terms.push(self.runtime());
        terms.join(" · ")
    }

    /// The disclaimers and then `phrases` in a line, for places with no room for tags.
    pub(super) fn with_disclaimers(&self, phrases: &[String]) -> String {
        let mut words: Vec<&str> = self.disclaimers();
        words.extend(phrases.iter().map(String::as_str));
        words.join(" · ")
    }

    /// The headline figure, unless the output was wrong.
    pub(super) fn speed(&self) -> Option<(Metric, Estimate)> {
        if !self.verdict().works() {
            return None;
        }
        self.headline()
    }

    /// A figure for a table or a chart, where an average stands in only for a missing median.
    pub(super) fn column(&self, metric: Metric) -> Option<Estimate> {
        if metric == Metric::LatencyAvgMs && self.figures.contains_key(&Metric::LatencyP50Ms) {
            return None;
        }
        self.figure(metric)
    }

    /// Whether a reader would look for this figure in a working result of its kind, and not find it.
    pub(super) fn lacks(&self, metric: Metric) -> bool {
        if self.device.is_npu_emulator() {
            return false;
        }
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

    /// `output right` or `output unchecked`, where the badge does not give the answer.
    pub(super) fn output_remark(&self) -> Option<String> {
        let answer = self.output_check()?;
        (!self.badge().states_output_check()).then(|| format!("output {}", answer.name()))
    }

    /// What went wrong, in our own whole sentences.
    pub(super) fn explanation(&self) -> Option<String> {
        let audit = &self.audit;
        if !audit.is_failure() {
            return None;
        }
        let reason = self.reason_beside_advice().into_iter();
        let sentences = Vec::from_iter(reason.chain(audit.advice.as_deref()));
        if !sentences.is_empty() {
            return Some(sentences.join(" "));
        }
        let problem = audit.generation.as_ref()?.problem.as_ref()?;
        Some(capitalized(problem))
    }

    /// The log's line behind a failure, short enough for a table.
    pub(super) fn error_line(&self) -> Option<String> {
        if !self.audit.is_failure() {
            return None;
        }
        Some(shortened(self.audit.error.as_ref()?, 200))
    }

    /// Why the output is unsettled.
    pub(super) fn doubt(&self) -> Option<String> {
        if !self.is_unsettled() {
            return None;
        }
        self.output_check_in_words()
    }

    /// Its caveats. The pages word the agreement with a base themselves, and say what it is against.
    pub(super) fn caveats(&self) -> Vec<&str> {
        // A record has that agreement among its caveats too, in 0.2 even where the base was wrong.
        const STORED_AGREEMENT: &str = "the outputs DIFFER from ";
        let caveats = self.audit.caveats.iter().map(String::as_str);
        Vec::from_iter(caveats.filter(|it| !it.starts_with(STORED_AGREEMENT)))
    }

    /// The broken budgets and the expected failure, as sentences.
    pub(super) fn suite_findings(&self) -> Vec<String> {
        let mut sentences = Vec::from_iter(self.broken_budgets().iter().map(|it| capitalized(it)));
        if let Some(why) = self.expected_failure() {
            sentences.push(format!("The suite expects this failure: {why}"));
        }
        sentences
    }

    /// Why it failed, is in doubt, was not wholly delegated or broke a budget. No sentence is cut.
    pub(super) fn troubles(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.explanation().or_else(|| self.doubt()));
        let mut causes = Vec::from_iter(&self.audit.causes);
        if causes.iter().any(|cause| cause.must_fix) {
            causes.retain(|cause| cause.must_fix);
        }
        if !causes.is_empty() {
            let reasons = Vec::from_iter(causes.iter().map(|cause| &*cause.reason));
            let mut line = format!(
                "Refused: {}",
                reasons[..reasons.len().min(MAX_REASONS)].join("; ")
            );
            if reasons.len() > MAX_REASONS {
                line += &format!("; and {} more", reasons.len() - MAX_REASONS);
            }
            lines.push(line);
        }
        lines.extend(self.suite_findings());
        lines
    }
}

/// A name or a log's line in at most `room` characters. It is cut in the middle, since such texts tend
/// to differ at their ends. Our own sentences are never cut.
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
