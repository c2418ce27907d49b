//! An audit in words, within one screen.

use crate::audit::{some_of, title};
use crate::record::display::{SOFTWARE_GPU, bytes, counted, number, percent};
use crate::record::{
    Accelerator, Audit, Cause, Conditions, Generation, GraphPlacement, LeftOff, Metric, Parity,
    ProfileRow, Shown, Verdict,
};

const MAX_CAUSES: usize = 6;
const MAX_GRAPHS: usize = 3;
const MAX_PROFILE_ROWS: usize = 4;
const MAX_QUOTED_CHARS: usize = 200;

/// The figures for which `show` has a value, each under its label.
pub fn figures(show: impl Fn(Metric) -> Option<String>) -> Vec<String> {
    let labelled = |metric: Metric| Some(format!("{} {}", metric.label(), show(metric)?));
    Metric::shown_in(Shown::Summary)
        .filter_map(labelled)
        .collect()
}

/// What is known of which run this is, and its verdict.
pub fn heading(names: &[String], audit: &Audit, accelerator: Accelerator) -> String {
    let verdict = match (audit.verdict(), &audit.failure_class) {
        (Verdict::NoResult, _) => "the log shows neither a result nor a failure".into(),
        (verdict, Some(class)) => format!("{verdict} ({class})"),
        (_, None) => audit.label(accelerator).to_owned(),
    };
    printable(format!("{}: {verdict}", names.join(", ")).trim_start_matches(": "))
}

/// Indented lines on everything but the verdict, ending in the advice. `figures` may be empty.
pub fn audit(audit: &Audit, conditions: &Conditions, figures: &[String]) -> String {
    let mut text = Text::default();
    text.row("error", audit.error.as_deref().map(quoted));
    text.row("speed", (!figures.is_empty()).then(|| figures.join(", ")));
    let software = audit.gpu_adapter.iter().map(|gpu| match gpu.software {
        true => format!("{} ({SOFTWARE_GPU})", gpu.name),
        false => gpu.name.clone(),
    });
    text.row("adapter", software);
    text.row("placement", placement(audit, conditions.accelerator));
    text.row("causes", causes(&audit.causes));
    text.row("output", audit.parity.iter().flat_map(parity));
    text.row("answer", audit.generation.iter().flat_map(generation));
    if let Some(profile) = &audit.profile {
        text.row("by op", slowest(&profile.by_op));
        text.row("by module", slowest(&profile.by_module));
    }
    text.row("note", audit.caveats.iter().cloned());
    if let Some(advice) = &audit.advice {
        text.0 += &format!("{}\n", printable(advice));
    }
    text.0
}

/// A record's or a log's text may hold a terminal's control codes.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

#[derive(Default)]
struct Text(String);

impl Text {
    fn row(&mut self, mut label: &str, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            self.0 += &format!("  {label:<10} {}\n", printable(&line));
            label = "";
        }
    }
}

fn placement(audit: &Audit, accelerator: Accelerator) -> Vec<String> {
    let place = match accelerator {
        Accelerator::Cpu => "XNNPACK".to_owned(),
        _ => format!("the {}", title(accelerator)),
    };
    let graphs = audit.subgraphs.iter();
    let providers =
        Vec::from_iter(graphs.filter(|graph| graph.delegate.ends_with("ExecutionProvider")));
    if !providers.is_empty() {
        let shown = providers.iter().map(|provider| match provider.total {
            Some(total) => format!(
                "{} of {total} ops on {}",
                provider.delegated, provider.delegate
            ),
            None => format!(
                "{} on {}",
                counted(provider.delegated as usize, "node"),
                provider.delegate
            ),
        });
        return shown.collect();
    }
    let counts = match (audit.delegated_ops, audit.total_ops, audit.full_delegation) {
        (Some(delegated), Some(total), Some(false)) if delegated == total => Some(format!(
            "{delegated} of {total} ops of the largest subgraph on {place}, but not the whole model"
        )),
        (Some(delegated), Some(total), _) => Some(format!("{delegated} of {total} ops on {place}")),
        (Some(delegated), None, _) => {
            Some(format!("{delegated} ops on {place}, of an unknown total"))
        }
        (None, _, Some(true)) => Some(format!("all of it on {place}")),
        (None, _, Some(false)) if audit.runs => Some(format!("not all of it on {place}")),
        (None, ..) => None,
    };
    if audit.is_usual_on_cpu(accelerator) {
        let note = "; the other ops use the CPU's built-in kernels, which is normal";
        return Vec::from_iter(counts.map(|counts| counts + note));
    }
    let mut lines = Vec::from_iter(counts);
    if let Some(placement) = &audit.placement {
        let split = placement
            .graphs
            .iter()
            .filter(|graph| graph.cpu_stretches > 0 && graph.delegated_partitions > 0);
        lines.extend(split.clone().take(MAX_GRAPHS).flat_map(graph));
        let not_shown = split.count().saturating_sub(MAX_GRAPHS);
        lines.extend(
            (not_shown > 0)
                .then(|| format!("and {} in --json", counted(not_shown, "more subgraph"))),
        );
        lines.extend(placement.disagreements.iter().take(MAX_GRAPHS).cloned());
    }
    lines
}

