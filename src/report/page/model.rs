//! A model's page.

use std::cmp::Reverse;

use askama::Template;

use super::elsewhere::{self, Block};
use super::table::{Subject, Table};
use super::{Fact, Facts, Frame, Look, Reach, titled};
use crate::record::display::{bytes, counted};
use crate::report::change::{Changed, Tone};
use crate::report::chart::{self, Chart};
use crate::report::subjects::Model;

#[derive(Template)]
#[template(path = "model.html", whitespace = "minimize")]
pub struct ModelPage<'a> {
    frame: Frame<'a>,
    model: &'a Model<'a>,
    results: Table<'a>,
    charts: Vec<Chart>,
    histories: Vec<Chart>,
    /// What got worse or better, then the rest; the newest first.
    changes: Vec<&'a Changed<'a>>,
    elsewhere: Vec<Block>,
}

impl<'a> ModelPage<'a> {
    pub fn new(frame: Frame<'a>, model: &'a Model<'a>) -> Self {
        let steps = model.series.iter().copied().flatten();
        let mut changes: Vec<_> = steps.filter(|step| step.previous.is_some()).collect();
        changes
            .sort_by_cached_key(|&step| (step.tone == Tone::Neutral, Reverse(step.entry.moment())));
        Self {
            frame,
            model,
            results: Table::of(Subject::Device, model.current.clone()),
            charts: chart::model::side_by_side(&model.current),
            histories: model
                .series
                .iter()
                .filter_map(|steps| chart::model::history(steps))
                .collect(),
            changes,
            elsewhere: model.card.map(elsewhere::blocks).unwrap_or_default(),
        }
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
        let files = self.model.artifacts().into_iter().fold(
            Facts::default(),
            |facts, (name, size, hash)| {
                facts
                    .code("File", Some(name))
                    .text("Size", size.map(bytes))
                    .code("SHA-256", hash)
            },
        );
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
                format!(
                    "{}: {}",
                    crate::record::published::json_name(basis),
                    counted(count as usize, "op")
                )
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
            .text("Rests on", Some(bases.collect::<Vec<_>>().join(", ")))
    }
}
