//! What `bench fix` prints at its end.

use std::collections::BTreeMap;

use crate::audit::quality::{cosine, share};
use crate::audit::some_of;
use crate::cli::text::{printable, section, table};
use crate::compare::{Change, Comparison};
use crate::fix::{Conclusion, CpuProof, Outcome};
use crate::record::OutputCheck;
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
        section("Rules held back:", withheld_rules(outcome)),
        section("What remains:", remaining(outcome)),
        section("Notes:", notes),
        cpu_proof(outcome),
        Some(conclusion(outcome)),
    ];
    let paragraphs = paragraphs.into_iter().flatten();
    Vec::from_iter(paragraphs.filter(|text| !text.is_empty())).join("\n\n") + "\n"
}

/// `3 MUL, 1 ADD`
fn op_counts(ops: &BTreeMap<String, usize>) -> String {
    let mut ops = Vec::from_iter(ops);
    ops.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let ops = ops.iter().map(|(op, count)| format!("{count} {op}"));
    some_of(&Vec::from_iter(ops))
}

fn applied_rules(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    for rule in &outcome.rules {
        let ops = op_counts(&rule.ops);
        lines.push(format!("{} ({ops}): {}", rule.name, rule.summary));
        lines.extend(rule.caveat.map(|caveat| format!("  Note: {caveat}")));
        if rule.unproven > 0 {
            let words = "The graph does not prove that, so it is known only for the inputs that were tried.";
            lines.push(format!("  {words}"));
        }
        lines.extend(rule.gain.iter().map(|gain| format!("  Measured: {gain}.")));
    }
    lines
}

fn withheld_rules(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    for rule in &outcome.withheld_rules {
        let name = rule.name;
        lines.push(format!(
            "{name} ({}): {}",
            op_counts(&rule.ops),
            rule.condition
        ));
        lines.push(format!(
            "  The graph does not prove that. Test it on real inputs with --data, or vouch for it with --with {name}."
        ));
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
        let for_report = |command| format!("  The smallest model for a bug report: {command}");
        lines.extend(obstacle.cut_command.iter().map(for_report));
    }
    lines
}

fn before_and_after(outcome: &Outcome) -> Option<String> {
    let on_target = format!("On the {}", outcome.target);
    if let Some(it) = &outcome.prediction {
        let sides = [("before", Some(it.before)), ("after", it.after)];
        let rows = sides.into_iter().filter_map(|(side, count)| {
            let nodes = format!("{} of {} nodes", count?.delegated_ops, count?.total_ops);
            Some([side.to_owned(), nodes])
        });
        let heading = format!("{on_target} (a prediction)");
        return Some(table(&["", &heading], rows).trim_fmt());
    }
    let first = outcome.before.first()?;
    let mut device = printable(&first.device.slug);
    device.extend(first.disclaimers().iter().map(|it| format!(" ({it})")));
    let mut header = vec![&device, "Verdict", &on_target, "Output"];
    // Only the two sides of the last measurement are timed with care.
    if first.pairing().is_some() {
        header.push("Speed (interval)");
    }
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

/// The answer of the output check, how close the output is to the CPU's, and its accuracy.
fn output(cell: &CellResult) -> String {
    let quality = cell.audit.quality.clone().unwrap_or_default();
    let cosines = quality.outputs.iter().filter_map(|output| output.cosine);
    let mut oddities = cell.audit.parity.iter().flat_map(|it| &it.oddities);
    let mut parts = vec![cell.audit.output_check().name().to_owned()];
    if let Some((own, cpu)) = quality.perplexity.zip(quality.reference_perplexity) {
        parts.push(format!("perplexity {} (CPU {})", number(own), number(cpu)));
    } else if let Some(lowest) = cosines.reduce(f64::min) {
        parts.push(format!("cosine {}", cosine(lowest)));
    } else {
        parts.extend(oddities.next().cloned());
    }
    parts.extend(
        quality
            .accuracy
            .map(|value| format!("accuracy {}", share(value))),
    );
    parts.join(", ")
}

fn speed_change(comparison: &Comparison) -> String {
    let mut lines = Vec::new();
    for figure in comparison.cells.iter().flat_map(|cell| &cell.figures) {
        // One launch of each model cannot even suggest which is faster.
        if figure.new.samples < 2 {
            continue;
        }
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

fn cpu_proof(outcome: &Outcome) -> Option<String> {
    let proof = outcome.cpu_proof.as_ref();
    if !outcome.is_repaired {
        return Some(format!(
            "On the CPU, {}.",
            agreement(proof?, "the original")
        ));
    }
    let mut text = "The original is broken on the CPU, and the new model runs there.".to_owned();
    if let Some(proof) = proof {
        let finding = agreement(proof, "the repaired original");
        text += &format!(" {}.", capitalized(&finding));
    }
    Some(text)
}

fn agreement(proof: &CpuProof, original: &str) -> String {
    let mut text = if proof.identical {
        format!("its outputs are identical to {original}'s")
    } else {
        let most = number(proof.max_abs_diff);
        format!("its outputs differ from {original}'s by at most {most}")
    };
    if proof.inputs > 0 {
        text += &format!(", on {}", counted(proof.inputs, "input"));
    } else {
        let outputs = proof.quality.iter().flat_map(|quality| &quality.outputs);
        let names = Vec::from_iter(outputs.map(|output| output.name.clone()));
        text += &format!(", in {}", some_of(&names));
    }
    if proof.inputs > 0 && proof.quality.len() > 1 {
        text += &format!(" over {} signatures", proof.quality.len());
    }
    if proof.skipped_values > 0 {
        let values = counted(proof.skipped_values as usize, "value");
        text += &format!(", apart from {values} where {original} is NaN");
    }
    text
}

fn conclusion(outcome: &Outcome) -> String {
    let output = outcome.output.clone().unwrap_or_default();
    let output = printable(&output.to_string_lossy());
    let target = outcome.target;
    if outcome.prediction.is_some() {
        return match outcome.conclusion {
            Conclusion::NothingToFix => format!(
                "There is nothing to fix: the prediction is that the {target} takes the whole model. Nothing was written."
            ),
            Conclusion::Fixed => format!(
                "Wrote {output}. bench predicts that the {target} takes all of it, and has not checked its output there; `bench run` on a device checks both."
            ),
            Conclusion::PartlyFixed => format!(
                "Wrote {output}. The prediction is that the {target} still refuses part of it."
            ),
            Conclusion::NotFixed => "The model is not fixed. Nothing was written.".to_owned(),
        };
    }
    let state = match outcome.output_check {
        OutputCheck::Right => "Its output is right",
        OutputCheck::Wrong => "Its output is still wrong",
        OutputCheck::Unsettled => "Its output is in doubt",
        OutputCheck::Unchecked => "Its output is not checked",
    };
    match outcome.conclusion {
        Conclusion::NothingToFix => format!(
            "There is nothing to fix: the model runs wholly on the {target}, and its output is right. Nothing was written."
        ),
        Conclusion::Fixed => {
            format!("Wrote {output}. It runs wholly on the {target}, and its output is right.")
        }
        Conclusion::PartlyFixed => format!("Wrote {output}, which is not wholly fixed. {state}."),
        Conclusion::NotFixed => "The model is not fixed. Nothing was written.".to_owned(),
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
        assert_eq!(output(&cell), "unchecked, cosine 0.99999, accuracy 99.9%");
    }
}
