//! `bench import LOG`: measurements from logs that others have kept.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::{LogArgs, checked, excerpts};
use crate::audit::imported::{self, KeptLog, Labels};
use crate::audit::kept::{self, Reading, WrongAccelerator};
use crate::cli::output::{Stdout, say};
use crate::parse::{self, Facts, Program};
use crate::plan::profile::slug;
use crate::plan::subject::id_from;
use crate::record::published::{Date, DeviceSlug, ModelId};
use crate::record::{Accelerator, Measurement, Verdict};
use crate::runtime::digest::sha256_of;
use crate::store::Store;

/// What one pass over a log finds.
#[derive(Default)]
pub struct Outline {
    /// ONNX Runtime's. A log that has these has nothing else.
    pub sessions: Vec<Facts>,
    /// Of each other process's kept file.
    names: Vec<String>,
    spans: Vec<RangeInclusive<u64>>,
    artifacts: BTreeSet<String>,
}

impl Outline {
    pub fn of(path: &Path) -> anyhow::Result<Self> {
        let mut outline = Self::default();
        for facts in parse::read_processes(File::open(path)?)? {
            let facts = facts?;
            if facts.program == Some(Program::OnnxRuntime) {
                outline.sessions.push(facts);
            } else {
                outline.names.push(excerpts::name_for(&facts));
                outline
                    .artifacts
                    .extend(facts.stated.artifact().map(String::from));
                outline.spans.extend(facts.span);
            }
        }
        ensure!(
            outline.sessions.is_empty() || outline.names.is_empty(),
            "it mixes ONNX Runtime's log with another program's; import each from a file of its own"
        );
        Ok(outline)
    }
}

/// Nothing is stored unless every run of the log can be.
pub fn import(store: &Store, path: &Path, outline: Outline, args: &LogArgs) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let runs = prepare(path, outline, args, scratch.path());
    for (measurement, attachment) in runs.with_context(|| path.display().to_string())? {
        let new = store.add(&measurement, &[attachment])?;
        writeln!(
            Stdout,
            "{}: {} on {}, {}: {}",
            if new { "imported" } else { "already there" },
            measurement.model.id,
            measurement.device.slug,
            measurement.conditions.accelerator,
            measurement.verdict()
        )?;
    }
    Ok(())
}

/// Each measurement, with the name and the place of its log.
fn prepare(
    path: &Path,
    outline: Outline,
    args: &LogArgs,
    scratch: &Path,
) -> anyhow::Result<Vec<(Measurement, (String, PathBuf))>> {
    ensure!(
        args.model_id.is_none() || outline.artifacts.len() < 2,
        "it holds runs of several models ({}); leave --model-id out to name each after its file",
        Vec::from_iter(outline.artifacts).join(", ")
    );
    let logs = excerpts::write(path, &outline.spans, scratch)?;
    let mut runs = Vec::new();
    for (position, (name, log)) in outline.names.into_iter().zip(logs).enumerate() {
        let line = outline.spans.get(position).map_or(1, |span| *span.start());
        let which = format!("the run at line {line}");
        let facts = excerpts::read(&log, &name)?;
        let kept = KeptLog {
            name: &name,
            sha256: &sha256_of(&log)?,
            position,
        };
        match measurement(&facts, args, &kept).with_context(|| which.clone())? {
            Some(measurement) => runs.push((measurement, (name, log))),
            None if outline.spans.len() > 1 => {
                say!(
                    "{}: {which} shows no outcome, and is left out",
                    path.display()
                );
            }
            None => {}
        }
    }
    ensure!(
        !runs.is_empty(),
        "it shows neither a result nor a failure, so there is nothing to record; `bench audit` tells what it does show"
    );
    Ok(runs)
}

/// `None` for a process that shows no outcome.
fn measurement(
    facts: &Facts,
    args: &LogArgs,
    log: &KeptLog,
) -> anyhow::Result<Option<Measurement>> {
    if let (Some(shown @ Accelerator::Cpu), Some(given)) =
        (facts.stated.accelerator, args.accelerator)
        && given != shown
    {
        return Err(WrongAccelerator { shown, given }.into());
    }
    let reading = kept::of_process(facts, args.accelerator, None)?;
    if reading.audit.verdict() == Verdict::NoResult {
        return Ok(None);
    }
    let labels = labels(facts, &reading, args, log)?;
    Ok(Some(imported::measurement(facts, reading, labels, log)))
}

/// From the options, or else from the log. An error names every option that is still needed.
fn labels(
    facts: &Facts,
    reading: &Reading,
    args: &LogArgs,
    log: &KeptLog,
) -> anyhow::Result<Labels> {
    let stated = &facts.stated;
    let mut missing = Vec::new();
    let mut need = |flag, value: Option<String>| {
        missing.extend(value.is_none().then_some(flag));
        value.unwrap_or_default()
    };
    let by_file = stated
        .artifact()
        .map(|name| id_from(Path::new(name), log.sha256));
    let model_id = need("--model-id", args.model_id.clone().or(by_file));
    let device = need("--device", args.device.clone());
    need(
        "--accelerator",
        reading.accelerator().map(|known| known.to_string()),
    );
    let version = args
        .runtime_version
        .as_ref()
        .or(stated.runtime_version.as_ref());
    let runtime_version = need("--runtime-version", version.cloned());
    let date = need("--date", args.date_of(facts));
    if !missing.is_empty() {
        bail!("the log does not say enough; give {}", missing.join(", "));
    }
    checked::<ModelId>("--model-id", &model_id)?;
    checked::<DeviceSlug>("--device", &slug(&device))?;
    checked::<Date>("--date", &date)?;
    Ok(Labels {
        model_id,
        device,
        runtime_version,
        date,
    })
}
