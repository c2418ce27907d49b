//! What `bench fix` prints at its end.

use comfy_table::{Table, presets};

use crate::audit::some_of;
use crate::cli::render::printable;
use crate::compare::{Change, Comparison};
use crate::fix::{Conclusion, CpuProof, Outcome};
use crate::record::display::{Better, capitalized, counted, number};
use crate::result::CellResult;

pub fn of(outcome: &Outcome, comparison: Option<&Comparison>) -> String {
    let mut rules = Vec::new();
    for rule in &outcome.rules {
        let mut ops = Vec::from_iter(&rule.ops);
        ops.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let ops = Vec::from_iter(ops.iter().map(|(op, count)| format!("{count} {op}")));
        rules.push(format!(
            "{} ({}): {}",
            rule.name,
            some_of(&ops),
            rule.summary
        ));
        rules.extend(rule.caveat.map(|caveat| format!("  Note: {caveat}")));
    }
    let same_reason = outcome.dropped_rules.chunk_by(|a, b| a.reason == b.reason);
    let dropped = same_reason.map(|rules| {
        let names = Vec::from_iter(rules.iter().map(|rule| rule.name));
        format!("{}: {}", names.join(", "), rules[0].reason)
    });
    let mut remaining = Vec::new();
    for obstacle in &outcome.remaining {
        let mut line = capitalized(&obstacle.reason);
        for (link, names) in [(":", &obstacle.ops), (", in", &obstacle.modules)] {
            line.extend((!names.is_empty()).then(|| format!("{link} {}", some_of(names))));
        }
        remaining.push(line);
        remaining.extend(
            obstacle
                .remedy
                .iter()
                .map(|remedy| format!("  Remedy: {remedy}")),
        );
    }
    let paragraphs = [
        before_and_after(outcome),
        comparison.map(speed_change).unwrap_or_default(),
        list("Rules applied", rules),
        list("Rules dropped", dropped.collect()),
        list("What remains", remaining),
        list(
            "Notes",
            outcome
                .caveats
                .iter()
                .map(|text| capitalized(text))
                .collect(),
        ),
        outcome
            .cpu_proof
            .as_ref()
            .map(cpu_proof)
            .unwrap_or_default(),
        conclusion(outcome),
    ];
    let paragraphs = paragraphs.into_iter().filter(|text| !text.is_empty());
    Vec::from_iter(paragraphs).join("\n\n") + "\n"
}

fn list(heading: &str, lines: Vec<String>) -> String {
    let lines: String = (lines.iter().map(|line| format!("\n  {}", printable(line)))).collect();
    match lines.is_empty() {
        true => lines,
        false => format!("{heading}:{lines}"),
    }
}

