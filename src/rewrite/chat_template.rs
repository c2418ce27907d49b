//! Repairs of a bundle's chat template.

use super::Rule;

pub static RULES: &[&Rule] = &[];
