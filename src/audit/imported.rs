//! The records that an imported log becomes.

use sha2::{Digest, Sha256};

use super::kept::Reading;
use crate::parse::{Facts, Program};
use crate::plan::profile::slug;
use crate::record::display::counted;
use crate::record::published::{Backend, Basis, Benchmark, Date, Text};
use crate::record::{
    DeviceInfo, EngineInfo, FORMAT_VERSION, Measurement, ModelInfo, Origin, Provenance, Runtime,
    Sample,
};

/// What a record needs and a log may not say.
pub struct Labels {
    pub model_id: String,
    pub device: String,
    pub runtime_version: String,
    pub date: String,
}

/// One process's lines, as they are kept beside its measurement.
pub struct KeptLog<'a> {
    pub name: &'a str,
    pub sha256: &'a str,
    /// Among the processes of the imported file, two of which may have the same lines.
    pub position: usize,
}

/// Its id follows from the log and the labels, so that importing twice changes nothing.
pub fn measurement(facts: &Facts, reading: Reading, labels: Labels, log: &KeptLog) -> Measurement {
    let Labels {
        model_id,
        device,
        runtime_version,
        date,
    } = labels;
    let KeptLog {
        name,
        sha256,
        position,
    } = log;
    let accelerator = reading.conditions.accelerator;
    let digest = Sha256::digest(format!(
        "{sha256} {name} {position} {model_id} {device} {accelerator} {runtime_version} {date}"
    ));
    let artifact = facts.stated.artifact().unwrap_or_default();
    let by_name = match artifact.ends_with(".litertlm") {
        true => Runtime::LitertLm,
        false => Runtime::Litert,
    };
    let mut measurement = Measurement {
        format_version: FORMAT_VERSION,
        pairing: None,
        id: format!(
            "{}-log-{}",
            date.replace('-', ""),
            hex::encode(&digest[..10])
        ),
        sitting: None,
        date,
        finished_at: None,
        imported_at: None,
        origin: Origin::ImportedLog,
        provenance: Provenance::Measured,
        model: ModelInfo {
            id: model_id,
            artifact: artifact.into(),
            ..ModelInfo::default()
        },
        device: DeviceInfo {
            slug: slug(&device),
            name: device,
            ..DeviceInfo::default()
        },
        engine: EngineInfo {
            name: facts.program.map_or("unknown", Program::name).into(),
            sha256: None,
            runtime: reading.runtime.unwrap_or(by_name),
            runtime_version,
            runtime_sha256: None,
            vendor_sdk: None,
            browser: None,
        },
        conditions: reading.conditions.clone(),
        samples: Vec::new(),
        sustained: None,
        audit: Default::default(),
        expected_failure: None,
        broken_budgets: Vec::new(),
        command: None,
    };
    fill(&mut measurement, facts, reading, name);
    measurement
}

/// Sets all that follows from the log.
pub fn fill(measurement: &mut Measurement, facts: &Facts, reading: Reading, log: &str) {
    measurement.conditions = reading.conditions;
    measurement.samples = vec![Sample {
        figures: reading.figures,
        log: Some(log.into()),
        exit: facts.exit,
        ..Sample::default()
    }];
    measurement.audit = reading.audit;
    for line in &mut measurement.audit.evidence {
        line.log = Some(log.into());
    }
}

/// A row for a model's card that says where ONNX Runtime's nodes ran. It has no figures.
pub fn placement_row(
    reading: Reading,
    device: Text,
    backend: Backend,
    date: Date,
    runtime_version: Option<&str>,
    provenance: Basis,
) -> Benchmark {
    let audit = reading.audit;
    let placed = || {
        audit
            .subgraphs
            .iter()
            .map(|part| (part.delegated, &part.delegate))
    };
    let notes: Vec<_> = placed()
        .map(|(nodes, provider)| format!("{} on {provider}", counted(nodes as usize, "node")))
        .chain(audit.failure_class)
        .chain(audit.caveats)
        .collect();
    let nodes = placed().map(|(nodes, provider)| (format!("nodes_on_{provider}"), nodes.into()));
    let version = runtime_version.map(|version| ("runtime_version".to_owned(), version.into()));
    Benchmark {
        runtime: Some(Program::OnnxRuntime.name().to_owned()).into(),
        device,
        backend,
        date,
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
    }
}
