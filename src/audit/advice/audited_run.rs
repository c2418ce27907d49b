//! What advice follows from.

use crate::audit::title;
use crate::model::Model;
use crate::parse::Facts;
use crate::record::{Accelerator, Audit};

pub struct AuditedRun<'a> {
    pub audit: &'a Audit,
    pub facts: &'a Facts,
    /// `None` where nothing says which was asked for.
    pub accelerator: Option<Accelerator>,
    pub model: Option<&'a Model>,
}

impl AuditedRun<'_> {
    /// `GPU`, or `accelerator` where it is unknown.
    pub fn place(&self) -> &'static str {
        self.accelerator.map_or("accelerator", title)
    }
}

/// `A, B, C and 4 more`
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if rest.len() > 1 => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
