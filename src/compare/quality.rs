//! The findings about the quality of the new side's outputs.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::{Finding, FindingKind};
use crate::audit::quality::share;
use crate::record::Quality;
use crate::result::CellResult;

/// The chance of a finding when both sides are equally accurate.
const SIGNIFICANCE: f64 = 0.05;

pub fn findings(base: Option<&CellResult>, new: &CellResult) -> Vec<Finding> {
    let pair = |result: &CellResult| Some(result.measurement()?.pairing.as_ref()?.pair.clone());
    let is_paired = pair(new).is_some() && base.and_then(pair) == pair(new);
    // A limit belongs to the run that set it, and not to a later comparison of its records.
    let broken = new.broken_budgets().iter().filter(|_| is_paired);
    let mut findings = Vec::from_iter(broken.map(|sentence| Finding {
        kind: FindingKind::BrokenLimit,
        detail: sentence.clone(),
    }));
    let qualities = base
        .and_then(|base| base.audit.quality.as_ref())
        .zip(new.audit.quality.as_ref());
    findings.extend(qualities.and_then(|(base, new)| lost_accuracy(base, new, is_paired)));
    findings
}

/// The two sides of one run are tested sample by sample (McNemar's exact test). Separate runs keep
/// only their totals, so there the two intervals must not overlap.
fn lost_accuracy(base: &Quality, new: &Quality, is_paired: bool) -> Option<Finding> {
    let (before, now) = (base.accuracy?, new.accuracy?);
    let evidence = match new.base.as_ref().filter(|_| is_paired) {
        _ if base.data != new.data => return None,
        Some(paired) => {
            let (lost, gained) = (paired.samples_lost, paired.samples_gained);
            let chance = Binomial::new(0.5, lost + gained).ok()?.cdf(gained);
            (chance < SIGNIFICANCE)
                .then(|| format!("{lost} samples became wrong, and {gained} became right"))?
        }
        None => (new.accuracy_interval?.1 < base.accuracy_interval?.0)
            .then(|| "their 95% intervals do not overlap".to_owned())?,
    };
    Some(Finding {
        kind: FindingKind::LostAccuracy,
        detail: format!(
            "accuracy {} before, {} now: {evidence}",
            share(before),
            share(now)
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::BaseAgreement;

    #[test]
    fn a_loss_must_be_more_than_chance() {
        let is_finding = |samples_lost, samples_gained| {
            let new = Quality {
                accuracy: Some(0.9),
                base: Some(BaseAgreement {
                    samples_lost,
                    samples_gained,
                    ..BaseAgreement::default()
                }),
                ..Quality::default()
            };
            lost_accuracy(&new, &new, true).is_some()
        };
        assert!(is_finding(5, 0) && is_finding(70, 50));
        assert!(!is_finding(0, 0) && !is_finding(4, 0) && !is_finding(60, 50) && !is_finding(0, 9));
    }
}
