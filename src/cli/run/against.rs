//! `--against`: the two sides of one sitting, compared.

use serde_json::{Value, json};

use super::measured;
use crate::compare::{self, Comparison};
use crate::lab::Outcomes;
use crate::plan::Cell;
use crate::record::Measurement;

pub fn compare(outcomes: &[Outcomes]) -> Comparison {
    let (mut base, mut new) = (Vec::new(), Vec::new());
    for (cell, measurement) in measured(outcomes) {
        let mut group = outcomes.iter().flatten().map(|(other, _)| other);
        let successor = group.find(|other| other.group == cell.group && !other.is_base);
        match successor.filter(|_| cell.is_base) {
            // Cells are matched by their model's id, which the two sides need not share.
            Some(successor) => {
                let mut renamed = measurement.clone();
                renamed.model.id.clone_from(&successor.subject.info.id);
                base.push(renamed);
            }
            None => new.push(measurement),
        }
    }
    compare::compare(&Vec::from_iter(&base), &new, &[])
}

/// Adds to a cell's JSON its side and, on the new side, how it compares.
pub fn annotated(
    mut object: Value,
    cell: &Cell,
    measurement: &Measurement,
    comparison: Option<&Comparison>,
) -> Value {
    if let Some(comparison) = comparison {
        object["side"] = json!(if cell.is_base { "base" } else { "new" });
        let is_own = |judged: &&compare::Cell| {
            judged
                .new
                .as_ref()
                .is_some_and(|side| side.measurement == measurement.id)
        };
        object["comparison"] = json!(comparison.cells.iter().find(is_own));
    }
    object
}
