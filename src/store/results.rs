//! Every result in a tree, in one form, for comparing and exporting.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Document, Found, survey};
use crate::audit::kept;
use crate::record::Measurement;
use crate::record::published::{Run, RunFile, version_numbers};

/// The measurements at or below `path`, and the published runs that none of them stands behind.
/// The earliest comes first.
pub fn results(path: &Path) -> Found<Measurement> {
    let (mut items, mut files) = (Vec::new(), Vec::new());
    let survey = survey(path, |found, document| match document {
        Document::Measurement(measurement) => items.push(*measurement),
        Document::RunFile(file) => files.push(file),
        // In a tree, a card only repeats the run files.
        Document::Card(card) if found == path => files.extend(card.run_files()),
        Document::Card(_) | Document::CrossRuntime(_) => {}
    });
    let measured: BTreeSet<String> = items
        .iter()
        .map(|measurement| measurement.id.clone())
        .collect();
    let mut seen = BTreeSet::new();
    for file in &files {
        for run in file
            .results
            .iter()
            .filter(|run| !run.measurement_id().is_some_and(|id| measured.contains(id)))
        {
            if seen.insert((
                file.file_name(),
                run.label(),
                &run.date,
                &run.env.runtime_version,
            )) {
                items.push(as_audited(file, run));
            }
        }
    }
    // Within a day a published run has only its runtime's version to go by.
    let version = |one: &Measurement| version_numbers(&one.engine.runtime_version);
    items.sort_by(|a, b| (a.moment().cmp(&b.moment())).then_with(|| version(a).cmp(&version(b))));
    Found {
        items,
        unreadable: survey.invalid,
    }
}

/// The run with what its evidence adds, as `bench audit` and the site show it.
fn as_audited(file: &RunFile, run: &Run) -> Measurement {
    let mut measurement = file.as_measurement(run);
    let (.., mut audit) = kept::of_published(run, None);
    audit.gpu_adapter = measurement.audit.gpu_adapter.or(audit.gpu_adapter);
    measurement.audit = audit;
    measurement
}
