//! The static site. It depends on the records alone: no clock, no path of this machine.

mod address;
mod badge;
mod card;
mod change;
mod chart;
mod device;
mod folder;
mod index;
mod model;
mod page;
mod run;
mod wording;

use std::path::{Path, PathBuf};

use askama::Template;
use regex::{Captures, Regex};

pub use folder::WriteError;
pub use page::comparison::Compared;

use crate::ingest;
use crate::record::Measurement;
use crate::result::CellResult;
use crate::store::{Store, Unreadable};
use card::MarkdownCard;
use folder::Folder;
use model::Model;
use page::comparison::ComparisonPage;
use page::device::DevicePage;
use page::log::{LogPage, logs_of};
use page::measurement::MeasurementPage;
use page::model::ModelPage;
use page::overview::Overview;
use page::run::{RunList, RunPage};
use page::{Frame, Reach};

/// The site's name, unless the user gives one.
pub const DEFAULT_TITLE: &str = "LiteRT benchmarks";

/// What a build made.
pub struct Built {
    pub overview: PathBuf,
    pub models: usize,
    pub results: usize,
    pub unreadable: Vec<Unreadable>,
}

/// Writes the whole site, and removes the pages of earlier builds that it no longer has.
pub fn build(
    store: &Store,
    out: &Path,
    title: &str,
    compared: Option<&Compared>,
) -> Result<Built, WriteError> {
    let mut folder = open(out)?;
    // A mistyped `--records` must not empty a site.
    if !store.exists() && folder.has(address::MEASUREMENTS) {
        return Err(WriteError::NoRecords {
            records: store.root().to_owned(),
            site: out.to_owned(),
        });
    }
    let records = store.exists().then(|| ingest::load(store.root()));
    let records = records.unwrap_or_default();
    let results = &records.results;
    let models = model::models(&records);
    let devices = device::devices(&models);
    let runs = run::runs(results);
    let fixes = page::variants::fixes(&Vec::from_iter(results));
    let complaints = Vec::from_iter(records.unreadable.iter().map(|file| complaint(file, store)));

    let top = Frame {
        title,
        root: "",
        reach: Reach::WholeSite {
            has_runs: !runs.is_empty(),
        },
    };
    let frame = top.in_folder();
    write_results(&mut folder, frame, store, results)?;
    for model in &models {
        folder.write(
            &address::model(model.id),
            &ModelPage::new(frame, model, &runs, &fixes).render()?,
        )?;
        write_cards(&mut folder, model)?;
    }
    for device in &devices {
        folder.write(
            &address::device(device.slug),
            &DevicePage::new(frame, device).render()?,
        )?;
    }
    for run in &runs {
        folder.write(
            &address::run(run.id),
            &RunPage::new(frame, run, &records.other_figures).render()?,
        )?;
    }
    if !runs.is_empty() {
        folder.write(
            address::RUNS,
            &RunList {
                frame: top,
                runs: &runs,
            }
            .render()?,
        )?;
    }
    let comparison = match compared {
        Some(compared) => Some(ComparisonPage::new(top, compared, results).render()?),
        None => earlier_comparison(&mut folder),
    };
    if let Some(page) = &comparison {
        folder.write(address::COMPARISON, page)?;
    }
    let overview = Overview::new(top, &models, &devices, &complaints, comparison.is_some());
    folder.write(address::OVERVIEW, &overview.render()?)?;
    folder.write("site.js", page::SCRIPT)?;
    write_json(
        &mut folder,
        address::INDEX,
        &index::index(&models, &devices, &complaints),
    )?;
    folder.remove_stale()?;
    Ok(Built {
        overview: out.join(address::OVERVIEW),
        models: models.len(),
        results: results.len(),
        unreadable: records.unreadable,
    })
}

/// Writes only the pages of one `bench run`, at the addresses that they have in the whole site,
/// and returns the first to open. Reads nothing of the store but these measurements' logs.
pub fn build_run(
    store: &Store,
    measurements: &[Measurement],
    out: &Path,
) -> Result<PathBuf, WriteError> {
    let mut folder = open(out)?;
    let results = Vec::from_iter(measurements.iter().cloned().map(CellResult::from));
    let has_overview = folder.has(address::INDEX);
    let top = Frame {
        title: DEFAULT_TITLE,
        root: "",
        reach: Reach::Run { has_overview },
    };
    write_results(&mut folder, top.in_folder(), store, &results)?;
    let Some(run) = run::runs(&results).into_iter().next() else {
        return Ok(out.join(
            results
                .first()
                .map_or(address::OVERVIEW.into(), CellResult::page),
        ));
    };
    let address = address::run(run.id);
    folder.write(
        &address,
        &RunPage::new(top.in_folder(), &run, &[]).render()?,
    )?;
    // Until there is a whole site, the folder opens on the latest run.
    if !has_overview {
        match folder.write(address::OVERVIEW, &RunPage::new(top, &run, &[]).render()?) {
            Ok(()) | Err(WriteError::NotOurs(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(out.join(address))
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

/// The comparison page of an earlier build, without its links to pages that the site no longer has.
fn earlier_comparison(folder: &mut Folder) -> Option<String> {
    let page = folder.read_own(address::COMPARISON)?;
    let link = Regex::new(r#"<a href="(measurements/[^"]*|runs\.html)">([^<]*)</a>"#).ok()?;
    let page = link.replace_all(&page, |found: &Captures| {
        let keeps_link = folder.has_written(&found[1]);
        found[if keeps_link { 0 } else { 2 }].to_owned()
    });
    Some(page.into_owned())
}

fn write_cards(folder: &mut Folder, model: &Model) -> Result<(), WriteError> {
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

/// The page of each result, and that of its log.
fn write_results(
    folder: &mut Folder,
    frame: Frame,
    store: &Store,
    results: &[CellResult],
) -> Result<(), WriteError> {
    for result in results {
        let logs = result
            .measurement()
            .map(|measurement| logs_of(measurement, &store.folder(&measurement.id)));
        let logs = &logs.unwrap_or_default();
        if !logs.is_empty() {
            folder.write(
                &address::log(&result.id),
                &LogPage {
                    frame,
                    result,
                    logs,
                }
                .render()?,
            )?;
        }
        folder.write(
            &result.page(),
            &MeasurementPage::new(frame, result, logs).render()?,
        )?;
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

/// Names an unreadable file by its path within the store, since the rest may name the user.
fn complaint(file: &Unreadable, store: &Store) -> String {
    let path = file.path.strip_prefix(store.root()).unwrap_or(&file.path);
    format!("{}: {}", path.display(), file.problem)
}

/// At most `room` characters, cut in the middle, since names and errors tend to differ at their ends.
fn shortened(text: &str, room: usize) -> String {
    let length = text.chars().count();
    if length <= room {
        return text.to_owned();
    }
    let kept = room.saturating_sub(1);
    let head = text.chars().take(kept - kept / 3);
    let tail = text.chars().skip(length - kept / 3);
    head.chain(['…']).chain(tail).collect()
}
