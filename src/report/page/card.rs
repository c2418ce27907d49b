//! A model's card in Markdown, to paste into its page on Hugging Face.

use askama::Template;

use super::imported;
use super::model::ModelPage;
use crate::export::markdown_text;
use crate::record::Metric;
use crate::record::display::bytes;
use crate::report::model::Model;
use crate::report::table::Table;
use crate::result::CellResult;

#[derive(Template)]
#[template(path = "card.md", escape = "none")]
pub struct MarkdownCard<'a> {
    model: &'a Model<'a>,
    table: &'a Table<'a>,
}

impl<'a> MarkdownCard<'a> {
    pub fn of(ModelPage { model, table, .. }: &'a ModelPage<'a>) -> Self {
        Self { model, table }
    }
}

fn cell(result: &CellResult, metric: &Metric) -> String {
    let figure = result.column(*metric);
    figure.map_or_else(|| "–".into(), |figure| figure.show(*metric))
}

fn plain(text: impl AsRef<str>) -> String {
    markdown_text(text.as_ref())
}
