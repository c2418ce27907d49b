//! The findings about the quality of the new side's outputs.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::{Finding, FindingKind, SIGNIFICANCE};
use crate::audit::quality::share;
use crate::record::Quality;
use crate::result::CellResult;

pub fn findings(base: &CellResult, new: &CellResult) -> Vec<Finding> {
    let is_paired = base.is_paired_with(new);
    let mut findings = Vec::new();
    // A limit belongs to the run that set it, and not to a later comparison of its records.
    if is_paired {
        findings.extend(new.broken_budgets().iter().map(|sentence| Finding {
            kind: FindingKind::BrokenLimit,
            detail: sentence.clone(),
        }));
    }
    let qualities = base.audit.quality.as_ref().zip(new.audit.quality.as_ref());
    findings.extend(qualities.and_then(|(base, new)| lost_accuracy(base, new, is_paired)));
    findings
}

/// The two sides of one run are tested sample by sample (McNemar's exact test). Separate runs keep
/// only their totals, so there the two intervals must not overlap.
fn lost_accuracy(base: &Quality, new: &Quality, is_paired: bool) -> Option<Finding> {
    let before = base.accuracy?;
    let now = new.accuracy?;
    if base.data != new.data {
        return None;
    }
    let evidence = match &new.base {
        Some(paired) if is_paired => {
            let lost = paired.samples_lost;
            let gained = paired.samples_gained;
            let chance = Binomial::new(0.5, lost.checked_add(gained)?)
                .ok()?
                .cdf(gained);
            (chance < SIGNIFICANCE)
                .then(|| format!("{lost} samples became wrong, and {gained} became right"))?
        }
        _ => (new.accuracy_interval?.1 < base.accuracy_interval?.0)
            .then(|| "their 95% intervals do not overlap".to_owned())?,
    };
    let before = share(before);
    let now = share(now);
    Some(Finding {
        kind: FindingKind::LostAccuracy,
        detail: format!("accuracy {before} before, {now} now: {evidence}"),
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
