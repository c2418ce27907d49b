//! `comparison.html` outlives the build that wrote it, but the pages that it links to may not.

use askama::Template;
use serde::{Deserialize, Serialize};

use super::address;
use super::folder::{Folder, WriteError};
use super::page::comparison::{Compared, ComparisonPage};
use super::page::{Frame, Reach};
use crate::result::CellResult;

/// A hidden file of the site, which holds a [`Fallback`].
const FALLBACK: &str = ".bench-comparison";

#[derive(Serialize, Deserialize)]
struct Fallback {
    /// The addresses that the page links to, besides those that every site has.
    links: Vec<String>,
    /// The same page without those links.
    page: String,
}

pub fn write(
    folder: &Folder,
    frame: Frame,
    compared: &Compared,
    results: &[CellResult],
) -> Result<(), WriteError> {
    let page = ComparisonPage::new(frame, compared, results);
    let bare_frame = frame.with_reach(Reach::WholeSite { has_runs: false });
    let fallback = Fallback {
        links: page.links(),
        page: ComparisonPage::new(bare_frame, compared, &[]).render()?,
    };
    folder.write_page(address::COMPARISON, &page)?;
    folder.write(FALLBACK, &serde_json::to_string(&fallback)?)
}

/// Keeps the page of an earlier build, if there is one. All other pages must have been written.
pub fn keep(folder: &Folder) -> Result<(), WriteError> {
    let Some(mut page) = folder.read_own(address::COMPARISON) else {
        return Ok(());
    };
    if let Some(text) = folder.read_own(FALLBACK)
        && let Ok(fallback) = serde_json::from_str::<Fallback>(&text)
    {
        if fallback.links.iter().all(|link| folder.has_written(link)) {
            folder.write(FALLBACK, &text)?;
        } else {
            page = fallback.page;
        }
    }
    folder.write(address::COMPARISON, &page)
}
