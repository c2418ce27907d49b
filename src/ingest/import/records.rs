//! The records that the runs of an imported log become.

use std::path::Path;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::labels::checked;
use super::{Labels, excerpts};
use crate::audit::WrongAccelerator;
use crate::audit::offline::{self, LogAudit};
use crate::catalogue::{Benchmark, DeviceSlug, ModelId};
use crate::parse::{Facts, Program};
use crate::plan::profile::slug;
use crate::plan::subject::id_from;
use crate::record::display::counted;
use crate::record::{
    Accelerator, DeviceInfo, EngineInfo, Measurement, ModelInfo, Runtime, Sample, Verdict,
};
use crate::store::CrossRuntimeRows;

/// One run's lines, as they are kept beside its measurement.
pub struct KeptLog<'a> {
    pub name: &'a str,
    pub sha256: &'a str,
    /// Among the runs of the imported file, two of which may have the same lines.
    pub position: usize,
}

/// `None` for a run that shows no outcome. An error names every flag that is still needed.
pub fn measurement(facts: &Facts, labels: &Labels, log: &KeptLog) -> Result<Option<Measurement>> {
    let stated = &facts.stated;
    if let (Some(shown @ Accelerator::Cpu), Some(given)) = (stated.accelerator, labels.accelerator)
        && given != shown
    {
        return Err(WrongAccelerator { shown, given }.into());
    }
    let audited = offline::of_process(facts, labels.accelerator, None)?;
    if audited.audit.verdict() == Verdict::NoResult {
        return Ok(None);
    }
    let artifact = stated.artifact();
    let model_id = labels
        .model_id
        .clone()
        .or(artifact.map(|name| id_from(Path::new(name), log.sha256)));
    let version = labels
        .runtime_version
        .as_ref()
        .or(stated.runtime_version.as_ref());
    let (accelerator, date) = (audited.accelerator(), labels.date_of(facts)?);
    let (Some(model_id), Some(device), Some(accelerator), Some(version), Some(date)) =
        (&model_id, &labels.device, accelerator, version, &date)
    else {
        let missing = [
            model_id.is_none().then_some("--model-id"),
            labels.device.is_none().then_some("--device"),
            accelerator.is_none().then_some("--accelerator"),
            version.is_none().then_some("--runtime-version"),
            date.is_none().then_some("--date"),
        ];
        let flags = Vec::from_iter(missing.into_iter().flatten());
        bail!("the log does not say enough; give {}", flags.join(", "));
    };
    let model = ModelInfo {
        id: checked::<ModelId>("--model-id", model_id)?.to_string(),
        artifact: artifact.unwrap_or_default().into(),
        ..ModelInfo::default()
    };
    let device_info = DeviceInfo {
        slug: checked::<DeviceSlug>("--device", &slug(device))?.to_string(),
        name: device.clone(),
        ..DeviceInfo::default()
    };
    let by_name = if model.artifact.ends_with(".litertlm") {
        Runtime::LitertLm
    } else {
        Runtime::Litert
    };
    let program = facts.program.map_or("unknown", Program::name);
    let engine = EngineInfo::named(program, audited.runtime.unwrap_or(by_name), version);

    // The id follows from the log and the labels, so that importing twice changes nothing.
    let KeptLog {
        name,
        sha256,
        position,
    } = log;
    let digest = Sha256::digest(format!(
        "{sha256} {name} {position} {model_id} {device} {accelerator} {version} {date}"
    ));
    let conditions = audited.conditions.clone();
    let mut measurement = Measurement::imported(date, model, device_info, engine, conditions);
    measurement.id = format!(
        "{}-log-{}",
        date.replace('-', ""),
        hex::encode(&digest[..10])
    );
    Ok(Some(with_log(measurement, facts, audited, name)))
}

/// An imported measurement as today's parser reads the log in its folder.
pub fn read_again(old: &Measurement, folder: &Path) -> Result<Measurement> {
    let name = old.samples.first().and_then(|it| it.log.as_deref());
    let name = name.context("it keeps no log")?;
    let facts = excerpts::read(&folder.join(name), name)?;
    let audited = offline::of_process(&facts, Some(old.conditions.accelerator), None)?;
    Ok(with_log(old.clone(), &facts, audited, name))
}

/// Sets everything that follows from the log.
fn with_log(
    measurement: Measurement,
    facts: &Facts,
    mut audited: LogAudit,
    log: &str,
) -> Measurement {
    for line in &mut audited.audit.evidence {
        line.log = Some(log.into());
    }
    let sample = Sample {
        figures: audited.figures,
        log: Some(log.into()),
        exit: facts.exit,
        ..Sample::default()
    };
    Measurement {
        conditions: audited.conditions,
        samples: vec![sample],
        audit: audited.audit,
        ..measurement
    }
}

/// A row for each session of ONNX Runtime, which says where its nodes ran and has no figures.
pub fn placement_rows(sessions: &[Facts], labels: &Labels) -> Result<CrossRuntimeRows> {
    let missing = |flag| format!("the log does not say enough; give {flag}");
    let row = |facts| {
        let LogAudit {
            audit, conditions, ..
        } = offline::of_process(facts, labels.accelerator, None)?;
        let device = labels.device.as_deref().context(missing("--device"))?;
        let date = labels.date_of(facts)?.context(missing("--date"))?;
        let placed = || {
            audit
                .subgraphs
                .iter()
                .map(|it| (it.delegated, &it.delegate))
        };
        let notes = placed()
            .map(|(nodes, provider)| format!("{} on {provider}", counted(nodes as usize, "node")));
        let notes = Vec::from_iter(notes.chain(audit.failure_class).chain(audit.caveats));
        let nodes =
            placed().map(|(nodes, provider)| (format!("nodes_on_{provider}"), nodes.into()));
        let version = labels
            .runtime_version
            .as_deref()
            .map(|it| ("runtime_version".to_owned(), it.into()));
        anyhow::Ok(Benchmark {
            metrics: Some(nodes.chain(version).collect()),
            notes: Some(notes.join("; ")).into(),
            provenance: labels.provenance,
            ..Benchmark::new(
                Program::OnnxRuntime.name(),
                checked("--device", device)?,
                conditions.accelerator.into(),
                "placement log",
                date,
            )
        })
    };
    let rows = sessions.iter().map(row).collect::<Result<_>>()?;
    let model_id = labels.model_id.as_deref().context(missing("--model-id"))?;
    Ok(CrossRuntimeRows::new(
        checked("--model-id", model_id)?,
        rows,
    ))
}
