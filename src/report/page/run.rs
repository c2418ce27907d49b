//! The page of one `bench run`, and the list of all runs.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;

use super::comparison::ComparisonTable;
use super::{Frame, Reach};
use crate::audit::quality::agreement_with_base;
use crate::record::display::{capitalized, counted};
use crate::report::change::Tone;
use crate::report::chart::{self, Chart};
use crate::report::run::RunResults;
use crate::report::table::{Subject, Table};
use crate::report::variants::{Fix, fixes};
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
    fn findings(&self) -> Vec<(&CellResult, Vec<String>)> {
        let mut findings = Vec::new();
        for result in self.results() {
            let is_usual = result.audit.is_usual_on_cpu(result.conditions.accelerator);
            let advice = result.audit.advice.as_deref().filter(|_| !is_usual);
            let mut sentences = result.suite_findings();
            sentences.extend(advice.or(result.fault()).map(String::from));
            findings.extend((!sentences.is_empty()).then_some((result, sentences)));
        }
        findings.sort_by_key(|(result, _)| !result.is_finding());
        findings
    }

    /// Each caveat, or agreement with a base, once, with the names of the results that it applies to.
    fn caveats(&self) -> Vec<(String, String)> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for result in self.results() {
            let agreement = result.audit.quality.as_ref().and_then(agreement_with_base);
            let caveats = result.audit.caveats.iter().cloned();
            for caveat in caveats.chain(agreement.map(|(words, _)| words)) {
                let name = format!("{} on {}", result.model.id, result.place());
                names.entry(caveat).or_default().push(name);
            }
        }
        Vec::from_iter((names.iter()).map(|(text, names)| (capitalized(text), abridged(names, 4))))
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

    /// The results that are in no table of fixes or variants, by device.
    /// Language models have other figures than the rest, so a device may have two tables.
    fn tables(&self) -> Vec<Table<'a>> {
        let fixes = self.fixes.iter().flat_map(|fix| &fix.table.results);
        let variants = self.run.variants.iter().flat_map(|set| &set.table.results);
        let shown = BTreeSet::from_iter(fixes.chain(variants).map(|result| &result.id));
        let rest = self.results().filter(|result| !shown.contains(&result.id));
        let groups = grouped(rest, |it| (&it.device.slug, it.is_language_model())).into_values();
        Vec::from_iter(groups.map(|results| Table::of(Subject::ModelInRun, results)))
    }
}

fn models(run: &RunResults) -> String {
    let ids = BTreeSet::from_iter(run.results.iter().map(|result| &result.model.id));
    abridged(ids, 4)
}

fn devices(run: &RunResults) -> String {
    let names = BTreeSet::from_iter(run.results.iter().map(|result| result.device_name()));
    abridged(names, 4)
}
