//! GitHub-flavoured Markdown for a pull request: what went wrong first, then one table.

use super::{Named, complaint, remarks};
use crate::record::Metric;
use crate::record::display::counted;
use crate::result::CellResult;

/// GitHub refuses a comment of more than 65,536 characters; this leaves room for a comparison.
const MAX_BYTES: usize = 50_000;

pub fn write(cells: &[Named]) -> String {
    let findings = Vec::from_iter(cells.iter().filter(|cell| cell.result.is_finding()));
    let counts = [
        counted(cells.len(), "cell"),
        counted(findings.len(), "finding"),
    ];
    let mut text = format!("### bench: {}\n\n", counts.join(", "));
    if !findings.is_empty() {
        let lines = findings.iter().map(|Named { name, result }| {
            format!("- **{}**: {}\n", escaped(name), escaped(&complaint(result)))
        });
        push_while_room(&mut text, lines, MAX_BYTES / 2);
        text.push('\n');
    }
    let has_quality = cells.iter().any(|it| it.result.quality_summary().is_some());
    let (head, rule) = if has_quality {
        (" Quality |", "--:|")
    } else {
        ("", "")
    };
    text += &format!(
        "| Model | Device | Accelerator | Conditions | Verdict | Nodes | Speed | Peak memory | Runtime | Date |{head}\n\
         |---|---|---|---|---|--:|--:|--:|---|---|{rule}\n"
    );
    let rows = cells.iter().map(|cell| row(cell.result, has_quality));
    push_while_room(&mut text, rows, MAX_BYTES);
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

fn row(result: &CellResult, has_quality: bool) -> String {
    let audit = &result.audit;
    let is_expected = audit.is_failure() && result.expected_failure().is_some();
    let nodes = audit.delegated_ops.zip(audit.total_ops);
    let speed = result
        .headline()
        .map(|(metric, it)| format!("{} {}", metric.label(), it.show(metric)));
    let memory = result.figures.get(&Metric::PeakMemMb);
    let mut columns = vec![
        result.model.id.clone(),
        result.device.slug.clone(),
        result.backend.clone(),
        [result.conditions.phrases(), remarks(result)]
            .concat()
            .join(", "),
        result.verdict().to_string() + if is_expected { " (expected)" } else { "" },
        nodes.map_or(String::new(), |(taken, total)| {
            format!("{taken} of {total}")
        }),
        speed.unwrap_or_default(),
        memory.map_or(String::new(), |it| Metric::PeakMemMb.show(it.median)),
        result.setup.runtime_name(),
        result.date.to_string(),
    ];
    columns.extend(has_quality.then(|| result.quality_summary().unwrap_or_default()));
    let columns = Vec::from_iter(columns.iter().map(|text| escaped(text)));
    format!("| {} |\n", columns.join(" | "))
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
