//! What one of the doctor's checks found.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Some runs are possible, but not all.
    Note,
    Fail,
}

pub type Finding = (Level, String);

impl Level {
    pub(super) fn because(self, detail: impl ToString) -> Finding {
        (self, detail.to_string())
    }
}
