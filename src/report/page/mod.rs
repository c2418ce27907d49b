//! One file for each kind of page, and the pieces that they share. The HTML is in `templates/`.

pub mod comparison;
pub mod device;
mod findings;
pub mod imported;
pub mod log;
mod matrix;
pub mod measurement;
pub mod model;
mod obstacles;
pub mod overview;
pub mod run;
mod samples;
mod strip;
pub mod table;
pub mod variants;

pub const STYLE: &str = include_str!("../../../templates/site.css");
pub const SCRIPT: &str = include_str!("../../../templates/site.js");

/// What surrounds a page.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub title: &'a str,
    /// The way from the page's folder to the site's.
    pub root: &'static str,
    pub reach: Reach,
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

impl Frame<'_> {
    /// The frame for a page in one of the site's folders.
    pub fn in_folder(self) -> Self {
        Self {
            root: "../",
            ..self
        }
    }

    fn is_whole(&self) -> bool {
        matches!(self.reach, Reach::WholeSite { .. })
    }
}

/// A line in a list of facts.
struct Fact {
    name: String,
    value: FactValue,
}

enum FactValue {
    Text(String),
    Code(String),
    Link(String),
    /// A long one is folded.
    List(Vec<String>),
}

/// A list of facts, from which the unknown are left out.
#[derive(Default)]
struct Facts(Vec<Fact>);

impl Facts {
    fn text(self, name: &str, text: Option<impl ToString>) -> Self {
        self.with(name, filled(text).map(FactValue::Text))
    }

    fn code(self, name: &str, text: Option<impl ToString>) -> Self {
        self.with(name, filled(text).map(FactValue::Code))
    }

    /// Only a web address becomes a link: `javascript:` and the like stay text.
    fn link(self, name: &str, address: Option<&str>) -> Self {
        match address.filter(|at| at.starts_with("https://") || at.starts_with("http://")) {
            Some(address) => self.with(name, Some(FactValue::Link(address.to_owned()))),
            None => self.text(name, address),
        }
    }

    fn list(self, name: &str, items: Vec<String>) -> Self {
        self.with(name, (!items.is_empty()).then_some(FactValue::List(items)))
    }

    fn with(mut self, name: &str, value: Option<FactValue>) -> Self {
        self.0.extend(value.map(|value| Fact {
            name: name.to_owned(),
            value,
        }));
        self
    }
}

fn filled(text: Option<impl ToString>) -> Option<String> {
    text.map(|text| text.to_string())
        .filter(|text| !text.is_empty())
}

/// The lists that have something to say, each under its title.
fn titled<const N: usize>(lists: [(&'static str, Facts); N]) -> Vec<(&'static str, Vec<Fact>)> {
    let lists = lists.into_iter().map(|(title, facts)| (title, facts.0));
    lists.filter(|(_, facts)| !facts.is_empty()).collect()
}

/// `A, B, C and 4 more`.
fn abridged(names: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
