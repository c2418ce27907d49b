//! `bench import LOG` and `bench import --reparse`: measurements from logs that others have kept.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use sha2::{Digest, Sha256};

use super::Status;
use super::audit::processes;
use super::output::{Stdout, say};
use crate::audit::kept::{self, Reading, WrongAccelerator};
use crate::parse::{self, Facts, Program};
use crate::plan::profile::slug;
use crate::plan::subject::id_from;
use crate::record::display::counted;
use crate::record::published::{Date, DeviceSlug, ModelId, without_home_folders};
use crate::record::{
    Accelerator, DeviceInfo, EngineInfo, FORMAT_VERSION, Measurement, ModelInfo, Origin,
    Provenance, Runtime, Sample, Verdict,
};
use crate::runtime::digest::sha256_of;
use crate::store::Store;

#[derive(clap::Args)]
#[command(next_help_heading = "What a log or a table does not say")]
pub struct LogArgs {
    /// The model's id [default: the name of the file that the log loaded]
    #[arg(long, value_name = "ID")]
    pub model_id: Option<String>,
    /// The device's name, such as galaxy-s26
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// What the run was asked to use [default: what the log shows]
    #[arg(long, ignore_case = true)]
    pub accelerator: Option<Accelerator>,
    /// The version of LiteRT or LiteRT-LM
    #[arg(long, value_name = "VERSION")]
    pub runtime_version: Option<String>,
    /// The day of the run, as YYYY-MM-DD [default: the day in the log's time stamps]
    #[arg(long)]
    pub date: Option<String>,
}

/// Nothing is stored unless every run of the log can be.
pub fn import(store: &Store, path: &Path, args: &LogArgs) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let runs = prepare(path, args, scratch.path()).with_context(|| path.display().to_string())?;
    for (measurement, log) in &runs {
        let name = measurement.samples[0].log.clone().unwrap_or_default();
        let new = store.add(measurement, &[(name, log.clone())])?;
        let Measurement {
            model,
            device,
            conditions,
            ..
        } = measurement;
        let done = if new { "imported" } else { "already there" };
        let verdict = measurement.verdict();
        writeln!(
            Stdout,
            "{done}: {} on {}, {}: {verdict}",
            model.id, device.slug, conditions.accelerator
        )?;
    }
    Ok(())
}

/// Reads the kept log of every imported measurement again, with today's parser.
pub fn reparse(store: &Store) -> anyhow::Result<Status> {
    let found = store.measurements();
    let mut problems: Vec<_> = found.unreadable.iter().map(ToString::to_string).collect();
    let imported: Vec<_> = found
        .items
        .iter()
        .filter(|old| old.origin == Origin::ImportedLog)
        .collect();
    let mut changed = Vec::new();
    for &old in &imported {
        match read_again(store, old) {
            Ok(new) if new == *old => {}
            Ok(new) => changed.push(new),
            Err(error) => problems.push(format!(
                "{}: {error:#}; left as it was",
                store.folder(&old.id).display()
            )),
        }
    }
    if !found.items.is_empty() {
        store.replace(&changed)?;
    }
    let (logs, changed) = (
        counted(imported.len(), "kept log"),
        counted(changed.len(), "measurement"),
    );
    writeln!(Stdout, "read {logs} again; {changed} changed").ok();
    problems.iter().for_each(|problem| say!("{problem}"));
    Ok(if problems.is_empty() {
        Status::AllWell
    } else {
        Status::Finding
    })
}

fn read_again(store: &Store, old: &Measurement) -> anyhow::Result<Measurement> {
    let name = old
        .samples
        .first()
        .and_then(|sample| sample.log.as_deref())
        .context("it keeps no log")?;
    let facts = kept_process(&store.folder(&old.id).join(name), name)?;
    let reading = kept::of_process(&facts, Some(old.conditions.accelerator), None)?;
    let mut new = old.clone();
    fill(&mut new, &facts, reading, name);
    Ok(new)
}

fn prepare(
    path: &Path,
    args: &LogArgs,
    scratch: &Path,
) -> anyhow::Result<Vec<(Measurement, PathBuf)>> {
    let (mut spans, mut names, mut models) = (Vec::new(), Vec::new(), BTreeSet::new());
    for facts in processes(File::open(path)?)? {
        let facts = facts?;
        names.push(match (facts.pid, &facts.span) {
            (Some(pid), _) => format!("pid-{pid}.log"),
            (None, Some(_)) => "imported.log".to_owned(),
            (None, None) => "result.pb".to_owned(),
        });
        spans.extend(facts.span);
        models.extend(
            facts
                .stated
                .model_path
                .as_deref()
                .map(|path| parse::file_name(path).to_owned()),
        );
    }
    if args.model_id.is_some() && models.len() > 1 {
        let models = Vec::from_iter(models).join(", ");
        bail!(
            "it holds runs of several models ({models}); leave --model-id out to name each after its file"
        );
    }
    let logs = logs_to_keep(path, &spans, scratch)?;
    let mut runs = Vec::new();
    for (number, (log, name)) in logs.into_iter().zip(&names).enumerate() {
        let which = || {
            format!(
                "the run at line {}",
                spans.get(number).map_or(1, |span| *span.start())
            )
        };
        let facts = kept_process(&log, name)?;
        match measurement(&facts, args, &log, name, number).with_context(which)? {
            Some(measurement) => runs.push((measurement, log)),
            None if names.len() > 1 => say!(
                "{}: {} shows no outcome, and is left out",
                path.display(),
                which()
            ),
            None => {}
        }
    }
    if runs.is_empty() {
        bail!(
            "it shows neither a result nor a failure, so there is nothing to record; `bench audit` tells what it does show"
        );
    }
    Ok(runs)
}

