//! A model's card in Markdown, to paste into its page on Hugging Face.

use askama::Template;

use super::entry::Entry;
use super::page::elsewhere::{self, Block};
use super::page::table::{Subject, Table};
use super::subjects::Model;
use crate::export::markdown_text;
use crate::record::Metric;
use crate::record::display::bytes;

#[derive(Template)]
#[template(path = "card.md", escape = "none")]
pub struct MarkdownCard<'a> {
    model: &'a Model<'a>,
    table: Table<'a>,
    elsewhere: Vec<Block>,
}

impl<'a> MarkdownCard<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        Self {
            model,
            table: Table::of(Subject::Device, model.current.clone()),
            elsewhere: model.card.map(elsewhere::blocks).unwrap_or_default(),
        }
    }
}

fn cell(entry: &Entry, metric: &Metric) -> String {
    entry
        .column(*metric)
        .map_or("–".into(), |estimate| estimate.show(*metric))
}

fn plain(text: impl AsRef<str>) -> String {
    markdown_text(text.as_ref())
}
