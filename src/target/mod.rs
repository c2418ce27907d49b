//! What each accelerator takes. Nothing else describes a delegate.
//!
//! A new target is one file here with a [`Target`], and the rewrite rules that it lists.

pub mod gpu;
pub mod intel;
pub mod qualcomm;

mod description;

pub use description::{Cure, KnownRefusal, Partitions, Target, WrongKernel};
pub use gpu::GPU;

use crate::record::Accelerator;

pub static ALL: [&Target; 3] = [&GPU, &qualcomm::QUALCOMM, &intel::INTEL];

/// The usual target for an accelerator of this kind.
pub fn of(accelerator: Accelerator) -> Option<&'static Target> {
    ALL.into_iter()
        .find(|target| target.accelerator == accelerator)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::RULES;

    #[test]
    fn the_manual_lists_each_rule_with_its_targets() {
        let page = include_str!("../../docs/rules.md");
        for rule in RULES.iter() {
            let start = format!("| `{}` |", rule.name);
            let row = page.lines().find(|line| line.starts_with(&start));
            let row = row.unwrap_or_else(|| panic!("docs/rules.md lacks {}", rule.name));
            let listed = row.split('|').nth(2).unwrap_or_default();
            for (target, label) in ALL.into_iter().zip(["GPU", "Qualcomm", "Intel"]) {
                let is_for_all = listed.trim() == "any";
                assert!(
                    is_for_all || listed.contains(label) == target.rules.contains(rule),
                    "{row}"
                );
            }
        }
    }
}
