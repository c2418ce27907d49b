//! The findings that need no statistics.

use std::collections::BTreeSet;

use super::{
    CellComparison, Change, ComparedResult, Finding, FindingKind, Improvement, Pair, quality,
};
use crate::record::{Audit, OutputCheck, Verdict};
use crate::result::{CellResult, differences};

/// A cell's comparison, without its speeds.
pub fn cell(pair: Pair) -> CellComparison {
    let (base, new, verdict) = match pair {
        Pair::Both(base, new) => (Some(base), Some(new), Change::Inconclusive),
        Pair::OnlyBase(base) => (Some(base), None, Change::Vanished),
        Pair::OnlyNew(new) => (None, Some(new), Change::Added),
    };
    let shown = pair.shown();
    let both = base.zip(new);
    let disclaimers = base.iter().chain(&new).flat_map(|side| side.disclaimers());
    let mut conditions = shown.conditions.phrases();
    conditions.extend(shown.setup.other_runtime());
    let mut cell = CellComparison {
        model_id: shown.model.id.clone(),
        device: shown.device.slug.clone(),
        accelerator: shown.conditions.accelerator,
        backend: shown.backend.clone(),
        conditions,
        disclaimers: BTreeSet::from_iter(disclaimers).into_iter().collect(),
        base: base.map(ComparedResult::from),
        new: new.map(ComparedResult::from),
        verdict,
        findings: Vec::new(),
        improvement: None,
        doubt: None,
        differences: both.map_or(Vec::new(), |(base, new)| differences(base, new)),
        figures: Vec::new(),
        notes: Vec::new(),
        is_same_result: both.is_some_and(|(base, new)| base == new),
    };
    if !cell.differences.is_empty() {
        cell.verdict = Change::Refused;
    } else if let Some(new) = new {
        let lost_nodes = base.and_then(|base| lost_delegation(&base.audit, &new.audit));
        let of_quality = base.map_or(Vec::new(), |base| quality::findings(base, new));
        cell.findings.extend(failure(base, new));
        cell.findings.extend(of_quality);
        cell.findings.extend(lost_nodes);
        cell.improvement = base.and_then(|base| improvement(base.verdict(), new.verdict()));
        cell.doubt = doubt(base, new);
        cell.notes.extend(base.and_then(|it| lost_check(it, new)));
    } else {
        let detail = format!("measured on {}, and absent from the new side", shown.date);
        let kind = FindingKind::Vanished;
        cell.findings.push(Finding { kind, detail });
    }
    cell
}

fn improvement(before: Verdict, now: Verdict) -> Option<Improvement> {
    match (before, now) {
        (Verdict::Partial, Verdict::Full) => Some(Improvement::FullyDelegatedNow),
        _ => (before.is_failure() && now.works()).then_some(Improvement::RunsNow),
    }
}

fn doubt(base: Option<&CellResult>, new: &CellResult) -> Option<String> {
    if !new.is_unsettled() {
        return None;
    }
    let mut words = match base.map(|base| base.audit.output_check()) {
        None => "the output is unsettled".to_owned(),
        Some(OutputCheck::Unsettled) => "the output is unsettled on both sides".to_owned(),
        Some(before) => format!(
            "the output was {} before, and is unsettled now",
            before.name()
        ),
    };
    if let Some(reason) = &new.audit.output_check_reason {
        words += &format!(": {reason}");
    }
    Some(words)
}

fn lost_check(base: &CellResult, new: &CellResult) -> Option<String> {
    let is_lost = base.output_check() == Some(OutputCheck::Right)
        && new.output_check() == Some(OutputCheck::Unchecked);
    is_lost.then(|| "the output was right before, and was not checked now".to_owned())
}

fn failure(base: Option<&CellResult>, new: &CellResult) -> Option<Finding> {
    let now = new.verdict();
    let is_new = match base {
        Some(base) => now > base.verdict(),
        None => new.expected_failure().is_none(),
    };
    if !now.is_failure() || !is_new {
        return None;
    }
    // An older record of a language model has its replies, and no answer of the check.
    let was_checked = base.is_some_and(|base| {
        base.audit.output_check() != OutputCheck::Unchecked || base.audit.generation.is_some()
    });
    let kind = match now {
        Verdict::WrongOutput if was_checked => FindingKind::LostParity,
        Verdict::FellBack if base.is_some() => FindingKind::LostDelegation,
        _ => FindingKind::NewFailure,
    };
    let audit = &new.audit;
    let problem = audit.generation.iter().find_map(|it| it.problem.as_deref());
    let reason = match now {
        Verdict::WrongOutput => audit.output_check_reason.as_deref(),
        _ => None,
    };
    let cause = reason.or(audit.error.as_deref()).or(problem);
    let words = [Some(now.label()), audit.failure_class.as_deref(), cause];
    let detail = Vec::from_iter(words.into_iter().flatten()).join(": ");
    Some(Finding { kind, detail })
}

fn lost_delegation(base: &Audit, new: &Audit) -> Option<Finding> {
    let counts =
        |audit: &Audit| Some((u64::from(audit.delegated_ops?), u64::from(audit.total_ops?)));
    // A changed graph may hold more nodes or fewer, so both the share and the number left off must worsen.
    let both = counts(base).zip(counts(new));
    let shrank = both.is_some_and(|((had, of), (has, total))| {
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
