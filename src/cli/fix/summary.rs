//! What `bench fix` prints at its end.

use crate::audit::quality::{cosine, share};
use crate::audit::some_of;
use crate::cli::text::{printable, section, table};
use crate::compare::{Change, Comparison};
use crate::fix::{Conclusion, CpuProof, Outcome};
use crate::record::display::{Better, capitalized, counted, number};
use crate::result::CellResult;

pub fn of(outcome: &Outcome, comparison: Option<&Comparison>) -> String {
    let same_reason = outcome.dropped_rules.chunk_by(|a, b| a.reason == b.reason);
    let dropped = same_reason.map(|rules| {
        let names = Vec::from_iter(rules.iter().map(|rule| rule.name));
        format!("{}: {}", names.join(", "), rules[0].reason)
    });
    let notes = outcome.caveats.iter().map(|text| capitalized(text));
    let paragraphs = [
        before_and_after(outcome),
        comparison.map(speed_change),
        section("Rules applied:", applied_rules(outcome)),
        section("Rules dropped:", dropped),
        section("What remains:", remaining(outcome)),
        section("Notes:", notes),
        outcome.cpu_proof.as_ref().map(cpu_proof),
        Some(conclusion(outcome)),
    ];
    let paragraphs = paragraphs.into_iter().flatten();
    Vec::from_iter(paragraphs.filter(|text| !text.is_empty())).join("\n\n") + "\n"
}

fn applied_rules(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    for rule in &outcome.rules {
        let mut ops = Vec::from_iter(&rule.ops);
        ops.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let ops = Vec::from_iter(ops.iter().map(|(op, count)| format!("{count} {op}")));
        let ops = some_of(&ops);
        lines.push(format!("{} ({ops}): {}", rule.name, rule.summary));
        lines.extend(rule.caveat.map(|caveat| format!("  Note: {caveat}")));
    }
    lines
}

fn remaining(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    for obstacle in &outcome.remaining {
        let mut line = capitalized(&obstacle.reason);
        for (link, names) in [(":", &obstacle.ops), (", in", &obstacle.modules)] {
            line.extend((!names.is_empty()).then(|| format!("{link} {}", some_of(names))));
        }
        lines.push(line);
        lines.extend(obstacle.remedy.iter().map(|it| format!("  Remedy: {it}")));
    }
    lines
}

fn before_and_after(outcome: &Outcome) -> Option<String> {
    if let Some(it) = &outcome.prediction {
        let sides = [("before", Some(it.before)), ("after", it.after)];
        let rows = sides.into_iter().filter_map(|(side, count)| {
            let nodes = format!("{} of {} nodes", count?.delegated_ops, count?.total_ops);
            Some([side.to_owned(), nodes])
        });
        return Some(table(&["", "On the GPU (a prediction)"], rows).trim_fmt());
    }
    let first = outcome.before.first()?;
    let mut device = printable(&first.device.slug);
    device.extend(first.disclaimers().iter().map(|it| format!(" ({it})")));
    let mut header = vec![&device, "Verdict", "On the GPU", "Output"];
    // Until a model is written, nothing is timed with care.
    header.extend((!outcome.after.is_empty()).then_some("Speed (interval)"));
    let mut rows = Vec::new();
    for (position, before) in outcome.before.iter().enumerate() {
        rows.push(row("before", before));
        rows.extend(outcome.after.get(position).map(|after| row("after", after)));
    }
    let rows = (rows.into_iter()).map(|row| row.into_iter().take(header.len()));
    Some(table(&header, rows).trim_fmt())
}

fn row(side: &str, cell: &CellResult) -> [String; 5] {
    let workload = cell.conditions.workload().map(|words| format!(", {words}"));
    let speed = cell.headline().map(|(metric, it)| it.show(metric));
    [
        format!("{side}{}", workload.unwrap_or_default()),
        cell.verdict().to_string(),
        cell.delegation().unwrap_or_default(),
        output(cell),
        speed.unwrap_or_default(),
    ]
}

