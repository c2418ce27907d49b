//! The findings that need no statistics.

use super::likeness::differences;
use super::{Cell, Finding, FindingKind, Outcome, Pair, Side};
use crate::record::{Audit, Measurement, Verdict};

/// A cell with all but its speeds.
pub fn cell(pair: Pair) -> Cell {
    let (base, new, shown, verdict) = match pair {
        Pair::Both(base, new) => (Some(base), Some(new), new, Outcome::Inconclusive),
        Pair::OnlyBase(base) => (Some(base), None, base, Outcome::Vanished),
        Pair::OnlyNew(new) => (None, Some(new), new, Outcome::Added),
    };
    let mut disclaimers: Vec<_> = base
        .iter()
        .chain(&new)
        .flat_map(|side| side.disclaimers())
        .collect();
    disclaimers.sort_unstable();
    disclaimers.dedup();
    let mut cell = Cell {
        model_id: shown.model.id.clone(),
        device: shown.device.slug.clone(),
        accelerator: shown.conditions.accelerator,
        conditions: shown.conditions.phrases(),
        disclaimers,
        base: base.map(Side::from),
        new: new.map(Side::from),
        verdict,
        findings: Vec::new(),
        differences: base
            .zip(new)
            .map_or(Vec::new(), |(base, new)| differences(base, new)),
        figures: Vec::new(),
        notes: Vec::new(),
    };
    match pair {
        _ if !cell.differences.is_empty() => cell.verdict = Outcome::Refused,
        Pair::Both(base, new) => {
            cell.findings.extend(failure(Some(base), new));
            cell.findings
                .extend(lost_delegation(&base.audit, &new.audit));
        }
        Pair::OnlyNew(new) => cell.findings.extend(failure(None, new)),
        Pair::OnlyBase(base) => cell.findings.push(Finding {
            kind: FindingKind::Vanished,
            detail: format!("measured on {}, and absent from the new side", base.date),
        }),
    }
    cell
}

fn failure(base: Option<&Measurement>, new: &Measurement) -> Option<Finding> {
    let (before, after) = (base.map(Measurement::verdict), new.verdict());
    if !after.is_failure() || before.is_some_and(|before| after <= before) {
        return None;
    }
    if base.is_none() && new.expected_failure.is_some() {
        return None;
    }
    let was_checked =
        base.is_some_and(|base| base.audit.parity.is_some() || base.audit.generation.is_some());
    let kind = match after {
        Verdict::WrongOutput if was_checked => FindingKind::LostParity,
        Verdict::FellBack if base.is_some() => FindingKind::LostDelegation,
        _ => FindingKind::NewFailure,
    };
    let audit = &new.audit;
    let problem = audit
        .generation
        .as_ref()
        .and_then(|check| check.problem.as_deref());
    let words = [
        Some(after.label()),
        audit.failure_class.as_deref(),
        audit.error.as_deref().or(problem),
    ];
    let detail = Vec::from_iter(words.into_iter().flatten()).join(": ");
    Some(Finding { kind, detail })
}

fn lost_delegation(base: &Audit, new: &Audit) -> Option<Finding> {
    let counts =
        |audit: &Audit| Some((u64::from(audit.delegated_ops?), u64::from(audit.total_ops?)));
    // A changed graph may hold more nodes or fewer, so both the share and the number left off must worsen.
    let shrank = counts(base)
        .zip(counts(new))
        .is_some_and(|((had, of), (has, total))| {
            has * of < had * total && total.saturating_sub(has) > of.saturating_sub(had)
        });
    let split = base.full_delegation == Some(true) && new.full_delegation == Some(false);
    let words = |audit: &Audit| match (counts(audit), audit.full_delegation) {
        (Some((taken, total)), full) if taken < total || full != Some(false) => {
            format!("{taken} of {total} nodes")
        }
        (_, Some(true)) => "all nodes".to_owned(),
        _ => "only some nodes".to_owned(),
    };
    (base.runs && new.runs && (split || shrank)).then(|| Finding {
        kind: FindingKind::LostDelegation,
        detail: format!("{} before, {} now", words(base), words(new)),
    })
}
