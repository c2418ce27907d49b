//! Text and tables for the terminal.

use comfy_table::{Table, presets};

/// A record's or a log's text may hold a terminal's control codes.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn truncated(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A heading, and indented lines under it. `None` without lines.
pub fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> Option<String> {
    let indented = |line: String| format!("\n  {}", printable(&line));
    let lines = String::from_iter(lines.into_iter().map(indented));
    (!lines.is_empty()).then(|| format!("{heading}{lines}"))
}

/// Columns with two spaces between them, and no borders.
pub fn table<Row>(header: &[&str], rows: impl IntoIterator<Item = Row>) -> Table
where
    Row: IntoIterator<Item = String>,
{
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(row.into_iter().map(|text| printable(&text)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table
}
