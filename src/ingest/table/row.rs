//! One row of a table as a card's record of another runtime.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::columns::{ColumnUnit, Field, Role, words};
use super::error::TableError;
use super::grid::{Grid, GridRow};
use super::{dates, numbers};
use crate::catalogue::{Basis, Benchmark, ModelId, Optional, Text};
use crate::record::display::tidy;

const BLANKS: [&str; 10] = [
    "", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none",
];

/// A table's columns and its ways of writing.
pub struct Reader<'a> {
    columns: Vec<(&'a str, Role, Option<ColumnUnit>)>,
    given: &'a BTreeMap<Field, String>,
    decimal_mark: Option<char>,
    date_order: Option<dates::Order>,
}

fn text(cell: &Value) -> Option<String> {
    let text = cell
        .as_str()
        .map_or_else(|| cell.to_string(), |text| text.trim().to_owned());
    (!BLANKS.contains(&&*text.to_lowercase())).then_some(text)
}

fn the_only<T: Ord>(values: BTreeSet<T>) -> Option<T> {
    if values.len() != 1 {
        return None;
    }
    values.into_iter().next()
}

/// What the table does not say is left out of the card.
fn optional<T>(value: Option<T>) -> Optional<T> {
    value.map(|value| Some(value).into()).unwrap_or_default()
}

impl<'a> Reader<'a> {
    pub fn new(grid: &'a Grid, given: &'a BTreeMap<Field, String>) -> Result<Self, TableError> {
        let mut columns: Vec<(&str, Role, _)> = Vec::new();
        for heading in &grid.header {
            let (role, unit) = Role::of(heading);
            let is_unnamed = role == Role::Other(String::new());
            let earlier = columns.iter().find(|(_, held, _)| *held == role);
            if !is_unnamed && let Some((earlier, ..)) = earlier {
                return Err(TableError::Twice((*earlier).to_owned(), heading.clone()));
            }
            columns.push((heading, role, unit));
        }
        let strings_of = |wanted: fn(&Role) -> bool| {
            let cells = (grid.rows.iter()).flat_map(|row| row.cells.iter().zip(&columns));
            let wanted_cells = cells.filter(move |(_, (_, role, _))| wanted(role));
            wanted_cells.filter_map(|(cell, _)| cell.as_str())
        };
        let mark_of = |cell| numbers::mark_shown(&numbers::split(cell).0);
        let marks = BTreeSet::from_iter(strings_of(Role::is_figure).filter_map(mark_of));
        // With no sign of a decimal comma anywhere, `1.234` is what it looks like.
        let is_plain = marks.is_empty()
            && !grid.has_semicolons
            && !strings_of(Role::is_figure).any(|cell| cell.contains(','));
        let orders =
            strings_of(|role| *role == Role::Field(Field::Date)).filter_map(dates::order_shown);
        let date_order = the_only(orders.collect());
        Ok(Self {
            decimal_mark: the_only(marks).or(is_plain.then_some('.')),
            date_order,
            columns,
            given,
        })
    }

    fn position(&self, role: &Role) -> Option<usize> {
        self.columns.iter().position(|(_, held, _)| held == role)
    }

    pub fn stated(&self, row: &GridRow, field: Field) -> Option<String> {
        text(&row.cells[self.position(&Role::Field(field))?])
    }

    fn field(&self, row: &GridRow, field: Field) -> Option<String> {
        let given = self.given.get(&field).cloned();
        if field == Field::Model {
            given.or(self.stated(row, field))
        } else {
            self.stated(row, field).or(given)
        }
    }

