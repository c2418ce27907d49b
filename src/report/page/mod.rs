//! One file for each kind of page, and the pieces that they share. The HTML is in `templates/`.

pub mod card;
pub mod comparison;
pub mod device;
mod facts;
mod findings;
mod imported;
pub mod log;
mod matrix;
pub mod measurement;
pub mod model;
mod obstacles;
pub(super) mod output;
pub mod overview;
pub mod run;
mod samples;
mod strip;

pub const STYLE: &str = include_str!("../../../templates/site.css");
pub const SCRIPT: &str = include_str!("../../../templates/site.js");

/// What surrounds a page.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    title: &'a str,
    /// The way from the page's folder to the site's.
    root: &'static str,
    reach: Reach,
}

/// Which other pages exist for a page to link to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    WholeSite {
        has_runs: bool,
    },
    /// The pages of one `bench run`, and perhaps the overview of a site that was built earlier.
    Run {
        has_overview: bool,
    },
    /// No other page, and no style sheet.
    Alone,
}

impl<'a> Frame<'a> {
    /// The frame for a page at the top of the site.
    pub fn top(title: &'a str, reach: Reach) -> Self {
        let root = "";
        Self { title, root, reach }
    }

    /// The frame for a page in one of the site's folders.
    pub fn in_folder(self) -> Self {
        let root = "../";
        Self { root, ..self }
    }

    pub fn with_reach(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    fn is_whole(&self) -> bool {
        matches!(self.reach, Reach::WholeSite { .. })
    }
}
