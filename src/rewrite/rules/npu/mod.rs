//! Rules that only an NPU needs. Each fault was seen on Qualcomm's emulator.

pub mod booleans;
pub mod integers;
pub mod pad_values;
pub mod unused_results;
pub mod update_slices;
pub mod weights;

// What the rules need. Each one starts with `use super::*`.
use super::*;

pub static RULES: &[&Rule] = &[
    &weights::RULE,
    &booleans::RULE,
    &integers::RULE,
    &pad_values::RULE,
    &unused_results::RULE,
    &update_slices::RULE,
];

impl EditableGraph<'_> {
    /// Compares a tensor with a number.
    fn compare(&mut self, op: &'static str, x: Id, number: f64) -> Option<Id> {
        let number = self.constant(self.data_type(x), &[], [number])?;
        self.emit(op, &[x, number], &[], Plain(BOOL))
    }
}
