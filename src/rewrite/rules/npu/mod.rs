//! Rules that only an NPU needs.

use super::Rule;

pub static RULES: &[&Rule] = &[];
