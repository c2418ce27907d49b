//! `--against`: the two sides of one sitting, compared.

use serde_json::{Value, json};

use super::measured;
use crate::compare::{self, Comparison};
use crate::lab::DeviceOutcomes;
use crate::plan::Cell;
use crate::record::Measurement;

pub fn compare(outcomes: &[DeviceOutcomes]) -> Comparison {
    let (mut base, mut new, mut slugs) = (Vec::new(), Vec::new(), Vec::new());
    for own in outcomes {
        let cells = || measured(std::slice::from_ref(own));
        for (cell, measurement) in cells() {
            let mut measurement = measurement.clone();
            // Phones of one model share a name, and one's base must never meet another's new side.
            let slug = &mut measurement.device.slug;
            if let namesakes @ 1.. = slugs.iter().filter(|&&other| other == slug).count() {
                *slug += &format!("-{}", namesakes + 1);
            }
            let mut others = own.iter().map(|(other, _)| other);
            let successor = others.find(|other| other.group == cell.group && !other.is_base);
            match successor.filter(|_| cell.is_base) {
                // Cells are matched by their model's id, which the two sides need not share.
                Some(successor) => {
                    measurement.model.id.clone_from(&successor.subject.info.id);
                    base.push(measurement.into());
                }
                None => new.push(measurement.into()),
            }
        }
        slugs.extend(cells().next().map(|(_, first)| &first.device.slug));
    }
    compare::compare(&Vec::from_iter(&base), &Vec::from_iter(&new), &[])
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
        let is_own = |judged: &&compare::CellComparison| {
            judged
                .new
                .as_ref()
                .is_some_and(|side| side.measurement == measurement.id)
        };
        object["comparison"] = json!(comparison.cells.iter().find(is_own));
    }
    object
}