/// How close the output is to the CPU's, and its accuracy.
fn output(cell: &CellResult) -> String {
    let [accuracy, perplexity, lowest_cosine, ..] = cell.quality_figures().map(|(_, value)| value);
    let on_cpu = (cell.audit.quality.as_ref()).and_then(|it| it.reference_perplexity);
    let mut oddities = cell.audit.parity.iter().flat_map(|it| &it.oddities);
    let mut parts = Vec::from_iter(match (perplexity.zip(on_cpu), lowest_cosine) {
        (Some((own, cpu)), _) => Some(format!("perplexity {} (CPU {})", number(own), number(cpu))),
        (None, Some(value)) => Some(format!("cosine {}", cosine(value))),
        (None, None) => oddities.next().cloned(),
    });
    parts.extend(accuracy.map(|value| format!("accuracy {}", share(value))));
    parts.join(", ")
}

fn speed_change(comparison: &Comparison) -> String {
    let mut lines = Vec::new();
    for figure in comparison.cells.iter().flat_map(|cell| &cell.figures) {
        let is_slower = (figure.change > 0.0) == (figure.metric.better() == Some(Better::Lower));
        let speed = if is_slower { "slower" } else { "faster" };
        let finding = match figure.verdict {
            Change::Slower | Change::Faster => {
                format!("The fixed model is {speed} than the original on this device")
            }
            Change::Same => "The speed is the same".to_owned(),
            _ => format!("The fixed model seems {speed}, but only more --repeats can confirm it"),
        };
        let label = figure.metric.label();
        let change = figure.show_change();
        lines.push(format!("{finding}: {label} {change}."));
    }
    lines.join("\n")
}

fn cpu_proof(proof: &CpuProof) -> String {
    let samples = proof.quality.iter().filter_map(|it| it.samples).min();
    let samples = counted(samples.unwrap_or(1) as usize, "input");
    let outputs = proof.quality.iter().flat_map(|quality| &quality.outputs);
    let difference = outputs.filter_map(|it| it.max_abs_diff).reduce(f64::max);
    let finding = match (difference.map(number), proof.identical) {
        (None, true) => "the new model scores a text exactly as the original does",
        (None, false) => "the new model scores a text as the original does, within rounding",
        (Some(_), true) => &format!("its outputs are identical to the original's, on {samples}"),
        (Some(max), false) => {
            &format!("its outputs differ from the original's by at most {max}, on {samples}")
        }
    };
    format!("On the CPU, {finding}.")
}

fn conclusion(outcome: &Outcome) -> String {
    let output = outcome.output.clone().unwrap_or_default();
    let output = printable(&output.to_string_lossy());
    match (outcome.conclusion, outcome.prediction.is_some()) {
        (Conclusion::NothingToFix, false) => "There is nothing to fix: the model runs wholly on the GPU, and passes the output check. Nothing was written.".to_owned(),
        (Conclusion::NothingToFix, true) => "There is nothing to fix: the prediction is that a GPU takes the whole model. Nothing was written.".to_owned(),
        (Conclusion::Fixed, false) => format!("Wrote {output}. It runs wholly on the GPU, and passes the output check."),
        (Conclusion::Fixed, true) => format!("Wrote {output}. bench predicts that a GPU takes all of it, and has not checked its output there; `bench run` on a device checks both."),
        (Conclusion::PartlyFixed, false) => format!("Wrote {output}. It is better than the original, but not wholly fixed."),
        (Conclusion::PartlyFixed, true) => format!("Wrote {output}. The prediction is that a GPU still refuses part of it."),
        (Conclusion::NotFixed, _) => "The model is not fixed. Nothing was written.".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{OutputQuality, Quality, invented};

    #[test]
    fn an_imperfect_output_is_not_rounded_up_to_a_perfect_one() {
        let mut cell = CellResult::from(invented::measurement("net", 1, &[1.0]));
        let close = OutputQuality {
            cosine: Some(0.999_999),
            ..OutputQuality::default()
        };
        cell.audit.quality = Some(Quality {
            accuracy: Some(0.9999),
            outputs: vec![close],
            ..Quality::default()
        });
        assert_eq!(output(&cell), "cosine 0.99999, accuracy 99.9%");
    }
}
