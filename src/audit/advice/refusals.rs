//! Advice for a model of which the delegate refused some ops.

use super::{Findings, fix, some_of};
use crate::record::display::counted;
use crate::record::{Cause, CauseKind};

const MAX_NAMED_CAUSES: usize = 4;

/// How many ops were left on the CPU, all that must change, and where to start.
pub fn advice(findings: &Findings) -> Option<String> {
    let (audit, place) = (findings.audit, findings.place());
    let fallback = audit.causes.first()?;
    let left = match audit.delegated_ops.zip(audit.total_ops) {
        Some((delegated, total)) if delegated < total => {
            let verb = if total - delegated == 1 { "is" } else { "are" };
            format!(
                "{} of {total} ops {verb} left on the CPU",
                total - delegated
            )
        }
        _ => "Some ops are left on the CPU".to_owned(),
    };
    let needed = Vec::from_iter(audit.causes.iter().filter(|cause| cause.must_fix));
    let finding = match needed[..] {
        [] if fallback.kind() == CauseKind::Unknown => {
            return Some(format!(
                "{left}. The log is cut off before it says why, so audit the whole log."
            ));
        }
        [] => return Some(format!("{left}, and the log does not say why.")),
        [only] => format!("{left} because of {}.", describe(only)),
        // Only the graph shows which reasons are effects of others.
        _ if audit.placement.is_none() => {
            format!(
                "{left}. The delegate gives {} reasons: {}.",
                needed.len(),
                list(&needed)
            )
        }
        _ => format!(
            "{left}. To move the whole model to the {place}, fix {} of these: {}.{}",
            if needed.len() == 2 {
                "both".into()
            } else {
                format!("all {}", needed.len())
            },
            list(&needed),
            gain_alone(&needed, place),
        ),
    };
    let start = if needed.len() > 1 {
        "start with the first: "
    } else {
        ""
    };
    let remedy = (needed[0].remedy.as_deref())
        .unwrap_or("write those ops in another form, and export again");
    let remedy = fix::or_by_hand(&audit.fix_rules, &format!("{start}{remedy}"));
    Some(format!("{finding} {remedy}"))
}

fn list(causes: &[&Cause]) -> String {
    let mut named = Vec::from_iter(
        causes
            .iter()
            .take(MAX_NAMED_CAUSES)
            .map(|cause| describe(cause)),
    );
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
    let (reason, ops) = (&cause.reason, some_of(&cause.ops));
    let what = match cause.kind() {
        CauseKind::TensorRank => reason.clone(),
        // The delegate's own words are a sentence, and ours a noun.
        _ if reason.starts_with(char::is_uppercase) && cause.kind() != CauseKind::DataType => {
            format!("{ops} (“{reason}”)")
        }
        _ => format!("{reason} ({ops})"),
    };
    match cause.modules.is_empty() {
        true => what,
        false => format!("{what} in {}", some_of(&cause.modules)),
    }
}
