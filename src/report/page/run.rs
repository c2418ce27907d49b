//! The page of one `bench run`, and the list of all runs.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;

use super::comparison::ComparisonTable;
use super::{Frame, Reach, output};
use crate::compare::Ranking;
use crate::record::display::{capitalized, counted};
use crate::report::change::Tone;
use crate::report::chart::{self, Chart};
use crate::report::fix::{Fix, fixes};
use crate::report::run::RunResults;
use crate::report::table::{Subject, Table};
use crate::report::wording::abridged;
use crate::result::{CellResult, grouped};

#[derive(Template)]
#[template(path = "run.html", whitespace = "minimize")]
pub struct RunPage<'a> {
    frame: Frame<'a>,
    run: &'a RunResults<'a>,
    /// Other programs' figures, of any models.
    imported: &'a [CellResult],
    fixes: Vec<Fix<'a>>,
}

#[derive(Template)]
#[template(path = "runs.html", whitespace = "minimize")]
pub struct RunList<'a> {
    pub frame: Frame<'a>,
    pub runs: &'a [RunResults<'a>],
}

impl<'a> RunPage<'a> {
    pub fn new(frame: Frame<'a>, run: &'a RunResults<'a>, imported: &'a [CellResult]) -> Self {
        Self {
            frame,
            run,
            imported,
            fixes: fixes(&run.results),
        }
    }

    fn results(&self) -> impl Iterator<Item = &'a CellResult> {
        self.run.results.iter().copied()
    }

    fn comparison(&self) -> Option<ComparisonTable<'a>> {
        let comparison = self.run.comparison.as_ref()?;
        Some(ComparisonTable::new(self.frame, comparison, self.results()))
    }

    /// Each result about which there is something to say, the failures first.
    fn remarks(&self) -> Vec<(&CellResult, Vec<String>)> {
        let mut findings = Vec::new();
        for result in self.results() {
            let is_usual = result.audit.is_usual_on_cpu(result.conditions.accelerator);
            let mut sentences = result.suite_findings();
            sentences.extend(result.doubt());
            if result.audit.is_failure() {
                sentences.extend(result.explanation().or_else(|| result.error_line()));
            } else if !is_usual {
                sentences.extend(result.audit.advice.clone());
            }
            findings.extend((!sentences.is_empty()).then_some((result, sentences)));
        }
        findings.sort_by_key(|(result, _)| !result.is_finding());
        findings
    }

    /// Each caveat, or agreement with a base, once, with the names of the results that it applies to.
    fn caveats(&self) -> Vec<(String, String)> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for result in self.results() {
            let base = self
                .results()
                .find(|it| it.is_base() && it.is_paired_with(result));
            let caveats = result.caveats().into_iter().map(String::from);
            for caveat in caveats.chain(output::agreement(result, base)) {
                let name = format!("{} on {}", result.model.id, result.place());
                names.entry(caveat).or_default().push(name);
            }
        }
        Vec::from_iter((names.iter()).map(|(text, names)| (capitalized(text), abridged(names, 4))))
    }

    fn brief_rankings(&self) -> Vec<&Ranking<'a>> {
        let rankings = self.run.rankings.iter().map(|section| &section.ranking);
        rankings.filter(|ranking| ranking.is_brief()).collect()
    }

    /// One chart for each model that ran on several runtimes.
    fn runtimes(&self) -> Vec<Chart> {
        let by_model = grouped(self.results(), |result| &result.model.id);
        let charts = by_model.into_iter().filter_map(|(id, mut results)| {
            results.extend(self.imported.iter().filter(|figure| figure.model.id == *id));
            let mut chart = chart::model::runtimes(&results)?;
            chart.title = format!("{id}: {}", chart.title);
            Some(chart)
        });
        charts.collect()
    }

    /// The results that are in no table of fixes or rankings, by device.
    /// Language models have other figures than the rest, so a device may have two tables.
    fn tables(&self) -> Vec<Table<'a>> {
        let fixes = self.fixes.iter().flat_map(|fix| &fix.table.results);
        let with_table = self.run.rankings.iter().filter(|it| !it.ranking.is_brief());
        let ranked = with_table.flat_map(|section| &section.table.results);
        let shown = BTreeSet::from_iter(fixes.chain(ranked).map(|result| &result.id));
        let rest = self.results().filter(|result| !shown.contains(&result.id));
        let groups = grouped(rest, |it| (&it.device.slug, it.is_language_model())).into_values();
        Vec::from_iter(groups.map(|results| Table::of(Subject::ModelInRun, results)))
    }
}
