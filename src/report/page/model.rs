//! A model's page.

use std::cmp::Reverse;

use askama::Template;

use super::facts::FactList;
use super::{Frame, Reach, imported};
use crate::record::display::{bytes, counted};
use crate::report::change::{Tone, Transition};
use crate::report::chart::{self, Chart};
use crate::report::fix::Fix;
use crate::report::model::Model;
use crate::report::ranking::RankingSection;
use crate::report::site::Site;
use crate::report::table::{Subject, Table};

#[derive(Template)]
#[template(path = "model.html", whitespace = "minimize")]
pub struct ModelPage<'a> {
    frame: Frame<'a>,
    pub model: &'a Model<'a>,
    pub table: Table<'a>,
    fixes: Vec<&'a Fix<'a>>,
    rankings: Vec<&'a RankingSection<'a>>,
    /// What got worse or better, then the rest; the newest first.
    changes: Vec<&'a Transition<'a>>,
}

impl<'a> ModelPage<'a> {
    pub fn new(frame: Frame<'a>, model: &'a Model<'a>, site: &'a Site<'a>) -> Self {
        let mut changes = Vec::from_iter(model.histories.iter().flatten());
        changes.sort_by_cached_key(|&step| {
            (step.tone() == Tone::Neutral, Reverse(step.result.moment()))
        });
        let has_model = |table: &Table| table.results.iter().any(|it| it.model.id == model.id);
        // The runs are in order, so this is the latest that set the model against others.
        let sets_against_others = |section: &&RankingSection| {
            section.ranking.has_several_files() && has_model(&section.table)
        };
        let rankings = (site.runs.iter())
            .map(|run| Vec::from_iter(run.rankings.iter().filter(sets_against_others)))
            .find(|sections| !sections.is_empty());
        Self {
            frame,
            model,
            table: Table::of(Subject::Device, model.current.clone()),
            fixes: Vec::from_iter(site.fixes.iter().filter(|fix| has_model(&fix.table))),
            rankings: rankings.unwrap_or_default(),
            changes,
        }
    }

    fn histories(&self) -> Vec<Chart> {
        let histories = self.model.histories.iter();
        Vec::from_iter(histories.filter_map(|steps| chart::model::history(steps)))
    }

    fn fact_lists(&self) -> [(&'static str, FactList); 3] {
        let details = &self.model.details;
        let card = self.model.card;
        let mut files = FactList::default();
        for file in &self.model.files {
            files = files
                .code("File", Some(file.name))
                .text("Size", file.size.map(bytes))
                .code("SHA-256", file.sha256);
        }
        let demo = card.and_then(|card| card.browser.as_ref()?.demo_url.as_deref());
        let origin = FactList::default()
            .link("Source", details.source_url.as_deref())
            .link("Demo", demo)
            .text("Family", details.family.as_ref())
            .text("Quantization", details.quantization.as_ref())
            .text("Converter", details.conversion_tool.as_ref())
            .text("Its version", details.conversion_tool_version.as_ref())
            .code("Command", details.conversion_command.as_ref());
        [
            ("Artifact", files),
            ("Conversion", origin),
            ("A linter's forecast", self.forecast().unwrap_or_default()),
        ]
    }

    fn forecast(&self) -> Option<FactList> {
        let forecast = self.model.card?.delegation.as_ref()?;
        let backend = format!("{}, LiteRT {}", forecast.backend, forecast.litert_version);
        let coverage = format!("{}%", forecast.coverage_ops_pct);
        let mut bases = Vec::new();
        for (basis, &count) in &forecast.matched_provenance_counts {
            let ops = counted(count as usize, "op");
            bases.push(format!("{basis}: {ops}"));
        }
        let facts = FactList::default()
            .text("Backend", Some(backend))
            .text("Ops covered", Some(coverage))
            .text("Partitions", Some(forecast.partitions))
            .code("Blocking ops", Some(forecast.blocking_ops.join(", ")))
            .text("Based on", Some(bases.join(", ")));
        Some(facts)
    }
}
