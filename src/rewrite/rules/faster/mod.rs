//! Exact rules that only gain speed.

use super::Rule;

pub static RULES: &[&Rule] = &[];
