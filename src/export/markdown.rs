//! GitHub-flavoured Markdown for a pull request: what went wrong first, then one table.

use super::{complaints, name, particulars, runtime};
use crate::record::display::counted;
use crate::record::{Measurement, Metric};

/// GitHub refuses a comment of more than 65,536 characters; this leaves room for a comparison.
const LONGEST: usize = 50_000;

pub fn write(cells: &[&Measurement]) -> String {
    let findings: Vec<_> = cells.iter().filter(|cell| cell.is_finding()).collect();
    let mut text = format!(
        "### bench: {}, {}\n\n",
        counted(cells.len(), "cell"),
        counted(findings.len(), "finding")
    );
    if !findings.is_empty() {
        let lines = findings.iter().map(|cell| {
            format!(
                "- **{}**: {}\n",
                escaped(&name(cell)),
                escaped(&complaints(cell).join("; "))
            )
        });
        push_while_room(&mut text, lines, LONGEST / 2);
        text.push('\n');
    }
    text.push_str("| Model | Device | Accelerator | Conditions | Verdict | Nodes | Speed | Peak memory | Runtime | Date |\n");
    text.push_str("|---|---|---|---|---|--:|--:|--:|---|---|\n");
    push_while_room(&mut text, cells.iter().map(|cell| row(cell)), LONGEST);
    text
}

fn push_while_room(
    text: &mut String,
    mut lines: impl ExactSizeIterator<Item = String>,
    limit: usize,
) {
    while let Some(line) = lines.next() {
        if text.len() + line.len() > limit {
            return text.push_str(&format!(
                "\n… and {} more; `bench export --format csv` has them all.\n",
                lines.len() + 1
            ));
        }
        text.push_str(&line);
    }
}

fn row(cell: &Measurement) -> String {
    let audit = &cell.audit;
    let expected = if audit.is_failure() && cell.expected_failure.is_some() {
        " (expected)"
    } else {
        ""
    };
    let nodes = audit
        .delegated_ops
        .zip(audit.total_ops)
        .map(|(taken, total)| format!("{taken} of {total}"));
    let speed = cell
        .headline()
        .map(|(metric, estimate)| format!("{} {}", metric.label(), estimate.show(metric)));
    let memory = cell
        .estimate(Metric::PeakMemMb)
        .map(|estimate| Metric::PeakMemMb.show(estimate.median));
    let columns = [
        cell.model.id.clone(),
        cell.device.slug.clone(),
        cell.conditions.accelerator.to_string(),
        particulars(cell).join(", "),
        format!("{}{expected}", cell.verdict()),
        nodes.unwrap_or_default(),
        speed.unwrap_or_default(),
        memory.unwrap_or_default(),
        runtime(cell),
        cell.date.clone(),
    ];
    format!("| {} |\n", columns.map(|text| escaped(&text)).join(" | "))
}

/// Text from a log must not become markup, end the row, or mention somebody.
fn escaped(text: &str) -> String {
    markdown_text(&text.chars().take(400).collect::<String>())
}

/// Text on one line, with nothing that Markdown, its tables or its mathematics would act on.
pub fn markdown_text(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let in_word = |at: Option<usize>| {
        at.and_then(|at| letters.get(at))
            .is_some_and(|letter| letter.is_alphanumeric())
    };
    let pieces = letters
        .iter()
        .enumerate()
        .map(|(at, &letter)| match letter {
            '_' if in_word(at.checked_sub(1)) && in_word(Some(at + 1)) => letter.to_string(),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => format!("\\{letter}"),
            '>' if at == 0 => "&gt;".to_owned(),
            '<' => "&lt;".to_owned(),
            '&' => "&amp;".to_owned(),
            '@' | '#' => format!("{letter}&#8203;"),
            _ if letter.is_control() => " ".to_owned(),
            _ => letter.to_string(),
        });
    pieces.collect()
}
