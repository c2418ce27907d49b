//! A list of named facts, from which the unknown and the empty are left out.

#[derive(Default)]
pub struct FactList(pub Vec<(String, Fact)>);

pub enum Fact {
    Text(String),
    Code(String),
    Link(String),
    /// A long one is folded.
    List(Vec<String>),
}

impl FactList {
    pub fn text(self, name: &str, text: Option<impl ToString>) -> Self {
        self.with(name, filled(text).map(Fact::Text))
    }

    pub fn code(self, name: &str, text: Option<impl ToString>) -> Self {
        self.with(name, filled(text).map(Fact::Code))
    }

    /// Only a web address becomes a link: `javascript:` and the like stay text.
    pub fn link(self, name: &str, address: Option<&str>) -> Self {
        match address.filter(|at| at.starts_with("https://") || at.starts_with("http://")) {
            Some(address) => self.with(name, Some(Fact::Link(address.to_owned()))),
            None => self.text(name, address),
        }
    }

    pub fn list(self, name: &str, items: Vec<String>) -> Self {
        self.with(name, (!items.is_empty()).then_some(Fact::List(items)))
    }

    fn with(mut self, name: &str, fact: Option<Fact>) -> Self {
        self.0.extend(fact.map(|fact| (name.to_owned(), fact)));
        self
    }
}

fn filled(text: Option<impl ToString>) -> Option<String> {
    Some(text?.to_string()).filter(|text| !text.is_empty())
}
