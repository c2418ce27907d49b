//! The records that the runs of an imported log become.

use std::path::{Path, PathBuf};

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
pub struct KeptLog {
    pub name: String,
    pub path: PathBuf,
    pub sha256: String,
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
    let from_file_name = || Some(id_from(Path::new(artifact?), &log.sha256));
    let model_id = labels.model_id.clone().or_else(from_file_name);
    let version = (labels.runtime_version.as_ref()).or(stated.runtime_version.as_ref());
    let accelerator = audited.accelerator();
    let date = labels.date_of(facts)?;
    let (Some(model_id), Some(device), Some(accelerator), Some(version), Some(date)) =
        (&model_id, &labels.device, accelerator, version, &date)
    else {
        let flags = [
            model_id.is_none().then_some("--model-id"),
            labels.device.is_none().then_some("--device"),
            accelerator.is_none().then_some("--accelerator"),
            version.is_none().then_some("--runtime-version"),
            date.is_none().then_some("--date"),
        ];
        let flags = Vec::from_iter(flags.into_iter().flatten());
        bail!(missing(&flags.join(", ")));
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
    let name = &log.name;
    let sha256 = &log.sha256;
    let position = log.position;
    let digest = Sha256::digest(format!(
        "{sha256} {name} {position} {model_id} {device} {accelerator} {version} {date}"
    ));
    let conditions = audited.conditions.clone();
    let mut measurement = Measurement::imported(date, model, device_info, engine, conditions);
    let day = date.replace('-', "");
    measurement.id = format!("{day}-log-{}", hex::encode(&digest[..10]));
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
fn with_log(mut it: Measurement, facts: &Facts, audited: LogAudit, log: &str) -> Measurement {
    it.conditions = audited.conditions;
    it.audit = audited.audit;
    for line in &mut it.audit.evidence {
        line.log = Some(log.into());
    }
    it.samples = vec![Sample {
        figures: audited.figures,
        log: Some(log.into()),
        exit: facts.exit,
        ..Sample::default()
    }];
    it
}

/// A row for each session of ONNX Runtime, which says where its nodes ran and has no figures.
pub fn placement_rows(sessions: &[Facts], labels: &Labels) -> Result<CrossRuntimeRows> {
    let rows = sessions.iter().map(|facts| placement_row(facts, labels));
    let rows = rows.collect::<Result<_>>()?;
    let model_id = labels.model_id.as_deref().context(missing("--model-id"))?;
    let model_id = checked("--model-id", model_id)?;
    Ok(CrossRuntimeRows::new(model_id, rows))
}

fn placement_row(facts: &Facts, labels: &Labels) -> Result<Benchmark> {
    let audited = offline::of_process(facts, labels.accelerator, None)?;
    let device = labels.device.as_deref().context(missing("--device"))?;
    let date = labels.date_of(facts)?.context(missing("--date"))?;
    let runtime = Program::OnnxRuntime.name();
    let device = checked("--device", device)?;
    let audit = audited.audit;
    let backend = audited.conditions.accelerator.into();
    let mut row = Benchmark::new(runtime, device, backend, "placement log", date);
    let mut notes = Vec::new();
    for subgraph in &audit.subgraphs {
        let nodes = subgraph.delegated as usize;
        let provider = &subgraph.delegate;
        row.set_metric(&format!("nodes_on_{provider}"), Some(nodes));
        notes.push(format!("{} on {provider}", counted(nodes, "node")));
    }
    notes.extend(audit.failure_class.into_iter().chain(audit.caveats));
    row.set_metric("runtime_version", labels.runtime_version.as_deref());
    row.notes = Some(notes.join("; ")).into();
    row.provenance = labels.provenance;
    Ok(row)
}

fn missing(flags: &str) -> String {
    format!("the log does not say enough; give {flags}")
}
