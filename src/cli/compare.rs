//! `bench compare`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Status;
use super::output::{Stdout, say};
use crate::compare::{CellComparison, Comparison};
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
    /// The side to compare against; alone, the id of a `bench run --against`
    base: String,
    /// The side to judge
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
    let (comparison, status) = between(&args.base, args.new.as_deref(), &args.records)?;
    let text = if args.json {
        serde_json::to_string_pretty(&comparison)? + "\n"
    } else {
        show(&comparison)
    };
    Stdout.write_all(text.as_bytes())?;
    if let Some(path) = &args.html {
        let (base, new) = args
            .new
            .as_ref()
            .map_or(("base", "new"), |new| (&args.base, new));
        let page = comparison_page(&Compared {
            base,
            new,
            comparison: &comparison,
        })?;
        std::fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(status.max(status_of(&comparison)))
}

/// Compares the sides that the user named. The status tells whether all of them could be read.
pub fn between(
    base: &str,
    new: Option<&str>,
    records: &Path,
) -> anyhow::Result<(Comparison, Status)> {
    let mut status = Status::AllWell;
    let comparison = ingest::compare_named(base, new, records, |problem| {
        say!("error: {problem}");
        status = Status::BadInput;
    })?;
    Ok((comparison, status))
}

/// The exit status that a comparison calls for.
pub fn status_of(comparison: &Comparison) -> Status {
    match (comparison.has_refusals(), comparison.has_findings()) {
        (true, _) => Status::BadInput,
        (false, true) => Status::Finding,
        (false, false) => Status::AllWell,
    }
}

/// A comparison for the terminal. A note that many cells share is printed once.
pub fn show(comparison: &Comparison) -> String {
    let mut notes = Vec::new();
    let mut text = String::new();
    for cell in &comparison.cells {
        let mut marks = String::new();
        for note in &cell.notes {
            if !notes.contains(&note) {
                notes.push(note);
            }
            marks += &format!(
                " [{}]",
                notes.iter().take_while(|known| **known != note).count() + 1
            );
        }
        text += &format!("{:<12}  {}{marks}\n", cell.verdict, heading(cell));
        let figures = cell.figures.iter().map(|figure| {
            let metric = figure.metric;
            let p = figure
                .p_holm
                .map_or(String::new(), |p| format!(", p {}", number(p)));
            let (base, new) = (
                metric.show(figure.base.median),
                metric.show(figure.new.median),
            );
            format!(
                "{} {base} → {new}: {}{p}",
                metric.label(),
                figure.show_change()
            )
        });
        let differences = cell.differences.iter().map(ToString::to_string);
        for line in figures
            .chain(differences)
            .chain(cell.findings.iter().map(|finding| format!("! {finding}")))
        {
            text += &format!("{:12}    {line}\n", "");
        }
    }
    for (index, note) in notes.iter().enumerate() {
        text += &format!("[{}] {note}\n", index + 1);
    }
    format!(
        "{text}{}\n{}.\n",
        comparison.summary(),
        comparison.conclusion()
    )
}

fn heading(cell: &CellComparison) -> String {
    let about: Vec<&str> = cell
        .conditions
        .iter()
        .map(String::as_str)
        .chain(cell.disclaimers.iter().copied())
        .collect();
    if about.is_empty() {
        cell.title()
    } else {
        format!("{} ({})", cell.title(), about.join(", "))
    }
}
