//! Finds the header and the rows of data among whatever else the file holds.

use serde_json::{Map, Value};

use super::columns::{ColumnUnit, Field, Role};
use super::error::{MAX_BYTES, MAX_COLUMNS, MAX_HEADING_BYTES, MAX_ROWS, TableError};

pub struct Grid {
    pub header: Vec<String>,
    pub rows: Vec<GridRow>,
    pub summary_rows: Vec<String>,
    /// Spreadsheets separate with semicolons where the comma is the decimal mark.
    pub has_semicolons: bool,
}

/// As many cells as the header has. Those of a CSV file are all strings.
pub struct GridRow {
    /// `line 3`, or `row 3` in JSON.
    pub name: String,
    pub cells: Vec<Value>,
}

pub fn read(bytes: &[u8]) -> Result<Grid, TableError> {
    if bytes.len() > MAX_BYTES {
        return Err(TableError::TooLarge);
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        return Err(TableError::Encoding);
    }
    let grid = if text.trim_start().starts_with(['[', '{']) {
        json(&text)?
    } else {
        let mut readings = b",;\t|"
            .iter()
            .filter_map(|&separator| csv(&text, separator).transpose());
        readings.next().ok_or(TableError::NoHeader)??
    };
    short_enough(&grid.header)?;
    if grid.rows.is_empty() {
        return Err(TableError::NoRows);
    }
    Ok(grid)
}

/// Headings and shared values are copied into every row.
fn short_enough<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<(), TableError> {
    let fits = |text: &String| text.len() <= MAX_HEADING_BYTES;
    within_limits(texts.into_iter().all(fits))
}

fn within_limits(fits: bool) -> Result<(), TableError> {
    fits.then_some(()).ok_or(TableError::TooLarge)
}

/// A title may mention one of our names; a header has a figure and something else.
fn is_header(cells: &[String]) -> bool {
    let roles: Vec<Role> = cells.iter().map(|cell| Role::of(cell).0).collect();
    let known = roles.iter().filter(|role| !matches!(role, Role::Other(_)));
    roles.iter().any(Role::is_figure) && known.count() > 1
}

/// The trimmed cells of each record, with the byte at which it starts.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (usize, Vec<String>)> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false);
    let reader = builder.flexible(true).from_reader(text.as_bytes());
    reader.into_records().flatten().map(|record| {
        let start = record.position().map_or(0, |it| it.byte() as usize);
        let cells = record.iter().map(|cell| cell.trim().to_owned());
        (start, cells.collect())
    })
}

/// `None` if no header shows with this separator.
fn csv(text: &str, separator: u8) -> Result<Option<Grid>, TableError> {
    let mut records = records(text, separator);
    let mut first_rows = records.by_ref().take(MAX_ROWS).map(|(_, cells)| cells);
    let Some(mut header) = first_rows.find(|cells| is_header(cells)) else {
        return Ok(None);
    };
    // Spreadsheets pad every row to the widest one that was ever used.
    while header.pop_if(|name| name.is_empty()).is_some() {}
    let repeated = header.clone();
    let mut rows = Vec::new();
    let mut summary_rows = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    for (start, mut cells) in
        records.filter(|(_, cells)| is_data(cells) && !cells.starts_with(&repeated))
    {
        // A record starts at the empty lines before it.
        let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let name = format!("line {line}");
        if is_summary(&header, &cells) {
            within_limits(summary_rows.len() <= MAX_ROWS)?;
            summary_rows.push(name);
            continue;
        }
        if cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            return Err(TableError::Ragged { row: name });
        }
        cells.resize(header.len(), String::new());
        let is_unit = |cell: &String| cell.is_empty() || ColumnUnit::is_heading(cell);
        if rows.is_empty() && cells.iter().all(is_unit) {
            for (name, unit) in header.iter_mut().zip(&cells) {
                *name = format!("{name} {unit}").trim().to_owned();
            }
            continue;
        }
        rows.push(GridRow {
            name,
            cells: cells.into_iter().map(Value::String).collect(),
        });
        within_limits(rows.len() <= MAX_ROWS && header.len() <= MAX_COLUMNS)?;
    }
    Ok(Some(Grid {
        header,
        rows,
        summary_rows,
        has_semicolons: separator == b';',
    }))
}

