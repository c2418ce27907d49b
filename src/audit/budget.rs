//! Checks a measurement against the limits and the expected failures of the suite.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::quality::{cosine, share};
use crate::record::display::number;
use crate::record::{Accelerator, Measurement, Metric};
use Limit::{AtLeast, AtMost};

/// A failure that is recorded but is no finding. A key that is left out matches every cell.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedFailure {
    pub accelerator: Option<Accelerator>,
    pub device: Option<String>,
    pub failure_class: Option<String>,
    pub reason: String,
}

/// Limits that a cell must keep. `accelerator` and `device` narrow the cells that they apply to.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub accelerator: Option<Accelerator>,
    pub device: Option<String>,
    pub min_decode_tokens_per_s: Option<f64>,
    pub min_prefill_tokens_per_s: Option<f64>,
    /// A language model's time to the first token.
    pub max_ttft_ms: Option<f64>,
    pub max_latency_p50_ms: Option<f64>,
    pub max_peak_mem_mb: Option<f64>,
    pub full_delegation: bool,
    /// Of every output, to the reference's.
    pub min_cosine: Option<f64>,
    /// The signal-to-noise ratio of every output to the reference's, in decibels.
    pub min_sqnr: Option<f64>,
    /// The share of the samples, from 0 to 1, whose top class is the reference's. For a language
    /// model, the share of the tokens at which its top token is the reference's.
    pub min_agreement: Option<f64>,
    /// On the labels of `data`, from 0 to 1.
    pub min_accuracy: Option<f64>,
    /// On `text`.
    pub max_perplexity: Option<f64>,
    /// A language model's KL divergence from the reference, in nats.
    pub max_kl: Option<f64>,
}

/// A figure of quality that a budget can limit.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum QualityFigure {
    Cosine,
    #[strum(to_string = "SQNR")]
    Sqnr,
    Agreement,
    Accuracy,
    Perplexity,
    #[strum(to_string = "KL divergence")]
    KlDivergence,
}

#[derive(Clone, Copy)]
enum Limit {
    AtLeast(f64),
    AtMost(f64),
}

impl Limit {
    /// The value and the limit in words, unless the value keeps it. A value that was not measured
    /// breaks the limit, since silence would look like success.
    fn breach(self, value: Option<f64>, show: impl Fn(f64) -> String) -> Option<(String, String)> {
        let limit = match (self, value) {
            (AtLeast(limit), Some(value)) if value >= limit => return None,
            (AtMost(limit), Some(value)) if value <= limit => return None,
            (AtLeast(limit), _) => format!("at least {}", show(limit)),
            (AtMost(limit), _) => format!("at most {}", show(limit)),
        };
        Some((value.map_or("not measured".into(), show), limit))
    }
}

impl Budget {
    pub fn sets_a_limit(&self) -> bool {
        self.full_delegation || self.limits_speed_or_memory() || !self.quality_limits().is_empty()
    }

    pub fn limits_speed_or_memory(&self) -> bool {
        self.metric_limits()
            .iter()
            .any(|(_, limit)| limit.is_some())
    }

    /// `profile` is the device's name in the suite.
    pub fn applies_to(&self, accelerator: Accelerator, profile: &str) -> bool {
        self.accelerator.is_none_or(|only| only == accelerator) && allows(&self.device, profile)
    }

    /// The limits on quality that are set.
    pub fn quality_limits(&self) -> Vec<(QualityFigure, f64)> {
        let limits = [
            (QualityFigure::Cosine, self.min_cosine),
            (QualityFigure::Sqnr, self.min_sqnr),
            (QualityFigure::Agreement, self.min_agreement),
            (QualityFigure::Accuracy, self.min_accuracy),
            (QualityFigure::Perplexity, self.max_perplexity),
            (QualityFigure::KlDivergence, self.max_kl),
        ];
        let set = limits
            .into_iter()
            .filter_map(|(figure, limit)| Some((figure, limit?)));
        set.collect()
    }

    /// Whether it says how far a language model's predictions may be from the reference's.
    pub fn limits_predictions(&self) -> bool {
        self.max_kl.is_some() || self.min_agreement.is_some()
    }

    fn metric_limits(&self) -> [(Metric, Option<Limit>); 5] {
        let decode = self.min_decode_tokens_per_s;
        let prefill = self.min_prefill_tokens_per_s;
        [
            (Metric::DecodeTokensPerS, decode.map(AtLeast)),
            (Metric::PrefillTokensPerS, prefill.map(AtLeast)),
            (Metric::TtftMs, self.max_ttft_ms.map(AtMost)),
            (Metric::LatencyP50Ms, self.max_latency_p50_ms.map(AtMost)),
            (Metric::PeakMemMb, self.max_peak_mem_mb.map(AtMost)),
        ]
    }

