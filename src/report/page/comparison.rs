//! A comparison: as a page of its own, or as a part of a run's page.

use std::collections::BTreeSet;
use std::path::Path;

use askama::Template;

use super::{Frame, Reach};
use crate::compare::{
    CellComparison, ComparedResult, Comparison, FigureComparison, LEAST_CHANGE, Test,
};
use crate::record::display::{capitalized, number, percent};
use crate::report::address;
use crate::report::badge::Badge;
use crate::report::change::{self, Tone};
use crate::result::CellResult;

/// The ends of the scale on which changes are drawn, as shares. Greater changes stop at the last.
const SCALES: [f64; 4] = [0.1, 0.25, 0.5, 1.0];

/// A comparison, and its sides as the user named them.
pub struct Compared<'a> {
    pub base: &'a str,
    pub new: &'a str,
    pub comparison: Comparison,
}

#[derive(Template)]
#[template(path = "comparison.html", whitespace = "minimize")]
pub struct ComparisonPage<'a> {
    frame: Frame<'a>,
    base: String,
    new: String,
    table: ComparisonTable<'a>,
}

#[derive(Template)]
#[template(path = "comparison-table.html", whitespace = "minimize")]
pub struct ComparisonTable<'a> {
    frame: Frame<'a>,
    comparison: &'a Comparison,
    /// The worst first.
    cells: Vec<&'a CellComparison>,
    /// Sorted, and each once.
    notes: Vec<&'a String>,
    scale: f64,
    with_pages: BTreeSet<&'a str>,
}

impl<'a> ComparisonPage<'a> {
    /// `on_site` holds the results that have a page to link to.
    pub fn new(frame: Frame<'a>, compared: &'a Compared, on_site: &'a [CellResult]) -> Self {
        Self {
            frame,
            base: without_folders(compared.base),
            new: without_folders(compared.new),
            table: ComparisonTable::new(frame, &compared.comparison, on_site.iter()),
        }
    }

    /// The addresses that it links to, besides those that every site has.
    pub fn links(&self) -> Vec<String> {
        let table = &self.table;
        let sides = table
            .cells
            .iter()
            .flat_map(|it| it.base.iter().chain(&it.new));
        let mut links = Vec::from_iter(sides.filter_map(|side| table.page_of(side)));
        if self.frame.reach == (Reach::WholeSite { has_runs: true }) {
            links.push(address::RUNS.to_owned());
        }
        links
    }
}

impl<'a> ComparisonTable<'a> {
    pub fn new(
        frame: Frame<'a>,
        comparison: &'a Comparison,
        on_site: impl Iterator<Item = &'a CellResult>,
    ) -> Self {
        let mut cells = Vec::from_iter(&comparison.cells);
        cells.sort_by_key(|cell| (Tone::of(cell), cell.base.is_none()));
        let ends = cells.iter().flat_map(|cell| &cell.figures).flat_map(span);
        let widest = ends.map(f64::abs).fold(0.0, f64::max);
        let scale = SCALES.into_iter().find(|&scale| scale >= widest);
        let notes = BTreeSet::from_iter(cells.iter().flat_map(|cell| &cell.notes));
        Self {
            frame,
            comparison,
            notes: Vec::from_iter(notes),
            cells,
            scale: scale.unwrap_or(1.0),
            with_pages: on_site.map(|result| &*result.id).collect(),
        }
    }

    fn page_of(&self, side: &ComparedResult) -> Option<String> {
        Some(address::measurement(self.with_pages.get(&*side.id)?))
    }

    fn note_number(&self, note: &String) -> usize {
        self.notes.partition_point(|&other| other <= note)
    }

    /// Where a change and its interval lie on the scale, as a style.
    fn positions(&self, figure: &FigureComparison) -> String {
        let [low, high] = span(figure);
        let [low, at, high, band] = [low, figure.change, high, LEAST_CHANGE]
            .map(|share| (share / self.scale).clamp(-1.0, 1.0));
        format!("--low:{low:.3};--at:{at:.3};--high:{high:.3};--band:{band:.3}")
    }
}

fn sides(cell: &CellComparison) -> [(&'static str, Option<&ComparedResult>); 2] {
    [("Base", cell.base.as_ref()), ("New", cell.new.as_ref())]
}

fn badge(side: &ComparedResult) -> Badge {
    Badge::of(side.verdict, side.output_check)
}

fn span(figure: &FigureComparison) -> [f64; 2] {
    figure.interval.map_or([figure.change; 2], Into::into)
}

/// What a change rests on. It is not the ratio of the two medians, and the reader must be told why.
fn basis(figure: &FigureComparison) -> String {
    let [base, new] = [figure.base, figure.new].map(|side| figure.metric.show(side.median));
    let p = (figure.p_holm).map_or(String::new(), |p| format!("; p = {}", number(p)));
    match figure.test {
        Some(Test::Sign) => format!(
            "The median change within pairs of launches that ran next to each other{p}. Each side's own median: {base} → {new}."
        ),
        Some(Test::RankSum) => format!(
            "The median change over all pairs of a base and a new launch{p}. Each side's own median: {base} → {new}."
        ),
        None => format!("{base} → {new}. No test was applied."),
    }
}

/// An absolute path loses its folders, which may name the user.
fn without_folders(side: &str) -> String {
    let path = Path::new(side);
    match path.file_name() {
        Some(name) if path.is_absolute() => name.display().to_string(),
        _ => side.to_owned(),
    }
}
