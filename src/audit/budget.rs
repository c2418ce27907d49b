//! A measurement against what the suite expects of it.

use crate::plan::suite::{Budget, ModelEntry};
use crate::record::{Accelerator, Measurement, Metric};

/// Its words, and whether a value keeps a limit.
type Side = (&'static str, fn(&f64, &f64) -> bool);
const AT_LEAST: Side = ("at least", f64::ge);
const AT_MOST: Side = ("at most", f64::le);

/// Fills in the expected failure and the broken budgets. `profile` is the device's name in the suite.
pub fn hold_to(entry: &ModelEntry, profile: &str, measurement: &mut Measurement) {
    let binds = |accelerator: Option<Accelerator>, device: &Option<String>| {
        accelerator.is_none_or(|accelerator| accelerator == measurement.conditions.accelerator)
            && device
                .as_ref()
                .is_none_or(|device| device.eq_ignore_ascii_case(profile))
    };
    let audit = &measurement.audit;
    let expected = entry.expected_failures.iter().find(|expected| {
        let is_that_class = expected.failure_class.as_ref().is_none_or(|class| {
            audit
                .failure_class
                .as_ref()
                .is_some_and(|actual| actual.eq_ignore_ascii_case(class))
        });
        binds(expected.accelerator, &expected.device) && (is_that_class || !audit.is_failure())
    });
    let budgets = entry
        .budgets
        .iter()
        .filter(|budget| audit.runs && binds(budget.accelerator, &budget.device));
    let broken = budgets
        .flat_map(|budget| breaches(budget, measurement))
        .collect();
    measurement.broken_budgets = broken;
    match expected {
        Some(expected) if audit.is_failure() => {
            measurement.expected_failure = Some(expected.reason.clone())
        }
        Some(expected) => {
            let caveat = format!(
                "the suite expects a failure ({}), but there was none",
                expected.reason
            );
            measurement.audit.caveats.push(caveat);
        }
        None => {}
    }
}

/// A budget that cannot be checked is broken: silence would pass for success.
fn breaches(budget: &Budget, measurement: &Measurement) -> Vec<String> {
    let limits = [
        (
            Metric::DecodeTokensPerS,
            budget.min_decode_tokens_per_s,
            AT_LEAST,
        ),
        (
            Metric::PrefillTokensPerS,
            budget.min_prefill_tokens_per_s,
            AT_LEAST,
        ),
        (Metric::LatencyP50Ms, budget.max_latency_p50_ms, AT_MOST),
        (Metric::PeakMemMb, budget.max_peak_mem_mb, AT_MOST),
    ];
    let breach = |(metric, limit, (side, keeps)): (Metric, Option<f64>, Side)| {
        let limit = limit?;
        let found = match measurement.estimate(metric).map(|estimate| estimate.median) {
            Some(value) if keeps(&value, &limit) => return None,
            Some(value) => metric.show(value),
            None => "not measured".to_owned(),
        };
        Some(format!(
            "{} is {found}; the budget is {side} {}",
            metric.label(),
            metric.show(limit)
        ))
    };
    let mut breaches: Vec<_> = limits.into_iter().filter_map(breach).collect();
    match measurement.audit.full_delegation {
        Some(false) if budget.full_delegation => {
            breaches.push("the budget demands full delegation, but some nodes were left".to_owned())
        }
        None if budget.full_delegation => breaches
            .push("the budget demands full delegation, which the log does not show".to_owned()),
        _ => {}
    }
    breaches
}
