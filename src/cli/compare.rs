//! `bench compare`

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Status;
use super::output::{Stdout, say};
use super::text::printable;
use crate::compare::{CellComparison, Comparison, FigureComparison};
use crate::ingest;
use crate::record::display::number;
use crate::report::{Compared, comparison_page};

#[derive(clap::Args)]
#[command(
    after_help = "Each side is a folder of records, a run file, a runtime version, or the id of a run or a
measurement. The beginning of an id is enough. Exits 1 on a finding, such as a regression, lost
delegation or a new failure, and 2 if the sides were measured under different conditions.

Examples:
  bench compare main/records records
  bench compare 0.16.0 0.18.1 --json
  bench compare 20260904T101500Z"
)]
pub struct Args {
    /// The old results. Given alone, the id of a `bench run --against`
    base: String,
    /// The new results
    new: Option<String>,
    /// Where to look up versions and ids
    #[arg(long, value_name = "DIR", default_value = "records")]
    records: PathBuf,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
    /// Also write the comparison as a page that needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let (compared, status) = between(&args.base, args.new.as_deref(), &args.records)?;
    let text = if args.json {
        serde_json::to_string_pretty(&compared.comparison)? + "\n"
    } else {
        show(&compared.comparison)
    };
    Stdout.write_all(text.as_bytes())?;
    if let Some(path) = &args.html {
        let page = comparison_page(&compared)?;
        std::fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(status.max(status_of(&compared.comparison)))
}

/// Compares the sides that the user named. The status tells whether all of them could be read.
pub fn between<'a>(
    base: &'a str,
    new: Option<&'a str>,
    records: &Path,
) -> anyhow::Result<(Compared<'a>, Status)> {
    let mut status = Status::AllWell;
    let comparison = ingest::compare_named(base, new, records, |problem| {
        say!("error: {problem}");
        status = Status::BadInput;
    })?;
    let compared = Compared {
        base: if new.is_some() { base } else { "base" },
        new: new.unwrap_or("new"),
        comparison,
    };
    Ok((compared, status))
}

/// The exit status that a comparison calls for.
pub fn status_of(comparison: &Comparison) -> Status {
    let refused = Status::BadInput.when(comparison.has_refusals());
    refused.max(Status::Finding.when(comparison.has_findings()))
}

/// A comparison for the terminal. A note that many cells share is printed once.
pub fn show(comparison: &Comparison) -> String {
    let mut text = String::new();
    let mut footnotes = String::new();
    let mut numbers = HashMap::new();
    for cell in &comparison.cells {
        text += &format!("{:<12}  {}", cell.verdict, printable(&heading(cell)));
        for note in &cell.notes {
            let next = numbers.len() + 1;
            let number = *numbers.entry(note).or_insert(next);
            if number == next {
                footnotes += &format!("[{number}] {note}\n");
            }
            text += &format!(" [{number}]");
        }
        text += "\n";
        let figures = cell.figures.iter().map(figure);
        let differences = cell.differences.iter().map(ToString::to_string);
        let findings = cell.findings.iter().map(|finding| format!("! {finding}"));
        let doubt = cell.doubt.iter().map(|doubt| format!("? {doubt}"));
        for line in figures.chain(differences).chain(findings).chain(doubt) {
            text += &format!("{:16}{}\n", "", printable(&line));
        }
    }
    let summary = comparison.summary();
    let conclusion = comparison.conclusion();
    format!("{text}{footnotes}{summary}\n{conclusion}.\n")
}

fn heading(cell: &CellComparison) -> String {
    let mut about = Vec::from_iter(cell.conditions.iter().map(String::as_str));
    about.extend(&cell.disclaimers);
    if about.is_empty() {
        cell.title()
    } else {
        format!("{} ({})", cell.title(), about.join(", "))
    }
}

fn figure(figure: &FigureComparison) -> String {
    let [base, new] = [figure.base, figure.new].map(|side| figure.metric.show(side.median));
    let label = figure.metric.label();
    let change = figure.show_change();
    let p = (figure.p_holm).map_or(String::new(), |p| format!(", p {}", number(p)));
    format!("{label} {base} → {new}: {change}{p}")
}
