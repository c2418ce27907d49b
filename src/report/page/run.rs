//! The page of one `bench run`, and the list of all runs.

use std::collections::BTreeSet;

use askama::Template;

use super::comparison::ComparisonTable;
use super::table::{Subject, Table};
use super::variants::{Fix, fixes};
use super::{Frame, Reach, abridged};
use crate::audit::quality::agreement_with_base;
use crate::record::display::{capitalized, counted};
use crate::report::change::Tone;
use crate::report::chart::{self, Chart};
use crate::report::run::Run;
use crate::result::{CellResult, grouped};

#[derive(Template)]
#[template(path = "run.html", whitespace = "minimize")]
pub struct RunPage<'a> {
    frame: Frame<'a>,
    run: &'a Run<'a>,
    comparison: Option<ComparisonTable<'a>>,
    /// Each result about which there is something to say, the failures first.
    findings: Vec<(&'a CellResult, Vec<String>)>,
    /// Each caveat, or agreement with a base, once, with the names of the results that it applies to.
    caveats: Vec<(String, String)>,
    fixes: Vec<Fix<'a>>,
    /// One for each model that ran on several runtimes.
    runtimes: Vec<Chart>,
    /// The results that no table above holds. Language models have other figures than the rest, so a device may have two.
    tables: Vec<Table<'a>>,
}

#[derive(Template)]
#[template(path = "runs.html", whitespace = "minimize")]
pub struct RunList<'a> {
    pub frame: Frame<'a>,
    pub runs: &'a [Run<'a>],
}

impl<'a> RunPage<'a> {
    /// `imported` holds other programs' figures, of any models.
    pub fn new(frame: Frame<'a>, run: &'a Run<'a>, imported: &[CellResult]) -> Self {
        let results = || run.results.iter().copied();
        let findings = results().map(|result| {
            let audit = &result.audit;
            let advice = audit
                .advice
                .as_deref()
                .filter(|_| !audit.is_usual_on_cpu(result.conditions.accelerator));
            let mut sentences = result.suite_findings();
            sentences.extend(advice.or(result.fault()).map(String::from));
            (result, sentences)
        });
        let mut findings: Vec<_> = findings
            .filter(|(_, sentences)| !sentences.is_empty())
            .collect();
        findings.sort_by_key(|(result, _)| !result.is_finding());
        let by_model = grouped(results(), |result| &result.model.id);
        let runtimes = by_model.into_iter().filter_map(|(id, mut results)| {
            results.extend(imported.iter().filter(|figure| figure.model.id == *id));
            let chart = chart::model::runtimes(&results)?;
            Some(Chart {
                title: format!("{id}: {}", chart.title),
                ..chart
            })
        });
        let fixes = fixes(&run.results);
        let above = fixes
            .iter()
            .map(|fix| &fix.table)
            .chain(run.variants.iter().map(|set| &set.table));
        let shown = BTreeSet::from_iter(
            above
                .flat_map(|table| &table.results)
                .map(|result| &result.id),
        );
        let rest = results().filter(|result| !shown.contains(&result.id));
        let by_device = grouped(rest, |result| {
            (&result.device.slug, result.is_language_model())
        });
        Self {
            frame,
            run,
            comparison: run
                .comparison
                .as_ref()
                .map(|comparison| ComparisonTable::new(frame, comparison, results())),
            findings,
            caveats: caveats(&run.results),
            fixes,
            runtimes: runtimes.collect(),
            tables: by_device
                .into_values()
                .map(|results| Table::of(Subject::ModelInRun, results))
                .collect(),
        }
    }
}

fn caveats(results: &[&CellResult]) -> Vec<(String, String)> {
    let all = results.iter().flat_map(|result| {
        let agreement = result.audit.quality.as_ref().and_then(agreement_with_base);
        let caveats = result
            .audit
            .caveats
            .iter()
            .cloned()
            .chain(agreement.map(|(words, _)| words));
        caveats.map(move |caveat| (caveat, result))
    });
    let by_text = grouped(all, |(caveat, _)| caveat.clone())
        .into_iter()
        .map(|(caveat, met)| {
            let names = met
                .iter()
                .map(|(_, result)| format!("{} on {}", result.model.id, result.place()));
            let mut names = Vec::from_iter(names);
            names.dedup();
            (capitalized(&caveat), abridged(&names, 4))
        });
    by_text.collect()
}

fn models(run: &Run) -> String {
    let ids = BTreeSet::from_iter(run.results.iter().map(|result| &result.model.id));
    abridged(&Vec::from_iter(ids), 4)
}

fn devices(run: &Run) -> String {
    let names = BTreeSet::from_iter(run.results.iter().map(|result| result.device_name()));
    abridged(&Vec::from_iter(names), 4)
}
