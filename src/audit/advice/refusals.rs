//! Advice for a model of which the delegate refused some ops.

use super::audited_run::{AuditedRun, some_of};
use super::fix;
use crate::record::display::counted;
use crate::record::{Cause, CauseKind};

const MAX_NAMED_CAUSES: usize = 4;

/// How many ops were left on the CPU, all that must change, and where to start.
pub fn advice(run: &AuditedRun) -> Option<String> {
    let audit = run.audit;
    let place = run.place();
    let first = audit.causes.first()?;
    let left = match audit.delegated_ops.zip(audit.total_ops) {
        Some((delegated, total)) if delegated < total => match total - delegated {
            1 => format!("1 of {total} ops is left on the CPU"),
            left => format!("{left} of {total} ops are left on the CPU"),
        },
        _ => "Some ops are left on the CPU".to_owned(),
    };
    let needed = Vec::from_iter(audit.causes.iter().filter(|cause| cause.must_fix));
    let count = needed.len();
    let causes = list(&needed);
    let finding = match count {
        0 if first.kind() == CauseKind::Unknown => {
            return Some(left + ". The log is cut off before it says why, so audit the whole log.");
        }
        0 => return Some(left + ", and the log does not say why."),
        1 => format!("{left} because of {causes}."),
        // Only the graph shows which reasons are effects of others.
        2.. if audit.placement.is_none() => {
            format!("{left}. The delegate gives {count} reasons: {causes}.")
        }
        2.. => {
            let all = match count {
                2 => "both".into(),
                _ => format!("all {count}"),
            };
            format!("{left}. To move the whole model to the {place}, fix {all} of these: {causes}.")
                + &gain_alone(&needed, place)
        }
    };
    let remedy = (needed[0].remedy.as_deref())
        .unwrap_or("write those ops in another form, and export again");
    let remedy = match count {
        1 => fix::or_by_hand(&audit.fix_rules, remedy),
        _ => fix::or_by_hand(&audit.fix_rules, &format!("start with the first: {remedy}")),
    };
    Some(format!("{finding} {remedy}"))
}

fn list(causes: &[&Cause]) -> String {
    let mut named = Vec::from_iter(causes.iter().copied().take(MAX_NAMED_CAUSES).map(describe));
    if causes.len() > named.len() {
        named.push(format!("and {} more", causes.len() - named.len()));
    }
    named.join("; ")
}

/// The causes are ranked, so no other gains more than the first.
fn gain_alone(causes: &[&Cause], place: &str) -> String {
    match causes[0].nodes_won_back {
        Some(0) if causes.iter().all(|cause| cause.nodes_won_back.is_some()) => {
            format!(" They block only together, so fixing one alone moves no op to the {place}.")
        }
        Some(nodes @ 1..) => {
            let ops = counted(nodes as usize, "more op");
            format!(" Fixing the first alone moves {ops} to the {place}.")
        }
        _ => String::new(),
    }
}

fn describe(cause: &Cause) -> String {
    let reason = &cause.reason;
    let ops = some_of(&cause.ops);
    let is_delegates_sentence =
        cause.kind() != CauseKind::DataType && reason.starts_with(char::is_uppercase);
    let what = if cause.kind() == CauseKind::TensorRank {
        reason.clone()
    } else if is_delegates_sentence {
        format!("{ops} (“{reason}”)")
    } else {
        format!("{reason} ({ops})")
    };
    if cause.modules.is_empty() {
        what
    } else {
        format!("{what} in {}", some_of(&cause.modules))
    }
}