fn is_filled(cell: &str) -> bool {
    cell.contains(|letter| !"-=_:+*` ".contains(letter))
}

/// Not an empty row, a rule or a comment.
fn is_data(cells: &[String]) -> bool {
    let is_comment = cells
        .first()
        .is_some_and(|cell| cell.starts_with("# ") || cell == "#");
    !is_comment && cells.iter().any(|cell| is_filled(cell))
}

/// Whether the row begins with a word such as `Total`, and does not say what was measured.
/// A model, a device or a statistic may be called `average` too.
fn is_summary(header: &[String], cells: &[String]) -> bool {
    const WORDS: [&str; 5] = ["total", "totals", "grand total", "sum", "average"];
    let Some(first) = cells.iter().position(|cell| is_filled(cell)) else {
        return false;
    };
    if !WORDS.contains(&&*cells[first].trim_end_matches(':').to_lowercase()) {
        return false;
    }
    let mut labels = Vec::new();
    for (column, heading) in header.iter().enumerate() {
        match Role::of(heading).0 {
            Role::Field(Field::Statistic) if column == first => return false,
            Role::Field(Field::Model | Field::Runtime | Field::Device | Field::Backend)
                if column != first =>
            {
                labels.push(cells.get(column).is_some_and(|cell| is_filled(cell)));
            }
            _ => {}
        }
    }
    labels.is_empty() || labels.contains(&false)
}

/// A list of objects, one object a line, or an object that holds the list and what its rows share.
fn json_rows(text: &str) -> Result<Vec<Map<String, Value>>, TableError> {
    let mut objects = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        let (mut shared, list) = match value.map_err(TableError::Json)? {
            Value::Array(list) => (Map::new(), list),
            Value::Object(mut outer) => {
                let mut lists = ["cross_runtime", "results", "rows", "data"].into_iter();
                match lists.find_map(|key| outer.remove(key)) {
                    Some(Value::Array(list)) => (outer, list),
                    _ => (Map::new(), vec![Value::Object(outer)]),
                }
            }
            _ => return Err(TableError::NoHeader),
        };
        shared.retain(|key, _| matches!(Role::of(key).0, Role::Field(_)));
        short_enough(&[Value::Object(shared.clone()).to_string()])?;
        for item in list {
            let Value::Object(own) = item else {
                return Err(TableError::NoHeader);
            };
            short_enough(own.keys())?;
            let mut object = shared.clone();
            for (key, value) in own {
                let nested = |(name, value)| (format!("{key}.{name}"), value);
                match value {
                    Value::Object(inner) => object.extend(inner.into_iter().map(nested)),
                    value => drop(object.insert(key, value)),
                }
            }
            objects.push(object);
            within_limits(objects.len() <= MAX_ROWS)?;
        }
    }
    Ok(objects)
}

fn json(text: &str) -> Result<Grid, TableError> {
    let objects = json_rows(text)?;
    let header = std::collections::BTreeSet::from_iter(objects.iter().flat_map(Map::keys).cloned());
    let header = Vec::from_iter(header);
    if !is_header(&header) {
        return Err(TableError::NoHeader);
    }
    within_limits(header.len() <= MAX_COLUMNS)?;
    let filled = (1..).zip(objects).filter(|(_, object)| !object.is_empty());
    let rows = filled.map(|(number, mut object)| GridRow {
        name: format!("row {number}"),
        cells: Vec::from_iter(
            header
                .iter()
                .map(|it| object.remove(it).unwrap_or_default()),
        ),
    });
    Ok(Grid {
        rows: rows.collect(),
        header,
        summary_rows: Vec::new(),
        has_semicolons: false,
    })
}
