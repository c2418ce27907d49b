//! One file for each kind of page, and the pieces that they share. The HTML is in `templates/`.

pub mod comparison;
pub mod device;
pub mod elsewhere;
mod findings;
pub mod log;
pub mod measurement;
pub mod model;
pub mod overview;
mod samples;
pub mod sitting;
mod strip;
pub mod table;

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
    WholeSite,
    /// The pages of one `bench run`.
    Sitting,
    /// None, nor a style sheet.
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
        self.reach == Reach::WholeSite
    }
}

/// A line in a list of facts.
struct Fact {
    name: String,
    value: String,
    look: Look,
}

enum Look {
    Text,
    Code,
    Link,
}

/// A list of facts, from which the unknown are left out.
#[derive(Default)]
struct Facts(Vec<Fact>);

impl Facts {
    fn text(self, name: &str, value: Option<impl ToString>) -> Self {
        self.with(name, value, Look::Text)
    }

    fn code(self, name: &str, value: Option<impl ToString>) -> Self {
        self.with(name, value, Look::Code)
    }

    /// Only a web address becomes a link: `javascript:` and the like stay text.
    fn link(self, name: &str, address: Option<&str>) -> Self {
        let is_web =
            address.is_some_and(|at| at.starts_with("https://") || at.starts_with("http://"));
        self.with(name, address, if is_web { Look::Link } else { Look::Text })
    }

    fn with(mut self, name: &str, value: Option<impl ToString>, look: Look) -> Self {
        let value = value
            .map(|value| value.to_string())
            .filter(|value| !value.is_empty());
        self.0.extend(value.map(|value| Fact {
            name: name.to_owned(),
            value,
            look,
        }));
        self
    }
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
