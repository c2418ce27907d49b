//! The static site. It depends on the records alone: no clock, no path of this machine.

mod address;
mod badge;
mod change;
mod chart;
mod device;
mod fix;
mod folder;
mod hue;
mod index;
mod kept_comparison;
mod model;
mod page;
mod ranking;
mod run;
mod site;
mod table;
mod wording;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use askama::Template;
use rayon::prelude::*;

pub use folder::WriteError;
pub use page::comparison::Compared;

use crate::ingest;
use crate::result::CellResult;
use crate::store::{Store, Unreadable};
use folder::Folder;
use page::card::MarkdownCard;
use page::comparison::ComparisonPage;
use page::device::DevicePage;
use page::log::{LogPage, logs_of};
use page::measurement::MeasurementPage;
use page::model::ModelPage;
use page::overview::Overview;
use page::run::{RunList, RunPage};
use page::{Frame, Reach};
use site::Site;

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
    let folder = open(out)?;
    // A mistyped `--records` must not empty a site.
    if !store.exists() && folder.has(address::MEASUREMENTS) {
        return Err(WriteError::NoRecords {
            records: store.root().to_owned(),
            site: out.to_owned(),
        });
    }
    let records = store.exists().then(|| ingest::load(store.root()));
    let mut records = records.unwrap_or_default();
    device::tell_names_apart(&mut records.results);
    let results = &records.results;
    let site = Site::of(&records, store.root());

    let has_runs = !site.runs.is_empty();
    let top = Frame::top(title, Reach::WholeSite { has_runs });
    let frame = top.in_folder();
    write_results(&folder, frame, store, results)?;
    site.models
        .par_iter()
        .try_for_each(|model| write_model(&folder, frame, model, &site))?;
    for device in &site.devices {
        let page = DevicePage::new(frame, device);
        folder.write_page(&address::device(device.slug), &page)?;
    }
    for run in &site.runs {
        let page = RunPage::new(frame, run, &records.other_figures);
        folder.write_page(&address::run(run.id), &page)?;
    }
    if has_runs {
        let frame = top;
        let runs = &site.runs;
        folder.write_page(address::RUNS, &RunList { frame, runs })?;
    }
    match compared {
        Some(compared) => kept_comparison::write(&folder, top, compared, results)?,
        None => kept_comparison::keep(&folder)?,
    }
    let overview = Overview::new(top, &site, folder.has_written(address::COMPARISON));
    folder.write_page(address::OVERVIEW, &overview)?;
    folder.write("site.js", page::SCRIPT)?;
    folder.write_json(address::INDEX, &index::index(&site))?;
    folder.remove_stale()?;
    Ok(Built {
        overview: out.join(address::OVERVIEW),
        models: site.models.len(),
        results: results.len(),
        unreadable: records.unreadable,
    })
}

/// Writes only the pages of one `bench run`, at the addresses that they have in the whole site,
/// and returns the first to open. Reads nothing of the store but these measurements' logs.
pub fn build_run(store: &Store, results: &[CellResult], out: &Path) -> Result<PathBuf, WriteError> {
    let folder = open(out)?;
    let mut results = results.to_vec();
    device::tell_names_apart(&mut results);
    let results = &results[..];
    let has_overview = folder.has(address::INDEX);
    let top = Frame::top(DEFAULT_TITLE, Reach::Run { has_overview });
    write_results(&folder, top.in_folder(), store, results)?;
    let Some(run) = run::runs(results).into_iter().next() else {
        let first = results.first().map(CellResult::page);
        return Ok(out.join(first.as_deref().unwrap_or(address::OVERVIEW)));
    };
    let address = address::run(run.id);
    folder.write_page(&address, &RunPage::new(top.in_folder(), &run, &[]))?;
    // Until there is a whole site, the folder opens on the latest run.
    if !has_overview {
        match folder.write_page(address::OVERVIEW, &RunPage::new(top, &run, &[])) {
            Ok(()) | Err(WriteError::NotOurs(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(out.join(address))
}

/// A comparison as one page that needs no other file.
pub fn comparison_page(compared: &Compared) -> Result<String, WriteError> {
    let frame = Frame::top(DEFAULT_TITLE, Reach::Alone);
    Ok(ComparisonPage::new(frame, compared, &[]).render()?)
}

fn open(out: &Path) -> Result<Folder, WriteError> {
    let folder = Folder::open(out)?;
    folder.write("site.css", page::STYLE)?;
    Ok(folder)
}

/// A model's page and its cards.
fn write_model(
    folder: &Folder,
    frame: Frame,
    model: &model::Model,
    site: &Site,
) -> Result<(), WriteError> {
    let page = ModelPage::new(frame, model, site);
    folder.write_page(&address::model(model.id), &page)?;
    let markdown = MarkdownCard::of(&page);
    folder.write_page(&address::markdown_card(model.id), &markdown)?;
    if let Some(card) = model.card {
        folder.write_json(&address::card(model.id), &serde_json::to_value(card)?)?;
    }
    Ok(())
}

/// The page of each result, and that of its log.
fn write_results(
    folder: &Folder,
    frame: Frame,
    store: &Store,
    results: &[CellResult],
) -> Result<(), WriteError> {
    let bases = results.iter().filter(|result| result.is_base());
    let bases = BTreeMap::from_iter(bases.map(|base| (pair_of(base), base)));
    // A card may repeat a figure, and two threads must not write one file.
    let by_id = BTreeMap::from_iter(results.iter().map(|result| (&result.id, result)));
    let write = |result: &CellResult| {
        let logs = &logs_of(result, store);
        if !logs.is_empty() {
            let page = LogPage {
                frame,
                result,
                logs,
            };
            folder.write_page(&address::log(&result.id), &page)?;
        }
        let base = bases.get(&pair_of(result)).copied();
        let page = MeasurementPage::new(frame, result, base, logs);
        folder.write_page(&result.page(), &page)
    };
    // Starting the threads takes longer than writing one result.
    if let [only] = results {
        return write(only);
    }
    by_id
        .into_par_iter()
        .try_for_each(|(_, result)| write(result))
}

fn pair_of(result: &CellResult) -> Option<&str> {
    Some(&result.pairing()?.pair)
}
