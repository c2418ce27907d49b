//! What is asked of a language model.

use super::Cell;

/// The part of a cell that only our own runner can do.
pub fn needs_builtin_runner(cell: &Cell) -> Option<&'static str> {
    let conditions = &cell.conditions;
    let is_task = cell.subject.is_language_model() && cell.subject.entry.data.is_some();
    let flags = [
        ("--depth", conditions.depth.is_some()),
        ("--image", conditions.image.is_some()),
        ("--audio", conditions.audio.is_some()),
        ("--speculative", conditions.speculative.is_some()),
        ("a language model's --data", is_task),
    ];
    let used = flags.into_iter().find(|(_, is_used)| *is_used);
    used.map(|(flag, _)| flag)
}
