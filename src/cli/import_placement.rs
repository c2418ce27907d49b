//! `bench import` of ONNX Runtime's log: where its nodes ran, for a model's card. It has no figures.

use std::fs::File;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, anyhow};

use super::audit::processes;
use super::import_log::LogArgs;
use crate::audit::kept;
use crate::parse::{Facts, Program};
use crate::record::FORMAT_VERSION;
use crate::record::display::counted;
use crate::record::published::{Basis, Benchmark, Text};
use crate::store::CrossRuntimeRows;

/// One row for each session in the log. `None` for any other file.
pub fn read(
    path: &Path,
    args: &LogArgs,
    provenance: Basis,
) -> anyhow::Result<Option<CrossRuntimeRows>> {
    let mut rows = Vec::new();
    for facts in processes(File::open(path)?)? {
        let facts = facts?;
        if facts.program != Some(Program::OnnxRuntime) {
            return Ok(None);
        }
        rows.push(row(&facts, args, provenance)?);
    }
    let model_id = needed("--model-id", args.model_id.as_deref())?;
    Ok(Some(CrossRuntimeRows {
        format_version: FORMAT_VERSION,
        model_id,
        rows,
    }))
}

fn row(facts: &Facts, args: &LogArgs, provenance: Basis) -> anyhow::Result<Benchmark> {
    let kept::Reading {
        audit, conditions, ..
    } = kept::of_process(facts, args.accelerator, None)?;
    let placed = audit.subgraphs.iter();
    let mut notes: Vec<_> = placed
        .clone()
        .map(|part| {
            format!(
                "{} on {}",
                counted(part.delegated as usize, "node"),
                part.delegate
            )
        })
        .collect();
    notes.extend(audit.failure_class.into_iter().chain(audit.caveats));
    let nodes = placed.map(|part| (format!("nodes_on_{}", part.delegate), part.delegated.into()));
    let version = args
        .runtime_version
        .as_deref()
        .map(|version| ("runtime_version".to_owned(), version.into()));
    let date = args
        .date
        .clone()
        .or(facts.stated.date.map(|date| date.to_string()));
    Ok(Benchmark {
        runtime: Some(Program::OnnxRuntime.name().to_owned()).into(),
        device: needed("--device", args.device.as_deref())?,
        backend: needed("--accelerator", Some(conditions.accelerator.name()))?,
        date: needed("--date", date.as_deref())?,
        metrics: Some(nodes.chain(version).collect()),
        harness: Text::or_unknown("placement log"),
        notes: Some(notes.join("; ")).into(),
        provenance,
        soc: Default::default(),
        precision: Default::default(),
        latency_p50_ms: Default::default(),
        tokens_per_s: Default::default(),
        peak_mem_mb: Default::default(),
        harness_version: Default::default(),
        runs: Default::default(),
        statistic: Default::default(),
    })
}

fn needed<T: FromStr<Err = String>>(flag: &str, given: Option<&str>) -> anyhow::Result<T> {
    let text = given.with_context(|| format!("the log does not say enough; give {flag}"))?;
    text.parse().map_err(|cause| anyhow!("{flag}: {cause}"))
}
