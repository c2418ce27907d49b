//! The static site. It depends on the records alone: no clock, no path of this machine.

mod address;
mod card;
mod change;
mod chart;
mod entry;
mod folder;
mod history;
mod index;
mod page;
mod published;
mod subjects;

use std::path::{Path, PathBuf};

use askama::Template;

pub use folder::WriteError;
pub use page::comparison::Compared;

use crate::record::Measurement;
use crate::store::{Store, Unreadable};
use card::MarkdownCard;
use entry::{Entry, grouped};
use folder::Folder;
use page::comparison::ComparisonPage;
use page::device::DevicePage;
use page::log::{LogPage, logs_of};
use page::measurement::MeasurementPage;
use page::model::ModelPage;
use page::overview::Overview;
use page::sitting::SittingPage;
use page::{Frame, Reach};
use subjects::Model;

/// The site's name, unless the user gives one.
pub const DEFAULT_TITLE: &str = "LiteRT benchmarks";

/// What a build made.
pub struct Built {
    pub overview: PathBuf,
    pub models: usize,
    pub results: usize,
    pub unreadable: Vec<Unreadable>,
}

/// Writes the whole site, and removes the pages of ours that it no longer has.
pub fn build(
    store: &Store,
    out: &Path,
    title: &str,
    compared: Option<&Compared>,
) -> Result<Built, WriteError> {
    let mut folder = open(out)?;
    let mut unreadable = Vec::new();
    let measurements = store.measurements().noting(&mut unreadable);
    let files = store.run_files().noting(&mut unreadable);
    let files: Vec<_> = files.into_iter().map(|(_, file)| file).collect();
    let cards = store.cards().noting(&mut unreadable);
    let complaints: Vec<_> = unreadable
        .iter()
        .map(|file| complaint(file, store))
        .collect();

    let mut entries: Vec<_> = measurements.iter().map(Entry::from).collect();
    entries.extend(published::entries(&files, &cards, &measurements));
    // A mistyped `--records` must not empty a site.
    if entries.is_empty() && !store.exists() && folder.has(address::MEASUREMENTS) {
        return Err(WriteError::NoRecords {
            records: store.root().to_owned(),
            site: out.to_owned(),
        });
    }
    let series = change::judged(&history::series_of(&entries));
    let models = subjects::models(&series, &cards);
    let devices = subjects::devices(&models);

    let frame = Frame {
        title,
        root: "",
        reach: Reach::WholeSite,
    };
    let overview = Overview::new(frame, &models, &devices, &complaints, compared.is_some());
    folder.write(address::OVERVIEW, &overview.render()?)?;
    folder.write("site.js", page::SCRIPT)?;
    write_json(
        &mut folder,
        address::INDEX,
        &index::index(&models, &devices, &complaints),
    )?;
    for model in &models {
        write_model(&mut folder, frame, model)?;
    }
    for device in &devices {
        let page = DevicePage::new(frame.in_folder(), device);
        folder.write(&address::device(device.slug), &page.render()?)?;
    }
    if let Some(compared) = compared {
        let page = ComparisonPage::new(frame, compared, &measurements);
        folder.write(address::COMPARISON, &page.render()?)?;
    }
    write_results(&mut folder, frame, store, &entries)?;
    folder.remove_stale()?;
    Ok(Built {
        overview: out.join(address::OVERVIEW),
        models: models.len(),
        results: entries.len(),
        unreadable,
    })
}

/// Writes only the pages of one `bench run`, at the addresses that they have in the whole site,
/// and returns the first to open. Reads nothing of the store but these measurements' logs.
pub fn build_sitting(
    store: &Store,
    measurements: &[Measurement],
    out: &Path,
) -> Result<PathBuf, WriteError> {
    let mut folder = open(out)?;
    let entries: Vec<_> = measurements.iter().map(Entry::from).collect();
    let frame = Frame {
        title: DEFAULT_TITLE,
        root: "",
        reach: Reach::Sitting,
    };
    write_results(&mut folder, frame, store, &entries)?;
    // Until there is a whole site, the folder opens on the latest run.
    if !folder.has(address::INDEX) {
        let front = SittingPage::new(frame, entries.iter().collect()).render()?;
        match folder.write(address::OVERVIEW, &front) {
            Ok(()) | Err(WriteError::NotOurs(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let first = entries
        .first()
        .map(|entry| entry.sitting_page().unwrap_or(entry.page.clone()));
    Ok(out.join(first.as_deref().unwrap_or(address::OVERVIEW)))
}

/// A comparison as one page that needs no other file.
pub fn comparison_page(compared: &Compared) -> Result<String, WriteError> {
    let frame = Frame {
        title: DEFAULT_TITLE,
        root: "",
        reach: Reach::Alone,
    };
    Ok(ComparisonPage::new(frame, compared, &[]).render()?)
}

fn open(out: &Path) -> Result<Folder, WriteError> {
    let mut folder = Folder::open(out)?;
    folder.write("site.css", page::STYLE)?;
    Ok(folder)
}

fn write_model(folder: &mut Folder, frame: Frame, model: &Model) -> Result<(), WriteError> {
    let page = ModelPage::new(frame.in_folder(), model);
    folder.write(&address::model(model.id), &page.render()?)?;
    folder.write(
        &address::markdown_card(model.id),
        &MarkdownCard::new(model).render()?,
    )?;
    match model.card {
        Some(card) => write_json(
            folder,
            &address::card(model.id),
            &serde_json::to_value(card)?,
        ),
        None => Ok(()),
    }
}

/// The page of each result, of its log and of its run.
fn write_results(
    folder: &mut Folder,
    frame: Frame,
    store: &Store,
    entries: &[Entry],
) -> Result<(), WriteError> {
    let frame = frame.in_folder();
    for entry in entries {
        let mut logs = Vec::new();
        if let Some(measurement) = entry.measurement {
            logs = logs_of(measurement, &store.folder(&measurement.id));
            if !logs.is_empty() {
                let page = LogPage {
                    frame,
                    entry,
                    logs: &logs,
                };
                folder.write(&address::log(&measurement.id), &page.render()?)?;
            }
        }
        folder.write(
            &entry.page,
            &MeasurementPage::new(frame, entry, &logs).render()?,
        )?;
    }
    for (address, entries) in grouped(entries, |entry| entry.sitting_page()) {
        if let Some(address) = address {
            folder.write(&address, &SittingPage::new(frame, entries).render()?)?;
        }
    }
    Ok(())
}

/// A `Value` sorts its keys, as the published format asks.
fn write_json(
    folder: &mut Folder,
    name: &str,
    value: &serde_json::Value,
) -> Result<(), WriteError> {
    folder.write(name, &(serde_json::to_string_pretty(value)? + "\n"))
}

/// Names an unreadable file without telling where the store lies.
fn complaint(file: &Unreadable, store: &Store) -> String {
    let path = file.path.strip_prefix(store.root()).unwrap_or(&file.path);
    format!("{}: {}", path.display(), file.problem)
}
