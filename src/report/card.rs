//! A model's card in Markdown, to paste into its page on Hugging Face.

use askama::Template;

use super::model::Model;
use super::page::imported;
use super::page::table::{Subject, Table};
use crate::export::markdown_text;
use crate::record::Metric;
use crate::record::display::bytes;
use crate::result::CellResult;

#[derive(Template)]
#[template(path = "card.md", escape = "none")]
pub struct MarkdownCard<'a> {
    model: &'a Model<'a>,
    table: Table<'a>,
}

impl<'a> MarkdownCard<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        Self {
            model,
            table: Table::of(Subject::Device, model.current.clone()),
        }
    }
}

fn cell(result: &CellResult, metric: &Metric) -> String {
    result
        .column(*metric)
        .map_or("–".into(), |estimate| estimate.show(*metric))
}

fn plain(text: impl AsRef<str>) -> String {
    markdown_text(text.as_ref())
}
