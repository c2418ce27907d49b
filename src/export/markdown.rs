//! GitHub-flavoured Markdown for a pull request: what went wrong first, then one table.

use super::{Named, failure_message, remarks};
use crate::catalogue::without_home_folders;
use crate::record::Metric;
use crate::record::display::counted;
use crate::result::CellResult;

/// GitHub refuses a comment of more than 65,536 characters; this leaves room for a comparison.
const MAX_BYTES: usize = 50_000;

pub fn write(cells: &[Named]) -> String {
    let findings = Vec::from_iter(cells.iter().filter(|cell| cell.result.is_finding()));
    let total = counted(cells.len(), "cell");
    let failed = counted(findings.len(), "finding");
    let mut unsettled = Vec::from_iter(cells.iter().filter(|cell| cell.result.is_unsettled()));
    let mut text = format!("### bench: {total}, {failed}");
    if !unsettled.is_empty() {
        text += &format!(", {} unsettled", unsettled.len());
    }
    text += "\n\n";
    unsettled.retain(|cell| !cell.result.is_finding());
    let mut lines = Vec::new();
    for Named { name, result } in findings {
        lines.push(list_item(name, &failure_message(result)));
    }
    for Named { name, result } in unsettled {
        let doubt = result.output_check_in_words().unwrap_or_default();
        lines.push(list_item(name, &without_home_folders(&doubt)));
    }
    if !lines.is_empty() {
        push_while_room(&mut text, lines.into_iter(), MAX_BYTES / 2);
        text.push('\n');
    }
    let has_quality = cells.iter().any(|it| it.result.quality_summary().is_some());
    let (head, rule) = if has_quality {
        (" Quality |", "--:|")
    } else {
        ("", "")
    };
    text += &format!(
        "| Model | Device | Accelerator | Conditions | Verdict | Nodes | Output | Speed | Peak memory | Runtime | Date |{head}\n\
         |---|---|---|---|---|--:|---|--:|--:|---|---|{rule}\n"
    );
    let rows = cells.iter().map(|cell| row(cell.result, has_quality));
    push_while_room(&mut text, rows, MAX_BYTES);
    text
}

fn list_item(name: &str, message: &str) -> String {
    format!("- **{}**: {}\n", escaped(name), escaped(message))
}

fn push_while_room(text: &mut String, lines: impl ExactSizeIterator<Item = String>, limit: usize) {
    for (left, line) in (1..=lines.len()).rev().zip(lines) {
        if text.len() + line.len() > limit {
            *text += &format!("\n… and {left} more; `bench export --format csv` has them all.\n");
            return;
        }
        *text += &line;
    }
}

fn row(result: &CellResult, has_quality: bool) -> String {
    let audit = &result.audit;
    let is_expected = audit.is_failure() && result.expected_failure().is_some();
    let conditions = [result.conditions.phrases(), remarks(result)].concat();
    let nodes = audit.delegated_ops.zip(audit.total_ops);
    let nodes = nodes.map(|(taken, total)| format!("{taken} of {total}"));
    let speed = result.headline();
    let speed = speed.map(|(metric, it)| format!("{} {}", metric.label(), it.show(metric)));
    let memory = result.figures.get(&Metric::PeakMemMb);
    let mut columns = vec![
        result.model.id.clone(),
        result.device.slug.clone(),
        result.backend.clone(),
        conditions.join(", "),
        result.verdict().to_string() + if is_expected { " (expected)" } else { "" },
        nodes.unwrap_or_default(),
        result.output_check().map_or("", |it| it.name()).to_owned(),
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
    let mut escaped = String::with_capacity(text.len());
    for (at, letter) in text.char_indices() {
        let is_inside_word = || {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        match letter {
            '_' if is_inside_word() => escaped.push(letter),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', letter]),
            '>' if at == 0 => escaped += "&gt;",
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '@' | '#' => escaped += &format!("{letter}&#8203;"),
            control if control.is_control() => escaped.push(' '),
            _ => escaped.push(letter),
        }
    }
    escaped
}
