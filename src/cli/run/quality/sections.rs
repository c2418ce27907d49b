//! Where each signature of a bundle ran, and the verdict on it.

use crate::cli::text::{printable, table};
use crate::record::{OutputCheck, SectionCheck};

/// `None` unless there is more to say than the run's table does: a second model, or a doubt.
pub fn of(label: &str, sections: &[SectionCheck]) -> Option<String> {
    let is_notable = |it: &SectionCheck| {
        it.section != SectionCheck::MAIN || it.output_check > OutputCheck::Right
    };
    if !sections.iter().any(is_notable) {
        return None;
    }
    let header = ["Section", "Signature", "Runs on", "Delegated", "Output"];
    let rows = table(&header, sections.iter().map(row)).trim_fmt();
    Some(format!("\nSections of {}:\n{rows}\n", printable(label)))
}

fn row(section: &SectionCheck) -> [String; 5] {
    let counts = section.delegated_ops.zip(section.total_ops);
    [
        section.section.clone(),
        section.signature.clone(),
        section.accelerator.to_string(),
        counts.map_or("-".to_owned(), |(taken, total)| {
            format!("{taken} of {total}")
        }),
        section.output_check.name().to_owned(),
    ]
}
