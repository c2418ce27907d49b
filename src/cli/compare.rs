//! `bench compare`

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::Status;
use super::output::{Stdout, say};
use crate::compare::{self, Cell, Comparison};
use crate::record::Measurement;
use crate::record::display::number;
use crate::report::{Compared, comparison_page};
use crate::store;

#[derive(clap::Args)]
#[command(
    after_help = "Each side is a folder of records, a run file, a runtime version, or the id of a sitting (one
`bench run`) or a measurement; its beginning is enough. Exits 1 on a regression, lost delegation,
lost parity, a new failure or a vanished cell, and 2 if conditions differ.

Examples:
  bench compare main/records records
  bench compare 0.16.0 0.18.1 --json"
)]
pub struct Args {
    /// The side to compare against
    base: String,
    /// The side to judge
    new: String,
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
    let (base, new) = (&*args.base, &*args.new);
    let (comparison, status) = between(base, new, &args.records)?;
    let text = if args.json {
        serde_json::to_string_pretty(&comparison)? + "\n"
    } else {
        show(&comparison)
    };
    Stdout.write_all(text.as_bytes())?;
    if let Some(path) = &args.html {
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
pub fn between(base: &str, new: &str, records: &Path) -> anyhow::Result<(Comparison, Status)> {
    let is_model = |side: &str| {
        Path::new(side).is_file() && (side.ends_with(".tflite") || side.ends_with(".litertlm"))
    };
    ensure!(
        !is_model(base) && !is_model(new),
        "this compares records, not model files; `bench run NEW --against OLD` measures two models and compares them"
    );
    let mut status = Status::AllWell;
    let mut load = |path: &Path| {
        let found = store::results(path);
        for problem in &found.unreadable {
            say!("error: {problem}");
            status = Status::BadInput;
        }
        found.items
    };
    let [base_files, new_files] =
        [base, new].map(|side| Path::new(side).exists().then(|| load(side.as_ref())));
    let needs_store = (base_files.is_none() || new_files.is_none()) && records.exists();
    let stored = if needs_store {
        load(records)
    } else {
        Vec::new()
    };
    let base = select(base, base_files.as_deref(), &stored, records)?;
    let new = select(new, new_files.as_deref(), &stored, records)?;
    let past: Vec<_> = base_files.as_ref().unwrap_or(&stored).iter().collect();

    Ok((compare::compare(&base, &new, &past), status))
}

fn select<'a>(
    name: &str,
    files: Option<&'a [Measurement]>,
    stored: &'a [Measurement],
    records: &Path,
) -> anyhow::Result<Vec<&'a Measurement>> {
    if let Some(files) = files {
        ensure!(
            !files.is_empty(),
            "{name} holds no measurement or run that can be read"
        );
        return Ok(files.iter().collect());
    }
    let having =
        |fits: &dyn Fn(&Measurement) -> bool| Vec::from_iter(stored.iter().filter(|one| fits(one)));
    let version = name
        .split_once("+litert")
        .map_or(name, |(version, _)| version);
    let of_version = having(&|one| one.engine.runtime_version == version);
    if !of_version.is_empty() {
        return Ok(of_version);
    }
    let sittings = stored.iter().filter_map(|one| one.sitting.as_deref());
    for ids in [
        BTreeSet::from_iter(sittings),
        stored.iter().map(|one| &*one.id).collect(),
    ] {
        let begun: Vec<&str> = ids
            .into_iter()
            .filter(|id| !name.is_empty() && id.starts_with(name))
            .collect();
        match begun[..] {
            [] => {}
            [first, second, ..] if first != name => bail!(
                "{name} begins {} ids, such as {first} and {second}; give more of it",
                begun.len()
            ),
            [id, ..] => {
                return Ok(having(&|one| {
                    one.id == id || one.sitting.as_deref() == Some(id)
                }));
            }
        }
    }
    bail!(
        "{name} is no file or folder, and no runtime version, sitting or measurement in {}, {}",
        records.display(),
        choices(stored)
    )
}

/// What the user could have named.
fn choices(stored: &[Measurement]) -> String {
    if stored.is_empty() {
        return "which holds no records".into();
    }
    let versions = BTreeSet::from_iter(stored.iter().map(|one| &*one.engine.runtime_version));
    let mut text = format!("whose versions are {}", Vec::from_iter(versions).join(", "));
    let mut seen = BTreeSet::new();
    let sittings = stored.iter().rev().filter_map(|one| one.sitting.as_deref());
    let latest = Vec::from_iter(sittings.filter(|&id| seen.insert(id)).take(3));
    if !latest.is_empty() {
        text += &format!(
            "\nsittings (one for each `bench run`), the latest first: {}",
            latest.join(", ")
        );
    }
    text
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
    text + &comparison.summary() + "\n"
}

fn heading(cell: &Cell) -> String {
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
