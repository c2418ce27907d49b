//! A model that `bench fix` wrote, beside the model that it came from.

use super::table::{Subject, Table};
use crate::compare::{self, Change};
use crate::record::display::bytes;
use crate::record::{Divergence, FixNote, OutputCheck};
use crate::result::{self, CellResult, are_comparable, grouped};
use crate::rewrite::Rule;

pub struct Fix<'a> {
    pub fixed: &'a CellResult,
    pub note: &'a FixNote,
    /// `None` if the original was not measured.
    pub original: Option<&'a CellResult>,
    /// The cells in which both were measured.
    pub cells: Vec<BeforeAndAfter<'a>>,
    pub table: Table<'a>,
}

pub struct BeforeAndAfter<'a> {
    pub before: &'a CellResult,
    pub after: &'a CellResult,
}

/// Each fixed file among the results, with the latest results of it and of its original.
pub fn fixes<'a>(results: &[&'a CellResult]) -> Vec<Fix<'a>> {
    let by_file = grouped(results.iter().copied(), |it| it.model.sha256.as_deref());
    let fixes = by_file.values().filter_map(|results| {
        let note = results[0].model.fixed_from.as_ref()?;
        let all_originals = by_file.get(&Some(&*note.original_sha256));
        let originals = result::latest(all_originals.into_iter().flatten().copied());
        let fixed = result::latest(results.iter().copied());
        let cells = fixed.iter().filter_map(|&after| {
            let paired = all_originals?.iter().find(|it| it.is_paired_with(after));
            let before =
                paired.or_else(|| originals.iter().find(|it| are_comparable(it, after)))?;
            Some(BeforeAndAfter { before, after })
        });
        let mut both = [&originals[..], &fixed].concat();
        both.sort_by_key(|result| (&result.device.slug, result.conditions.accelerator));
        Some(Fix {
            fixed: results[0],
            note,
            original: originals.first().copied(),
            cells: cells.collect(),
            table: Table::of(Subject::ModelAndDevice, both),
        })
    });
    fixes.collect()
}

impl Fix<'_> {
    /// Each rule's name, and what it does if this release knows it.
    pub fn rules(&self) -> Vec<(&str, Option<&'static str>)> {
        let names = self.note.rules.iter().map(String::as_str);
        Vec::from_iter(names.map(|name| (name, Rule::named(name).map(|rule| rule.summary))))
    }

    /// `The file grew from 1.00 MiB to 1.50 MiB (+50.0%).`
    pub fn growth(&self) -> Option<String> {
        let before = self.original?.model.size_bytes?;
        let after = self.fixed.model.size_bytes?;
        if bytes(before) == bytes(after) || before == 0 {
            return Some(format!("The file still has {}.", bytes(after)));
        }
        let verb = if after > before { "grew" } else { "shrank" };
        let change = 100.0 * (after as f64 / before as f64 - 1.0);
        let before = bytes(before);
        let after = bytes(after);
        Some(format!(
            "The file {verb} from {before} to {after} ({change:+.1}%)."
        ))
    }
}

impl BeforeAndAfter<'_> {
    /// What the fix changed in this cell, in whole sentences.
    pub fn gains(&self) -> Vec<String> {
        let Self { before, after } = *self;
        let mut sentences = Vec::new();
        if !before.audit.runs && after.audit.runs {
            sentences.push("The original did not run, and the fixed model does.".to_owned());
        }
        if let (Some(had), Some(has)) = (before.delegation(), after.delegation())
            && before.audit.full_delegation != Some(true)
        {
            sentences.push(format!(
                "The delegate took {had} before, and takes {has} now."
            ));
        }
        let state = |check: OutputCheck| check.name();
        match (
            before.output_check().map(state),
            after.output_check().map(state),
        ) {
            (Some(was), Some(is)) if was != is => {
                sentences.push(format!("The output was {was} before, and is {is} now."));
            }
            (_, Some(is)) => sentences.push(format!("The output is {is}.")),
            (_, None) => {}
        }
        sentences.extend(self.speed_changes());
        sentences
    }

    fn speed_changes(&self) -> Vec<String> {
        let comparison = compare::compare(&[self.before], &[self.after], &[]);
        let figures = comparison.cells.iter().flat_map(|cell| &cell.figures);
        let sentences = figures.map(|figure| {
            let finding = match figure.verdict {
                Change::Faster => "It is faster",
                Change::Slower => "It is slower",
                Change::Same => "Its speed is the same",
                _ => "A change in its speed is not proved",
            };
            let label = figure.metric.label();
            format!("{finding}: {label} {}.", figure.show_change())
        });
        sentences.collect()
    }

    /// The first node of the original whose result was wrong.
    pub fn wrong_node(&self) -> Option<&Divergence> {
        let audit = &self.before.audit;
        let of_graph = audit.parity.iter().flat_map(|it| &it.first_divergence);
        let of_bundle = audit.sections.iter().flat_map(|it| &it.first_divergence);
        of_graph.chain(of_bundle).next()
    }
}
