//! The result of `bench compare`, as a page.

use std::collections::BTreeSet;
use std::path::Path;

use askama::Template;

use super::{Frame, Reach};
use crate::compare::{
    CellComparison as Cell, ComparedResult as Side, Comparison, FigureComparison as Figure,
    LEAST_CHANGE,
};
use crate::record::Measurement;
use crate::record::display::{capitalized, counted, number, percent};
use crate::report::change::Tone;
use crate::report::{address, chart};

/// A comparison, and its sides as the user named them.
pub struct Compared<'a> {
    pub base: &'a str,
    pub new: &'a str,
    pub comparison: &'a Comparison,
}

#[derive(Template)]
#[template(path = "comparison.html", whitespace = "minimize")]
pub struct ComparisonPage<'a> {
    frame: Frame<'a>,
    compared: &'a Compared<'a>,
    /// The worst first.
    cells: Vec<((Tone, String), &'a Cell)>,
    notes: Vec<&'a str>,
    scale: f64,
    with_pages: BTreeSet<&'a str>,
}

impl<'a> ComparisonPage<'a> {
    /// `on_site` holds the measurements that have a page to link to.
    pub fn new(frame: Frame<'a>, compared: &'a Compared<'a>, on_site: &'a [Measurement]) -> Self {
        let all = &compared.comparison.cells;
        let mut cells: Vec<_> = all.iter().map(|cell| (Tone::of(cell), cell)).collect();
        cells.sort_by_key(|((tone, _), cell)| (*tone, cell.base.is_none()));
        let notes: BTreeSet<_> = all
            .iter()
            .flat_map(|cell| &cell.notes)
            .map(String::as_str)
            .collect();
        Self {
            frame,
            compared,
            cells,
            notes: notes.into_iter().collect(),
            scale: chart::comparison::scale(all.iter().flat_map(|cell| &cell.figures)),
            with_pages: on_site.iter().map(|measurement| &*measurement.id).collect(),
        }
    }

    /// The banner's tone and words.
    fn outcome(&self) -> (Tone, String) {
        let comparison = self.compared.comparison;
        let count = |tone| {
            self.cells
                .iter()
                .filter(|((theirs, _), _)| *theirs == tone)
                .count()
        };
        match (count(Tone::Worse), comparison.has_refusals()) {
            (0, true) => (
                Tone::Neutral,
                "Some cells were measured under unlike conditions".into(),
            ),
            (0, false) if count(Tone::Better) > 0 => {
                (Tone::Better, "Faster, and no regression was found".into())
            }
            (0, false) => (Tone::Neutral, "No regression was found".into()),
            (worse, _) => (
                Tone::Worse,
                format!("The gate fails on {}", counted(worse, "cell")),
            ),
        }
    }

    fn page_of(&self, side: &Side) -> Option<String> {
        self.with_pages
            .get(&*side.measurement)
            .map(|id| address::measurement(id))
    }

    fn note_number(&self, note: &str) -> usize {
        self.notes.partition_point(|&other| other < note) + 1
    }

    fn shift(&self, figure: &Figure) -> String {
        chart::comparison::shift(figure, self.scale).unwrap_or_default()
    }
}

fn sides(cell: &Cell) -> [(&'static str, Option<&Side>); 2] {
    [("Base", cell.base.as_ref()), ("New", cell.new.as_ref())]
}

/// An absolute path loses its folders, which may name the user.
fn short(side: &str) -> String {
    let path = Path::new(side);
    match path.file_name().filter(|_| path.is_absolute()) {
        Some(name) => name.display().to_string(),
        None => side.to_owned(),
    }
}
