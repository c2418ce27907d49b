//! Other runtimes' figures, from a CSV or JSON table as a person or a spreadsheet saves it.

mod columns;
mod dates;
mod error;
mod grid;
mod numbers;
mod row;

use std::collections::{BTreeMap, BTreeSet};

use crate::catalogue::{Benchmark, ModelId};
pub use columns::Field;
pub use error::{MAX_BYTES, TableError};

/// What a table holds.
pub struct ParsedTable {
    pub models: BTreeMap<ModelId, Vec<Benchmark>>,
    /// The names of the rows that sum up other rows: `line 7`.
    pub summary_rows: Vec<String>,
}

/// Reads each model's rows. `given` fills what a row leaves empty; its model id renames the table's one model.
pub fn read(bytes: &[u8], given: &BTreeMap<Field, String>) -> Result<ParsedTable, TableError> {
    let grid = grid::read(bytes)?;
    let reader = row::Reader::new(&grid, given)?;
    let names: BTreeSet<String> = grid
        .rows
        .iter()
        .filter_map(|row| reader.stated(row, Field::Model))
        .collect();
    if given.contains_key(&Field::Model) && names.len() > 1 {
        return Err(TableError::SeveralModels(Vec::from_iter(names).join(", ")));
    }
    let mut by_id = BTreeMap::new();
    for name in &names {
        if let Some(other) = ModelId::from_name(name).and_then(|id| by_id.insert(id, name))
            && columns::words(other) != columns::words(name)
        {
            return Err(TableError::SameId(other.clone(), name.clone()));
        }
    }
    let mut models: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in &grid.rows {
        let (model, figures) = reader.read(row)?;
        models.entry(model).or_default().push(figures);
    }
    Ok(ParsedTable {
        models,
        summary_rows: grid.summary_rows,
    })
}

#[cfg(test)]
mod tests;
