//! Checks a measurement against the limits and the expected failures of the suite.

use schemars::JsonSchema;
use serde::Deserialize;

use super::quality::{cosine, share};
use crate::record::{Accelerator, Measurement, Metric, Quality};

/// A failure that is recorded but is no finding. A key that is left out matches every cell.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedFailure {
    pub accelerator: Option<Accelerator>,
    pub device: Option<String>,
    pub failure_class: Option<String>,
    pub reason: String,
}

/// Limits that a cell must keep. `accelerator` and `device` narrow the cells that they apply to.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub accelerator: Option<Accelerator>,
    pub device: Option<String>,
    pub min_decode_tokens_per_s: Option<f64>,
    pub min_prefill_tokens_per_s: Option<f64>,
    pub max_latency_p50_ms: Option<f64>,
    pub max_peak_mem_mb: Option<f64>,
    pub full_delegation: bool,
    /// Of every output, to the reference's.
    pub min_cosine: Option<f64>,
    /// The share of the samples, from 0 to 1, whose top class is the reference's.
    pub min_agreement: Option<f64>,
    /// On the labels of `data`, from 0 to 1.
    pub min_accuracy: Option<f64>,
    /// On `text`.
    pub max_perplexity: Option<f64>,
}

/// The words for a limit, and whether a value keeps it.
type Bound = (&'static str, fn(&f64, &f64) -> bool);
const AT_LEAST: Bound = ("at least", f64::ge);
const AT_MOST: Bound = ("at most", f64::le);

impl Budget {
    pub fn sets_a_limit(&self) -> bool {
        let speeds = self.metric_limits().map(|(_, limit, _)| limit);
        let mut limits = speeds.into_iter().chain(self.quality_limits());
        self.full_delegation || limits.any(|limit| limit.is_some())
    }

    /// `profile` is the device's name in the suite.
    pub fn applies_to(&self, accelerator: Accelerator, profile: &str) -> bool {
        selects((self.accelerator, &self.device), accelerator, profile)
    }

    /// The limits on the cosine, the agreement, the accuracy and the perplexity.
    pub fn quality_limits(&self) -> [Option<f64>; 4] {
        [
            self.min_cosine,
            self.min_agreement,
            self.min_accuracy,
            self.max_perplexity,
        ]
    }

    fn metric_limits(&self) -> [(Metric, Option<f64>, Bound); 4] {
        [
            (
                Metric::DecodeTokensPerS,
                self.min_decode_tokens_per_s,
                AT_LEAST,
            ),
            (
                Metric::PrefillTokensPerS,
                self.min_prefill_tokens_per_s,
                AT_LEAST,
            ),
            (Metric::LatencyP50Ms, self.max_latency_p50_ms, AT_MOST),
            (Metric::PeakMemMb, self.max_peak_mem_mb, AT_MOST),
        ]
    }

    /// A limit that cannot be checked is broken, since silence would look like success.
    fn breaches(&self, measurement: &Measurement) -> Vec<String> {
        let breach = |(metric, limit, (bound, keeps)): (Metric, Option<f64>, Bound)| {
            let limit = limit?;
            let found = match measurement.estimate(metric).map(|estimate| estimate.median) {
                Some(value) if keeps(&value, &limit) => return None,
                Some(value) => metric.show(value),
                None => "not measured".to_owned(),
            };
            let (label, limit) = (metric.label(), metric.show(limit));
            Some(format!("{label} is {found}; the budget is {bound} {limit}"))
        };
        let mut breaches: Vec<_> = self
            .metric_limits()
            .into_iter()
            .filter_map(breach)
            .collect();
        let delegation = match measurement.audit.full_delegation {
            Some(true) => None,
            Some(false) => Some("the budget demands full delegation, but some nodes were left"),
            None => Some("the budget demands full delegation, which the log does not show"),
        };
        breaches.extend(
            delegation
                .filter(|_| self.full_delegation)
                .map(String::from),
        );
        breaches.extend(self.quality_breaches(measurement));
        breaches
    }

    fn quality_breaches(&self, measurement: &Measurement) -> Vec<String> {
        let (unchecked, mut breaches) = (Quality::default(), Vec::new());
        let quality = measurement.audit.quality.as_ref();
        let is_the_reference = measurement.conditions.accelerator == Accelerator::Cpu
            && quality.is_some_and(|quality| quality.reference.is_none());
        let quality = quality.unwrap_or(&unchecked);
        let mut check = |label: &str,
                         value: Option<f64>,
                         limit: Option<f64>,
                         (bound, keeps): Bound,
                         show: fn(f64) -> String| {
            if let Some(limit) =
                limit.filter(|limit| !value.is_some_and(|value| keeps(&value, limit)))
            {
                let found = value.map_or("not measured".to_owned(), show);
                breaches.push(format!(
                    "{label} is {found}; the limit is {bound} {}",
                    show(limit)
                ));
            }
        };
        check(
            "the accuracy",
            quality.accuracy,
            self.min_accuracy,
            AT_LEAST,
            share,
        );
        check(
            "the perplexity",
            quality.perplexity,
            self.max_perplexity,
            AT_MOST,
            |value| format!("{value:.2}"),
        );
        if is_the_reference {
            return breaches;
        }
        let agreements = quality
            .outputs
            .iter()
            .filter_map(|output| output.top1_agreement);
        check(
            "the top-1 agreement",
            agreements.reduce(f64::min),
            self.min_agreement,
            AT_LEAST,
            share,
        );
        if quality.outputs.is_empty() {
            check("the cosine", None, self.min_cosine, AT_LEAST, cosine);
        }
        for output in &quality.outputs {
            let label = format!("the cosine of output {}", output.name);
            check(&label, output.cosine, self.min_cosine, AT_LEAST, cosine);
        }
        breaches
    }
}

fn selects(
    keys: (Option<Accelerator>, &Option<String>),
    accelerator: Accelerator,
    profile: &str,
) -> bool {
    let (only_accelerator, only_device) = keys;
    only_accelerator.is_none_or(|only| only == accelerator)
        && (only_device.as_ref()).is_none_or(|only| only.eq_ignore_ascii_case(profile))
}

/// Fills in the broken budgets and the expected failure. `profile` is the device's name in the suite.
pub fn apply(
    budgets: &[Budget],
    expected_failures: &[ExpectedFailure],
    profile: &str,
    measurement: &mut Measurement,
) {
    let (audit, accelerator) = (&measurement.audit, measurement.conditions.accelerator);
    let has_failed = audit.is_failure();
    let expected = expected_failures.iter().find(|expected| {
        let is_that_class = expected.failure_class.as_ref().is_none_or(|class| {
            (audit.failure_class.as_ref()).is_some_and(|actual| actual.eq_ignore_ascii_case(class))
        });
        selects(
            (expected.accelerator, &expected.device),
            accelerator,
            profile,
        ) && (is_that_class || !has_failed)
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