fn before_and_after(outcome: &Outcome) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if let Some(prediction) = &outcome.prediction {
        table.set_header(["", "On the GPU (a prediction)"]);
        for (side, count) in [
            ("before", Some(prediction.before)),
            ("after", prediction.after),
        ] {
            let nodes = count.map(|it| format!("{} of {} nodes", it.delegated_ops, it.total_ops));
            table.add_rows(nodes.map(|nodes| [side.to_owned(), nodes]));
        }
    } else if let Some(first) = outcome.before.first() {
        let notes = first
            .disclaimers()
            .into_iter()
            .map(|words| format!(" ({words})"));
        let device = format!("{}{}", first.device.slug, String::from_iter(notes));
        let mut rows = vec![
            [
                &device,
                "Verdict",
                "On the GPU",
                "Output",
                "Speed (interval)",
            ]
            .map(String::from),
        ];
        for (position, before) in outcome.before.iter().enumerate() {
            rows.push(row("before", before));
            rows.extend(outcome.after.get(position).map(|after| row("after", after)));
        }
        // Until a model is written, nothing is timed with care.
        let columns = if outcome.after.is_empty() { 4 } else { 5 };
        table.add_rows(rows.iter().map(|row| &row[..columns]));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

fn row(side: &str, cell: &CellResult) -> [String; 5] {
    let audit = &cell.audit;
    let workload = cell.conditions.workload().map(|words| format!(", {words}"));
    let nodes = audit.delegated_ops.zip(audit.total_ops);
    let quality = audit.quality.as_ref();
    let perplexities = quality.and_then(|it| it.perplexity.zip(it.reference_perplexity));
    let cosine = quality.and_then(|it| {
        it.outputs
            .iter()
            .filter_map(|it| it.cosine)
            .reduce(f64::min)
    });
    let mut output = Vec::from_iter(match (perplexities, cosine) {
        (Some((own, cpu)), _) => Some(format!("perplexity {} (CPU {})", number(own), number(cpu))),
        (None, Some(cosine)) => Some(format!("cosine {cosine:.5}")),
        (None, None) => audit
            .parity
            .iter()
            .flat_map(|it| &it.oddities)
            .next()
            .cloned(),
    });
    let accuracy = quality.and_then(|it| it.accuracy);
    output.extend(accuracy.map(|share| format!("accuracy {:.1}%", share * 100.0)));
    [
        format!("{side}{}", workload.unwrap_or_default()),
        cell.verdict().to_string(),
        nodes.map_or_else(String::new, |(taken, total)| {
            format!("{taken} of {total} nodes")
        }),
        output.join(", "),
        (cell.headline()).map_or_else(String::new, |(metric, estimate)| estimate.show(metric)),
    ]
    .map(|text| printable(&text))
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
        let (label, change) = (figure.metric.label(), figure.show_change());
        lines.push(format!("{finding}: {label} {change}."));
    }
    lines.join("\n")
}

fn cpu_proof(proof: &CpuProof) -> String {
    let samples = proof
        .quality
        .iter()
        .filter_map(|quality| quality.samples)
        .min();
    let outputs = proof.quality.iter().flat_map(|quality| &quality.outputs);
    let difference = outputs
        .filter_map(|output| output.max_abs_diff)
        .reduce(f64::max);
    let samples = counted(samples.unwrap_or(1) as usize, "input");
    match (difference, proof.identical) {
        (None, true) => {
            "On the CPU, the new model scores a text exactly as the original does.".to_owned()
        }
        (None, false) => {
            "On the CPU, the new model scores a text as the original does, within rounding."
                .to_owned()
        }
        (Some(_), true) => {
            format!("On the CPU, its outputs are identical to the original's, on {samples}.")
        }
        (Some(difference), false) => format!(
            "On the CPU, its outputs differ from the original's by at most {}, on {samples}.",
            number(difference)
        ),
    }
}

fn conclusion(outcome: &Outcome) -> String {
    let output = outcome.output.clone().unwrap_or_default();
    let output = printable(&output.to_string_lossy());
    match (outcome.conclusion, outcome.prediction.is_some()) {
        (Conclusion::NothingToFix, false) => "There is nothing to fix: the model runs wholly on the GPU, and passes the output check. Nothing was written.".to_owned(),
        (Conclusion::NothingToFix, true) => "There is nothing to fix: the prediction is that a GPU takes the whole model. Nothing was written.".to_owned(),
        (Conclusion::Fixed, false) => format!("Wrote {output}. It runs wholly on the GPU, and passes the output check."),
        (Conclusion::Fixed, true) => format!("Wrote {output}. That a GPU takes all of it is a prediction, and its output there is unchecked; `bench run` on a device checks both."),
        (Conclusion::PartlyFixed, false) => format!("Wrote {output}. It is better than the original, but not wholly fixed."),
        (Conclusion::PartlyFixed, true) => format!("Wrote {output}. The prediction is that a GPU still refuses part of it."),
        (Conclusion::NotFixed, _) => "The model is not fixed. Nothing was written.".to_owned(),
    }
}
