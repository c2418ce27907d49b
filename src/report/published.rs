//! Published runs as entries, for results whose measurements are not in the store.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::address;
use super::entry::{Entry, Environment};
use crate::audit::offline;
use crate::record::display::SOFTWARE_GPU;
use crate::record::published::{Card, Run, RunFile};
use crate::record::{Estimate, Measurement, Verdict};

/// Each run once: a card repeats its run files, and those repeat our measurements.
pub fn entries<'a>(
    files: &'a [RunFile],
    cards: &'a [Card],
    measurements: &[Measurement],
) -> Vec<Entry<'a>> {
    let ours: BTreeSet<&str> = measurements.iter().map(|measured| &*measured.id).collect();
    let mut seen = BTreeSet::new();
    let mut unseen = |model: &'a str, device: &'a str, run: &'a Run| {
        let page = page_of(model, device, run);
        let is_ours = run.measurement_id().is_some_and(|id| ours.contains(id));
        (!is_ours && seen.insert(page.clone())).then(|| entry(page, model, device, run))
    };
    let mut entries = Vec::new();
    for file in files {
        let runs = file
            .results
            .iter()
            .filter_map(|run| unseen(&file.model_id, &file.device, run));
        entries.extend(runs.map(|mut entry| {
            entry.artifact = Some(&file.artifact);
            entry.sha256 = file.artifact_sha256.as_deref();
            entry.quantization = file.quantization.as_deref();
            entry.audit.to_mut().caveats.extend(file.notes.clone());
            entry
        }));
    }
    for card in cards {
        let runs = card.runs().iter();
        entries.extend(runs.filter_map(|on| unseen(&card.model.id, &on.device, &on.run)));
    }
    entries
}

/// Made of what identifies a run in the published format, so that a link outlives a rebuild.
fn page_of(model: &str, device: &str, run: &Run) -> String {
    let identity = (
        run.label(),
        run.signature.as_deref(),
        &*run.date,
        &*run.env.runtime_version,
    );
    let fingerprint = address::fingerprint(&serde_json::json!(identity).to_string());
    address::measurement(&format!("{model}__{device}-{fingerprint}"))
}

fn entry<'a>(page: String, model: &'a str, device: &'a str, run: &'a Run) -> Entry<'a> {
    let (_, conditions, audit) = offline::of_published(run, None);
    let verdict = audit.verdict();
    let publishes_speed = run.runs && verdict != Verdict::FellBack;
    let further = run.metrics.iter().flatten().filter(|_| publishes_speed);
    let figures = run.figures().into_iter();
    let mut disclaimers = run.disclaimers();
    if audit.gpu_adapter.iter().any(|gpu| gpu.software) && !disclaimers.contains(&SOFTWARE_GPU) {
        disclaimers.insert(0, SOFTWARE_GPU);
    }
    let env = &run.env;
    Entry {
        page,
        model,
        artifact: None,
        sha256: None,
        quantization: None,
        device,
        backend: &run.accelerator,
        date: &run.date,
        conditions,
        environment: Environment {
            device_name: &env.device,
            soc: env.soc.as_deref(),
            os: env.os_build.as_deref(),
            runtime: env.runtime,
            version: env.plain_version(),
            vendor_sdk: env.vendor_sdk.as_deref(),
            setup: env
                .machine_label
                .as_deref()
                .filter(|&label| label != device),
        },
        disclaimers,
        verdict,
        figures: figures
            .filter_map(|(metric, value)| Some((metric, Estimate::of(&[value])?)))
            .collect(),
        further_figures: further
            .filter_map(|(name, value)| Some((&**name, value.as_f64()?)))
            .collect(),
        audit: Cow::Owned(audit),
        measurement: None,
    }
}