/// One file for each process, so that the store grows with the log and not with its square.
/// Kept logs are published, so a user's name in a path is replaced.
fn logs_to_keep(
    path: &Path,
    spans: &[RangeInclusive<u64>],
    scratch: &Path,
) -> anyhow::Result<Vec<PathBuf>> {
    let logs: Vec<_> = (0..spans.len())
        .map(|number| scratch.join(number.to_string()))
        .collect();
    let mut latest: Option<(usize, BufWriter<File>)> = None;
    let mut names_a_user = false;
    let whole = [1..=u64::MAX];
    parse::cut(
        File::open(path)?,
        if spans.len() == 1 { &whole } else { spans },
        |number, line| {
            if let Some((_, mut file)) = latest.take_if(|(open, _)| *open != number) {
                file.flush()?;
            }
            let (_, file) = match &mut latest {
                Some(open) => open,
                None => latest.insert((
                    number,
                    BufWriter::new(
                        File::options()
                            .create(true)
                            .append(true)
                            .open(&logs[number])?,
                    ),
                )),
            };
            let public = without_home_folders(line);
            names_a_user |= public != line;
            anyhow::Ok(writeln!(file, "{public}")?)
        },
    )?;
    latest.map(|(_, mut file)| file.flush()).transpose()?;
    Ok(if logs.len() > 1 || names_a_user {
        logs
    } else {
        vec![path.to_owned()]
    })
}

/// Logcat's processes interleave, so the kept file's name says which one it is about.
fn kept_process(log: &Path, name: &str) -> anyhow::Result<Facts> {
    let pid = name
        .strip_prefix("pid-")
        .and_then(|name| name.strip_suffix(".log")?.parse().ok());
    let mut all = processes(File::open(log)?)?;
    all.find(|facts| !facts.as_ref().is_ok_and(|facts| facts.pid != pid))
        .context("the kept log lacks the run")?
}

fn measurement(
    facts: &Facts,
    args: &LogArgs,
    log: &Path,
    name: &str,
    number: usize,
) -> anyhow::Result<Option<Measurement>> {
    if facts.program == Some(Program::OnnxRuntime) {
        bail!(
            "it mixes ONNX Runtime's log with another program's; import each from a file of its own"
        );
    }
    if let Some((shown, given)) = facts
        .stated
        .accelerator
        .zip(args.accelerator)
        .filter(|(shown, given)| *shown == Accelerator::Cpu && shown != given)
    {
        return Err(WrongAccelerator { shown, given }.into());
    }
    let reading = kept::of_process(facts, args.accelerator, None)?;
    if reading.audit.verdict() == Verdict::NoResult {
        return Ok(None);
    }
    let artifact = facts.stated.model_path.as_deref().map(parse::file_name);
    let content = sha256_of(log)?;
    let model_id =
        (args.model_id.clone()).or(artifact.map(|name| id_from(Path::new(name), &content)));
    let version = args
        .runtime_version
        .clone()
        .or(facts.stated.runtime_version.clone());
    let date = args
        .date
        .clone()
        .or(facts.stated.date.map(|date| date.to_string()));
    let needed = [
        ("--model-id", model_id.is_some()),
        ("--device", args.device.is_some()),
        ("--accelerator", reading.knows_accelerator),
        ("--runtime-version", version.is_some()),
        ("--date", date.is_some()),
    ];
    let (Some(model_id), Some(device), true, Some(version), Some(date)) = (
        model_id,
        &args.device,
        reading.knows_accelerator,
        version,
        date,
    ) else {
        let missing: Vec<_> = needed
            .iter()
            .filter(|(_, known)| !known)
            .map(|(flag, _)| *flag)
            .collect();
        bail!("the log does not say enough; give {}", missing.join(", "));
    };
    model_id
        .parse::<ModelId>()
        .map_err(|cause| anyhow!("--model-id: {cause}"))?;
    slug(device)
        .parse::<DeviceSlug>()
        .map_err(|cause| anyhow!("--device: {cause}"))?;
    date.parse::<Date>()
        .map_err(|cause| anyhow!("--date: {cause}"))?;

    let accelerator = reading.conditions.accelerator;
    let digest = Sha256::digest(format!(
        "{content} {name} {number} {model_id} {device} {accelerator} {version} {date}"
    ));
    let by_name = artifact.is_some_and(|name| name.ends_with(".litertlm"));
    let mut measurement = Measurement {
        format_version: FORMAT_VERSION,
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
            artifact: artifact.unwrap_or_default().into(),
            ..ModelInfo::default()
        },
        device: DeviceInfo {
            slug: slug(device),
            name: device.clone(),
            ..DeviceInfo::default()
        },
        engine: EngineInfo {
            name: facts.program.map_or("unknown", Program::name).into(),
            sha256: None,
            runtime: reading.runtime.unwrap_or(if by_name {
                Runtime::LitertLm
            } else {
                Runtime::Litert
            }),
            runtime_version: version,
            runtime_sha256: None,
            vendor_sdk: None,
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
    Ok(Some(measurement))
}

/// Sets all that follows from the log.
fn fill(measurement: &mut Measurement, facts: &Facts, reading: Reading, log: &str) {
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
