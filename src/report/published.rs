//! Published runs as entries, for results whose measurements are not in the store.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::address;
use super::entry::{Entry, Environment};
use crate::record::published::{Card, Run, RunFile};
use crate::record::{
    Accelerator, Audit, Conditions, Estimate, Evidence, Measurement, Metric, Parity, Verdict,
};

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
    let audit = audit_of(run);
    let verdict = audit.verdict();
    let publishes_speed = run.runs && verdict != Verdict::FellBack;
    let further = run.metrics.iter().flatten().filter(|_| publishes_speed);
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
        conditions: conditions_of(run),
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
        disclaimers: run.disclaimers(),
        verdict,
        figures: if publishes_speed {
            figures_of(run)
        } else {
            BTreeMap::new()
        },
        further_figures: further
            .filter_map(|(name, value)| Some((&**name, value.as_f64()?)))
            .collect(),
        audit: Cow::Owned(audit),
        measurement: None,
    }
}

fn conditions_of(run: &Run) -> Conditions {
    let count = |name| {
        run.metric(name)
            .filter(|&count| count >= 1.0)
            .map(|count| count as u32)
    };
    let kind = run.accelerator.split('_').next().unwrap_or_default();
    let accelerator = clap::ValueEnum::from_str(kind, true).unwrap_or(Accelerator::External);
    Conditions {
        signature: (*run.signature).clone(),
        prefill_tokens: count("prefill_tokens"),
        decode_tokens: count("decode_tokens"),
        context_length: run
            .context_length
            .map(|tokens| tokens as u32)
            .or(count("max_num_tokens")),
        threads: count("threads"),
        ..Conditions::on(accelerator)
    }
}

fn figures_of(run: &Run) -> BTreeMap<Metric, Estimate> {
    let all = [
        (Metric::LatencyP50Ms, run.latency_p50_ms),
        (Metric::LatencyAvgMs, run.metric("latency_avg_ms")),
        (Metric::PrefillTokensPerS, run.prefill_tokens_per_s),
        (Metric::DecodeTokensPerS, run.decode_tokens_per_s),
        (Metric::TtftMs, run.ttft_ms),
        (Metric::PeakMemMb, run.peak_mem_mb),
    ];
    let single = |(metric, value): (_, Option<f64>)| {
        Some((
            metric,
            Estimate::of(&[value.filter(|&value| value > 0.0)?])?,
        ))
    };
    all.into_iter().filter_map(single).collect()
}

fn audit_of(run: &Run) -> Audit {
    let nodes = |count: Option<u64>| u32::try_from(count?).ok();
    Audit {
        loads: run.loads,
        runs: run.runs,
        failure_class: (*run.failure_class).clone(),
        error: (*run.error).clone(),
        full_delegation: run.full_delegation,
        delegated_ops: nodes(*run.delegated_ops),
        total_ops: nodes(*run.total_ops),
        parity: run.output_match.map(|output_match| Parity {
            output_match,
            max_abs_diff: run.max_abs_diff,
            max_rel_diff: run.max_rel_diff,
            ..Parity::default()
        }),
        evidence: folded(&run.evidence),
        ..Audit::default()
    }
}

fn folded(lines: &[String]) -> Vec<Evidence> {
    let mut evidence = Vec::<Evidence>::new();
    let mut places = BTreeMap::new();
    for text in lines {
        let place = *places.entry(text).or_insert_with(|| {
            evidence.push(Evidence {
                text: text.clone(),
                ..Evidence::default()
            });
            evidence.len() - 1
        });
        evidence[place].count += 1;
    }
    evidence
}
