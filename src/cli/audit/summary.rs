//! An audit in words, within one screen.

use crate::audit::{some_of, title};
use crate::cli::text::{printable, truncated};
use crate::record::display::{SOFTWARE_GPU, bytes, counted, number, percent};
use crate::record::{
    Accelerator, Audit, Cause, Generation, GraphPlacement, LeftOff, Metric, OutputCheck, Parity,
    ProfileRow, Shown, Verdict,
};

const MAX_CAUSES: usize = 6;
/// For subgraphs, disagreements, abnormal outputs and answers.
const MAX_LISTED: usize = 3;
const MAX_PROFILE_ROWS: usize = 4;
const MAX_QUOTED_CHARS: usize = 200;

/// A heading of `names` and the verdict, then indented rows, and the advice last.
/// `figure` gives a metric's value in words.
pub fn of(
    names: &[String],
    audit: &Audit,
    accelerator: Accelerator,
    figure: impl Fn(Metric) -> Option<String>,
) -> String {
    let verdict = match (audit.verdict(), &audit.failure_class) {
        (Verdict::NoResult, _) => "the log shows neither a result nor a failure".into(),
        (verdict, Some(class)) => format!("{verdict} ({class})"),
        (_, None) => audit.label(accelerator).to_owned(),
    };
    let mut lines = vec![match names {
        [] => verdict,
        _ => format!("{}: {verdict}", names.join(", ")),
    }];
    let labelled = |metric: Metric| Some(format!("{} {}", metric.label(), figure(metric)?));
    let figures = Vec::from_iter(Metric::shown_in(Shown::Summary).filter_map(labelled));
    let speed = (!figures.is_empty()).then(|| figures.join(", "));
    let adapter = audit.gpu_adapter.iter().map(|gpu| {
        if gpu.software {
            format!("{} ({SOFTWARE_GPU})", gpu.name)
        } else {
            gpu.name.clone()
        }
    });
    lines.extend(rows("error", audit.error.as_deref().map(quoted)));
    lines.extend(rows("speed", speed));
    lines.extend(rows("adapter", adapter));
    lines.extend(rows("placement", placement(audit, accelerator)));
    lines.extend(rows("causes", causes(&audit.causes)));
    lines.extend(rows("output", output(audit)));
    lines.extend(rows("answer", audit.generation.iter().flat_map(answers)));
    if let Some(profile) = &audit.profile {
        lines.extend(rows("by op", slowest(&profile.by_op)));
        lines.extend(rows("by module", slowest(&profile.by_module)));
    }
    lines.extend(rows("note", audit.caveats.clone()));
    lines.extend(audit.advice.clone());
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// Only the first row has the label.
fn rows(mut label: &str, lines: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    (lines.into_iter()).map(move |line| format!("  {:<10} {line}", std::mem::take(&mut label)))
}

fn placement(audit: &Audit, accelerator: Accelerator) -> Vec<String> {
    let mut lines = Vec::new();
    for provider in (audit.subgraphs.iter()).filter(|it| it.delegate.ends_with("ExecutionProvider"))
    {
        let taken = provider.delegated;
        let name = &provider.delegate;
        lines.push(match provider.total {
            Some(total) => format!("{taken} of {total} ops on {name}"),
            None => format!("{} on {name}", counted(taken as usize, "node")),
        });
    }
    // ONNX Runtime states its placement for each provider, and nothing more.
    if !lines.is_empty() {
        return lines;
    }
    let counts = delegated_ops(audit, accelerator);
    if audit.is_usual_on_cpu(accelerator) {
        let note = "; the other ops use the CPU's built-in kernels, which is normal";
        return Vec::from_iter(counts.map(|counts| counts + note));
    }
    lines.extend(counts);
    if let Some(placement) = &audit.placement {
        let mut split = Vec::from_iter(&placement.graphs);
        split.retain(|graph| graph.cpu_partitions > 0 && graph.delegated_partitions > 0);
        lines.extend(split.iter().take(MAX_LISTED).flat_map(|it| split_graph(it)));
        if let more @ 1.. = split.len().saturating_sub(MAX_LISTED) {
            lines.push(format!("and {} in --json", counted(more, "more subgraph")));
        }
        lines.extend(placement.disagreements.iter().take(MAX_LISTED).cloned());
    }
    lines
}

fn delegated_ops(audit: &Audit, accelerator: Accelerator) -> Option<String> {
    let place = match accelerator {
        Accelerator::Cpu => "XNNPACK".to_owned(),
        _ => format!("the {}", title(accelerator)),
    };
    let words = match (audit.delegated_ops, audit.total_ops, audit.full_delegation) {
        (Some(taken), Some(total), Some(false)) if taken == total => format!(
            "{taken} of {total} ops of the largest subgraph on {place}, but not the whole model"
        ),
        (Some(taken), Some(total), _) => format!("{taken} of {total} ops on {place}"),
        (Some(taken), None, _) => format!("{taken} ops on {place}, of an unknown total"),
        (None, _, Some(true)) => format!("all of it on {place}"),
        (None, _, Some(false)) if audit.runs => format!("not all of it on {place}"),
        (None, ..) => return None,
    };
    Some(words)
}

fn split_graph(graph: &GraphPlacement) -> [String; 2] {
    let count = |why| (graph.nodes.iter().filter(|it| it.left_off == Some(why))).count();
    let refused = count(LeftOff::Refused);
    let supported = count(LeftOff::OutsidePartition);
    let by_count = percent(graph.share_by_count);
    let mut shares = format!("{}: {by_count} of the nodes", graph.name);
    shares.extend(graph.share_by_arithmetic.map(of_arithmetic));
    shares += &format!("; {refused} refused, and {supported} more left on the CPU with them");
    let delegated = counted(graph.delegated_partitions as usize, "delegated partition");
    let on_cpu = counted(graph.cpu_partitions as usize, "CPU partition");
    let mut partitions = format!("  {delegated} and {on_cpu}");
    if let Some(size) = graph.crossing_bytes {
        partitions += &format!("; {} pass between them", bytes(size));
    }
    [shares, partitions]
}

fn of_arithmetic(share: f64) -> String {
    format!(", {} of the arithmetic", percent(share))
}

/// If there are too many, the last row sums up the rest, so that every refused line is counted.
fn causes(causes: &[Cause]) -> Vec<String> {
    let (shown, rest) = match causes.len() {
        0 => return Vec::new(),
        1..=MAX_CAUSES => (causes, &[][..]),
        _ => causes.split_at(MAX_CAUSES - 1),
    };
    let lines_of = |causes: &[Cause]| causes.iter().map(|it| it.count as usize).sum::<usize>();
    let width = lines_of(causes).to_string().len();
    let total = counted(lines_of(causes), "refused line");
    let mut lines = vec![total + " (a line may stand for several nodes)"];
    for cause in shown {
        let reason = quoted(&cause.reason);
        let ops = some_of(&cause.ops);
        let mut line = format!("{:>width$}  {reason}: {ops}", cause.count);
        if !cause.modules.is_empty() {
            line += &format!(" in {}", some_of(&cause.modules));
        }
        if let Some(nodes @ 1..) = cause.nodes_won_back {
            let more = counted(nodes as usize, "more op");
            line += &format!("; fixing this delegates {more}");
            let share = cause.arithmetic_share_won_back.filter(|share| *share > 0.0);
            line.extend(share.map(of_arithmetic));
        }
        lines.push(line);
        lines.extend((cause.remedy.iter()).map(|remedy| format!("{:width$}  → {remedy}", "")));
    }
    if !rest.is_empty() {
        let count = lines_of(rest);
        let reasons = counted(rest.len(), "other reason");
        lines.push(format!("{count:>width$}  for {reasons}, in --json"));
    }
    lines
}

/// The answer of the output check and its reason, and then the figures behind it.
fn output(audit: &Audit) -> Vec<String> {
    let answer = audit.output_check();
    let reason = audit.output_check_reason.clone();
    let reason = reason.or_else(|| audit.parity.as_ref().and_then(comparison));
    let mut lines = match reason {
        Some(reason) => vec![format!("{}: {reason}", answer.name())],
        // A run that gave no output has nothing to check.
        None if answer == OutputCheck::Unchecked && !audit.runs => Vec::new(),
        None => vec![answer.name().to_owned()],
    };
    lines.extend(audit.parity.iter().flat_map(differences));
    lines
}

/// The reason for a record that states none.
fn comparison(parity: &Parity) -> Option<String> {
    Some(match (parity.output_match?, &parity.reference) {
        (true, _) => "it matches the CPU's".to_owned(),
        (false, None) => "it differs from the CPU's".to_owned(),
        (false, Some(file)) => format!("it differs from that of {file}"),
    })
}

fn differences(parity: &Parity) -> Vec<String> {
    let mut figures = Vec::new();
    if let Some(difference) = parity.max_abs_diff {
        figures.push(format!("max difference {}", number(difference)));
    }
    if !parity.tolerance.is_empty() {
        figures.push(format!("tolerance: {}", parity.tolerance));
    }
    let mut lines = Vec::new();
    if !figures.is_empty() {
        lines.push(figures.join("; "));
    }
    lines.extend(parity.oddities.iter().take(MAX_LISTED).cloned());
    if let Some(at) = &parity.first_divergence {
        let mut op = at.op.clone();
        op.extend(at.module.iter().map(|module| format!(" in {module}")));
        lines.push(format!("first at node {} ({op}): {}", at.node, at.detail));
    }
    lines
}

fn answers(check: &Generation) -> Vec<String> {
    let answers = check.answers.iter().take(MAX_LISTED).filter_map(|answer| {
        let reply = answer.reply.as_ref()?;
        let cpu = match &answer.cpu_reply {
            Some(cpu) if cpu == reply => ", as on the CPU".into(),
            Some(cpu) => format!("; the CPU said “{}”", quoted(cpu)),
            None => String::new(),
        };
        let prompt = quoted(&answer.prompt);
        let reply = quoted(reply);
        Some(format!("“{prompt}” → “{reply}”{cpu}"))
    });
    Vec::from_iter(answers.chain(check.problem.as_deref().map(quoted)))
}

/// The first rows of a profile, each with its share of the time.
pub fn slowest(rows: &[ProfileRow]) -> Option<String> {
    let total: f64 = rows.iter().map(|row| row.ms).sum();
    let shown = rows.iter().take(MAX_PROFILE_ROWS).map(|row| {
        let share = percent(row.ms / total);
        format!("{} {} ms ({share})", row.name, number(row.ms))
    });
    (total > 0.0).then(|| Vec::from_iter(shown).join(", "))
}

fn quoted(text: &str) -> String {
    truncated(text.trim(), MAX_QUOTED_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mismatch_with_a_reference_is_not_blamed_on_the_cpu() {
        let mismatch = Parity {
            output_match: Some(false),
            reference: Some("float.tflite".into()),
            ..Parity::default()
        };
        let audit = Audit {
            parity: Some(mismatch),
            ..Audit::default()
        };
        assert_eq!(
            output(&audit),
            ["wrong: it differs from that of float.tflite"]
        );
    }

    #[test]
    fn doubt_is_shown_with_its_reason_and_never_as_a_match() {
        let mut audit = Audit {
            runs: true,
            parity: Some(Parity::default()),
            ..Audit::default()
        };
        assert_eq!(output(&audit), ["unchecked"]);
        audit.conclude(OutputCheck::Unsettled, "fp16 costs 8%.");
        assert_eq!(output(&audit), ["unsettled: fp16 costs 8%."]);
    }
}
