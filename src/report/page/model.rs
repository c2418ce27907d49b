//! A model's page.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use askama::Template;

use super::table::{Subject, Table};
use super::variants::{Fix, Variants};
use super::{Fact, Facts, Frame, Reach, imported, titled};
use crate::catalogue::json_name;
use crate::record::display::{bytes, counted};
use crate::report::change::{Step, Tone};
use crate::report::chart::{self, Chart};
use crate::report::model::Model;
use crate::report::run::Run;

#[derive(Template)]
#[template(path = "model.html", whitespace = "minimize")]
pub struct ModelPage<'a> {
    frame: Frame<'a>,
    model: &'a Model<'a>,
    table: Table<'a>,
    fixes: Vec<&'a Fix<'a>>,
    variants: Vec<&'a Variants<'a>>,
    charts: Vec<Chart>,
    histories: Vec<Chart>,
    /// What got worse or better, then the rest; the newest first.
    changes: Vec<&'a Step<'a>>,
}

impl<'a> ModelPage<'a> {
    /// Of the site's `runs` and `fixes`, the page shows those in which the model takes part.
    pub fn new(
        frame: Frame<'a>,
        model: &'a Model<'a>,
        runs: &'a [Run<'a>],
        fixes: &'a [Fix<'a>],
    ) -> Self {
        let mut changes = Vec::from_iter(model.histories.iter().flatten());
        changes.sort_by_cached_key(|&step| {
            (step.tone() == Tone::Neutral, Reverse(step.result.moment()))
        });
        let names_it = |table: &Table| {
            table
                .results
                .iter()
                .any(|result| result.model.id == model.id)
        };
        // The runs are in order, so this is the latest that set the model against others.
        let variants = runs
            .iter()
            .map(|run| Vec::from_iter(run.variants.iter().filter(|set| names_it(&set.table))))
            .find(|sets| !sets.is_empty());
        Self {
            frame,
            model,
            table: Table::of(Subject::Device, model.current.clone()),
            fixes: fixes.iter().filter(|fix| names_it(&fix.table)).collect(),
            variants: variants.unwrap_or_default(),
            charts: chart::model::side_by_side(&model.current, &model.imported),
            histories: model
                .histories
                .iter()
                .filter_map(|steps| chart::model::history(steps))
                .collect(),
            changes,
        }
    }

    fn other_ids(&self) -> impl Iterator<Item = (&'static str, &BTreeSet<&str>)> {
        let lists = [
            ("The same file also has results as", &self.model.same_file),
            (
                "A file of the same name, which no hash confirms to be the same, has results as",
                &self.model.same_file_name,
            ),
        ];
        lists.into_iter().filter(|(_, ids)| !ids.is_empty())
    }

    fn tags(&self) -> Vec<&str> {
        let details = &self.model.details;
        [&details.task, &details.license]
            .into_iter()
            .filter_map(Option::as_deref)
            .collect()
    }

    fn fact_lists(&self) -> Vec<(&'static str, Vec<Fact>)> {
        let details = &self.model.details;
        let files = self
            .model
            .files
            .iter()
            .fold(Facts::default(), |facts, file| {
                facts
                    .code("File", Some(file.name))
                    .text("Size", file.size.map(bytes))
                    .code("SHA-256", file.sha256)
            });
        let demo = self
            .model
            .card
            .and_then(|card| card.browser.as_ref()?.demo_url.as_deref());
        let origin = Facts::default()
            .link("Source", details.source_url.as_deref())
            .link("Demo", demo)
            .text("Family", details.family.as_ref())
            .text("Quantization", details.quantization.as_ref())
            .text("Converter", details.conversion_tool.as_ref())
            .text("Its version", details.conversion_tool_version.as_ref())
            .code("Command", details.conversion_command.as_ref());
        titled([
            ("Artifact", files),
            ("Conversion", origin),
            ("A linter's forecast", self.forecast()),
        ])
    }

    fn forecast(&self) -> Facts {
        let Some(forecast) = self.model.card.and_then(|card| card.delegation.as_ref()) else {
            return Facts::default();
        };
        let bases = forecast
            .matched_provenance_counts
            .iter()
            .map(|(basis, &count)| {
                format!("{}: {}", json_name(basis), counted(count as usize, "op"))
            });
        Facts::default()
            .text(
                "Backend",
                Some(format!(
                    "{}, LiteRT {}",
                    forecast.backend, forecast.litert_version
                )),
            )
            .text(
                "Ops covered",
                Some(format!("{}%", forecast.coverage_ops_pct)),
            )
            .text("Partitions", Some(forecast.partitions))
            .code("Blocking ops", Some(forecast.blocking_ops.join(", ")))
            .text("Based on", Some(bases.collect::<Vec<_>>().join(", ")))
    }
}