    fn required<T>(
        &self,
        row: &GridRow,
        field: Field,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, TableError> {
        let text = self.field(row, field).ok_or_else(|| TableError::Missing {
            row: row.name.clone(),
            field,
        })?;
        let column = self
            .position(&Role::Field(field))
            .map_or(field.flag(), |at| self.columns[at].0.to_owned());
        read(&text).map_err(|cause| TableError::Cell {
            row: row.name.clone(),
            column,
            cause,
        })
    }

    fn bad_cell(&self, row: &GridRow, at: usize, cause: &str) -> TableError {
        let shown = format!("{:.40}", text(&row.cells[at]).unwrap_or_default());
        TableError::Cell {
            row: row.name.clone(),
            column: self.columns[at].0.to_owned(),
            cause: format!("{shown:?} {cause}"),
        }
    }

    /// In the card's unit. Zero is how many tools write a failure, so it is no figure.
    fn figure(&self, row: &GridRow, role: Role) -> Result<Option<f64>, TableError> {
        let at = self.position(&role);
        let Some((at, written)) = at.zip(at.and_then(|at| text(&row.cells[at]))) else {
            return Ok(None);
        };
        let bad = |cause: &str| self.bad_cell(row, at, cause);
        let (number, rest) = numbers::split(&written);
        let value = row.cells[at]
            .as_f64()
            .map_or_else(|| numbers::read(&number, self.decimal_mark), Ok)
            .map_err(bad)?;
        let unit = if rest.is_empty() {
            self.columns[at].2
        } else {
            Some(ColumnUnit::named(rest).ok_or_else(|| bad("is not a number"))?)
        };
        let scale = match (&role, unit) {
            (
                Role::MedianLatency | Role::MeanLatency | Role::Latency,
                Some(ColumnUnit::Time(scale)),
            ) => scale,
            (Role::PeakMemory, Some(ColumnUnit::Memory(scale))) => scale,
            (Role::TokensPerSecond, Some(ColumnUnit::Rate)) => 1.0,
            (Role::Runs, None) if value.fract() == 0.0 && value < 1e15 => 1.0,
            (Role::Runs, _) => return Err(bad("is not a count")),
            (_, None) => return Err(bad("has no unit; put one in the heading, such as ms or MB")),
            (_, Some(_)) => return Err(bad("has a unit of another kind")),
        };
        let value = if scale == 1.0 {
            value
        } else {
            tidy(value * scale)
        };
        if value < 0.0 || !value.is_finite() {
            Err(bad("is out of range"))
        } else {
            Ok((value > 0.0).then_some(value))
        }
    }

    /// As (median, mean). An average is not a median, so a plain latency needs a `statistic`.
    fn latencies(&self, row: &GridRow) -> Result<(Option<f64>, Option<f64>), TableError> {
        let median = self.figure(row, Role::MedianLatency)?;
        let mean = self.figure(row, Role::MeanLatency)?;
        let plain = self.figure(row, Role::Latency)?;
        let Some((plain, at)) = plain.zip(self.position(&Role::Latency)) else {
            return Ok((median, mean));
        };
        match Role::of(&format!("{} ms", self.field(row, Field::Statistic).unwrap_or_default())).0 {
            Role::MedianLatency if median.is_none() => Ok((Some(plain), mean)),
            Role::MeanLatency if mean.is_none() => Ok((median, Some(plain))),
            _ => Err(self.bad_cell(row, at, "could be a median or an average; name the column latency_p50_ms or latency_avg_ms, or add a column `statistic`")),
        }
    }

    /// The columns that the card has no field for.
    fn others(&self, row: &GridRow) -> Result<BTreeMap<String, Value>, TableError> {
        let mut metrics = BTreeMap::new();
        for (at, (cell, (_, role, _))) in row.cells.iter().zip(&self.columns).enumerate() {
            let (Role::Other(name), Some(written)) = (role, text(cell)) else {
                continue;
            };
            if name.is_empty() {
                continue;
            }
            let (number, rest) = numbers::split(&written);
            let reads_with = |mark| numbers::read(&number, Some(mark)).is_ok();
            let is_number = rest.is_empty()
                && !name.contains("version")
                && (reads_with('.') || reads_with(','));
            let value = match cell {
                Value::Number(_) | Value::Bool(_) => cell.clone(),
                Value::String(_) if is_number => match number.parse::<i64>() {
                    Ok(whole) => whole.into(),
                    Err(_) => numbers::read(&number, self.decimal_mark)
                        .map_err(|cause| self.bad_cell(row, at, cause))?
                        .into(),
                },
                _ => written.into(),
            };
            metrics.insert(name.clone(), value);
        }
        Ok(metrics)
    }

    pub fn read(&self, row: &GridRow) -> Result<(ModelId, Benchmark), TableError> {
        let said = |field| optional(self.field(row, field));
        let (median, mean) = self.latencies(row)?;
        let mut metrics = self.others(row)?;
        metrics.extend(mean.map(|mean| ("latency_avg_ms".into(), mean.into())));
        let version = self.field(row, Field::RuntimeVersion);
        metrics.extend(version.map(|version| ("runtime_version".into(), version.into())));
        let figures = Benchmark {
            runtime: Some(self.required(row, Field::Runtime, |text| Ok(text.to_owned()))?).into(),
            device: self.required(row, Field::Device, str::parse)?,
            soc: said(Field::Soc),
            backend: self.required(row, Field::Backend, |text| words(text).join("_").parse())?,
            precision: said(Field::Precision),
            latency_p50_ms: optional(median),
            tokens_per_s: optional(self.figure(row, Role::TokensPerSecond)?),
            peak_mem_mb: optional(self.figure(row, Role::PeakMemory)?),
            metrics: (!metrics.is_empty()).then_some(metrics),
            harness: Text::or_unknown(&self.field(row, Field::Harness).unwrap_or_default()),
            harness_version: said(Field::HarnessVersion),
            runs: optional(self.figure(row, Role::Runs)?.map(|runs| runs as u64)),
            statistic: said(Field::Statistic),
            date: self.required(row, Field::Date, |text| {
                let date = dates::read(text, self.date_order);
                let date = date.map_err(|cause| format!("{text:?} {cause}"))?;
                date.to_string().parse()
            })?,
            provenance: self.required(row, Field::Provenance, |text| {
                let basis = serde_json::from_value::<Basis>(words(text).join("_").into());
                basis.map_err(|_| {
                    format!("{text:?} is none of measured, vendor_doc, inferred and example")
                })
            })?,
            notes: said(Field::Notes),
        };
        let id = |name: &str| (name.parse()).or_else(|why| ModelId::from_name(name).ok_or(why));
        Ok((self.required(row, Field::Model, id)?, figures))
    }
}