fn graph(graph: &GraphPlacement) -> [String; 2] {
    let left_off = |why| {
        graph
            .nodes
            .iter()
            .filter(|node| node.left_off == Some(why))
            .count()
    };
    let arithmetic = graph
        .share_by_arithmetic
        .map(|share| format!(", {} of the arithmetic", percent(share)));
    let crossing = graph
        .crossing_bytes
        .map(|count| format!("; {} pass between them", bytes(count)));
    [
        format!(
            "{}: {} of the nodes{}; {} refused, and {} more left on the CPU with them",
            graph.name,
            percent(graph.share_by_count),
            arithmetic.unwrap_or_default(),
            left_off(LeftOff::Refused),
            left_off(LeftOff::Stranded),
        ),
        format!(
            "  {} and {}{}",
            counted(graph.delegated_partitions as usize, "delegated partition"),
            counted(graph.cpu_stretches as usize, "CPU partition"),
            crossing.unwrap_or_default(),
        ),
    ]
}

/// At most six, the last of which takes in the rest, so that every line is counted.
fn causes(causes: &[Cause]) -> Vec<String> {
    if causes.is_empty() {
        return Vec::new();
    }
    let lines_of = |causes: &[Cause]| {
        causes
            .iter()
            .map(|cause| cause.count as usize)
            .sum::<usize>()
    };
    let apart = if causes.len() > MAX_CAUSES {
        MAX_CAUSES - 1
    } else {
        causes.len()
    };
    let (shown, rest) = causes.split_at(apart);
    let width = lines_of(causes).to_string().len();
    let mut lines =
        vec![counted(lines_of(causes), "refused line") + " (a line may stand for several nodes)"];
    for cause in shown {
        let mut line = format!(
            "{:>width$}  {}: {}",
            cause.count,
            quoted(&cause.reason),
            some_of(&cause.ops)
        );
        if !cause.modules.is_empty() {
            line += &format!(" in {}", some_of(&cause.modules));
        }
        if let Some(nodes) = cause.nodes_won_back.filter(|nodes| *nodes > 0) {
            line += &format!(
                "; fixing this delegates {}",
                counted(nodes as usize, "more op")
            );
            let share = cause.arithmetic_share_won_back.filter(|share| *share > 0.0);
            line.extend(share.map(|share| format!(", {} of the arithmetic", percent(share))));
        }
        lines.push(line);
        lines.extend(
            cause
                .remedy
                .iter()
                .map(|remedy| format!("{:width$}  → {remedy}", "")),
        );
    }
    if !rest.is_empty() {
        lines.push(format!(
            "{:>width$}  for {}, in --json",
            lines_of(rest),
            counted(rest.len(), "other reason")
        ));
    }
    lines
}

fn parity(parity: &Parity) -> Vec<String> {
    let mut line = if parity.output_match {
        "matches the CPU's"
    } else {
        "differs from the CPU's"
    }
    .to_owned();
    line.extend(
        parity
            .max_abs_diff
            .map(|most| format!("; max difference {}", number(most))),
    );
    if !parity.tolerance.is_empty() {
        line += &format!("; tolerance: {}", parity.tolerance);
    }
    let first = parity.first_divergence.iter().map(|first| {
        let module = first.module.as_ref().map(|module| format!(" in {module}"));
        format!(
            "first at node {} ({}{}): {}",
            first.node,
            first.op,
            module.unwrap_or_default(),
            first.detail
        )
    });
    let oddities = parity.oddities.iter().take(MAX_GRAPHS).cloned();
    [line].into_iter().chain(oddities).chain(first).collect()
}

fn generation(check: &Generation) -> Vec<String> {
    let answers = check.answers.iter().take(MAX_GRAPHS).filter_map(|answer| {
        let reply = answer.reply.as_ref()?;
        let cpu = match &answer.cpu_reply {
            Some(cpu) if cpu == reply => ", as on the CPU".into(),
            Some(cpu) => format!("; the CPU said “{}”", quoted(cpu)),
            None => String::new(),
        };
        Some(format!(
            "“{}” → “{}”{cpu}",
            quoted(&answer.prompt),
            quoted(reply)
        ))
    });
    answers
        .chain(check.problem.as_deref().map(quoted))
        .collect()
}

pub fn slowest(rows: &[ProfileRow]) -> Option<String> {
    let total: f64 = rows.iter().map(|row| row.ms).sum();
    let shown = rows.iter().take(MAX_PROFILE_ROWS);
    let shown: Vec<_> = shown
        .map(|row| {
            format!(
                "{} {} ms ({})",
                row.name,
                number(row.ms),
                percent(row.ms / total)
            )
        })
        .collect();
    (total > 0.0).then(|| shown.join(", "))
}

fn quoted(text: &str) -> String {
    shortened(text.trim(), MAX_QUOTED_CHARS)
}

pub fn shortened(text: &str, most_chars: usize) -> String {
    match text.char_indices().nth(most_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