    fn breaches(&self, measurement: &Measurement) -> Vec<String> {
        let breach = |(metric, limit): (Metric, Option<Limit>)| {
            let median = measurement.estimate(metric).map(|estimate| estimate.median);
            let (found, limit) = limit?.breach(median, |value| metric.show(value))?;
            let label = metric.label();
            Some(format!("{label} is {found}; the budget is {limit}"))
        };
        let mut breaches = Vec::from_iter(self.metric_limits().into_iter().filter_map(breach));
        if self.full_delegation && measurement.audit.full_delegation != Some(true) {
            let why = match measurement.audit.full_delegation {
                Some(_) => "but some nodes were left",
                None => "which the log does not show",
            };
            breaches.push(format!("the budget demands full delegation, {why}"));
        }
        breaches.extend(self.quality_breaches(measurement));
        breaches
    }

    fn quality_breaches(&self, measurement: &Measurement) -> Vec<String> {
        let mut breaches = Vec::new();
        let mut check = |label: &str, value, limit: Option<Limit>, show: fn(f64) -> String| {
            if let Some((found, limit)) = limit.and_then(|limit| limit.breach(value, show)) {
                breaches.push(format!("the {label} is {found}; the limit is {limit}"));
            }
        };
        let quality = measurement.audit.quality.as_ref();
        let accuracy = quality.and_then(|quality| quality.accuracy);
        check("accuracy", accuracy, self.min_accuracy.map(AtLeast), share);
        let perplexity = quality.and_then(|quality| quality.perplexity);
        let limit = self.max_perplexity.map(AtMost);
        check("perplexity", perplexity, limit, |it| format!("{it:.2}"));

        let is_the_reference = measurement.conditions.accelerator == Accelerator::Cpu
            && quality.is_some_and(|quality| quality.reference.is_none());
        if is_the_reference {
            return breaches;
        }
        let outputs = quality.map_or(&[][..], |quality| &quality.outputs);
        let agreements = outputs.iter().filter_map(|output| output.top1_agreement);
        let limit = self.min_agreement.map(AtLeast);
        if measurement.conditions.decode_tokens.is_some() {
            let agreement = quality.and_then(|quality| quality.top_token_agreement);
            check("top-token agreement", agreement, limit, share);
        } else {
            check("top-1 agreement", agreements.reduce(f64::min), limit, share);
        }
        let divergence = quality.and_then(|quality| quality.kl_divergence);
        check("KL divergence", divergence, self.max_kl.map(AtMost), number);
        let limit = self.min_cosine.map(AtLeast);
        let min_sqnr = self.min_sqnr.map(AtLeast);
        let decibels = |ratio| format!("{ratio:.1} dB");
        if outputs.is_empty() {
            check("SQNR", None, min_sqnr, decibels);
            check("cosine", None, limit, cosine);
        }
        for output in outputs {
            let label = format!("cosine of output {}", output.name);
            check(&label, output.cosine, limit, cosine);
            // Identical outputs have no noise, and so no ratio.
            let identical = (output.max_abs_diff == Some(0.0)).then_some(f64::INFINITY);
            let label = format!("SQNR of output {}", output.name);
            check(&label, output.sqnr_db.or(identical), min_sqnr, decibels);
        }
        breaches
    }
}

/// A key of the suite that is left out allows every value.
fn allows(key: &Option<String>, value: &str) -> bool {
    (key.as_ref()).is_none_or(|only| only.eq_ignore_ascii_case(value))
}

/// Fills in the broken budgets and the expected failure. `profile` is the device's name in the suite.
pub fn apply(
    budgets: &[Budget],
    expected_failures: &[ExpectedFailure],
    profile: &str,
    measurement: &mut Measurement,
) {
    let audit = &measurement.audit;
    let accelerator = measurement.conditions.accelerator;
    let has_failed = audit.is_failure();
    let expected = expected_failures.iter().find(|expected| {
        let is_that_class = match &audit.failure_class {
            Some(class) => allows(&expected.failure_class, class),
            None => expected.failure_class.is_none(),
        };
        expected.accelerator.is_none_or(|only| only == accelerator)
            && allows(&expected.device, profile)
            && (is_that_class || !has_failed)
    });
    let applies = |budget: &&Budget| audit.runs && budget.applies_to(accelerator, profile);
    measurement.broken_budgets = (budgets.iter().filter(applies))
        .flat_map(|budget| budget.breaches(measurement))
        .collect();
    match expected.map(|expected| &expected.reason) {
        Some(reason) if has_failed => measurement.expected_failure = Some(reason.clone()),
        Some(reason) => (measurement.audit.caveats).push(format!(
            "the suite expects a failure ({reason}), but there was none"
        )),
        None => {}
    }
}
