//! Opens each model, with its reference and the base that `--against` sets beside it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::cases::{self, Converter, Peers};
use super::options::Options;
use super::subject::{Source, Subject};
use super::suite::{self, ModelEntry};
use super::{counterpart, entry_flags};
use crate::data::Outputs;
use crate::model::ModelError;
use crate::runtime::{builds, remote};

/// Brings a remote model to this computer.
pub type Download<'a> = &'a mut dyn FnMut(&ModelEntry) -> Result<PathBuf>;

/// What is measured on one side of a comparison, or without one.
pub struct Side {
    pub subject: Arc<Subject>,
    pub runtime_version: &'static str,
    pub is_base: bool,
}

/// For each model, the sides to measure: the base first.
pub fn of(
    entries: Vec<ModelEntry>,
    options: &Options,
    runtime_version: &'static str,
    download: Download,
) -> Result<Vec<Vec<Side>>> {
    let (count, against) = (entries.len(), options.against.as_deref());
    ensure!(
        count == 1 || against.is_none_or(looks_like_version),
        "--against a model takes one new model, but there are {count}"
    );
    let mut models: Vec<Subject> = Vec::new();
    for entry in entries {
        let new = open(entry_flags::apply(entry, options), download)?;
        entry_flags::check_inputs(&new)?;
        let is_same = |other: &&Subject| {
            other.info.id == new.info.id && other.model.format() == new.model.format()
        };
        if let Some(other) = models.iter().find(is_same) {
            let (other, path, id) = (&other.entry.path, &new.entry.path, &new.info.id);
            ensure!(
                options.model_id.is_none(),
                "--model-id names one model, in one or more formats, but {other} and {path} have the same format"
            );
            bail!(
                "{other} and {path} would both be recorded as {id:?}: give each its own `id` in a suite, or run them apart with --model-id"
            );
        }
        models.push(new);
    }

    let (mut converter, mut groups) = (Converter::default(), Vec::new());
    for new in &models {
        let base = against
            .map(|old| open_base(old, new, runtime_version, download))
            .transpose()?;
        let reference = (new.entry.reference.as_deref())
            .filter(|path| !Outputs::is_golden(path.as_ref()))
            .map(|path| open(companion(path, &new.entry), download))
            .transpose()?;
        let peers: Vec<_> = (models.iter().filter(|other| other.info.id == new.info.id))
            .chain(base.iter().map(|(base, _)| base))
            .chain(&reference)
            .collect();
        let mut with_cases = |subject| {
            prepare(
                subject,
                reference.as_ref(),
                runtime_version,
                &peers,
                &mut converter,
            )
        };
        let (mut new, mut sides) = (with_cases(new)?, Vec::new());
        entry_flags::check_limits(&new, options)?;
        if let Some((base, base_version)) = &base {
            let base = Arc::new(
                with_cases(base).with_context(|| format!("the base {}", base.entry.path))?,
            );
            for position in 0..new.cases.len() {
                let mut old = counterpart::in_model(
                    &base,
                    base_version,
                    (&new, &new.cases[position]),
                    &peers,
                );
                if against.is_some_and(looks_like_version) {
                    old.name = format!("runtime {base_version}");
                }
                new.cases[position].base = Some(old);
            }
            sides.push(Side {
                subject: base,
                runtime_version: base_version,
                is_base: true,
            });
        }
        sides.push(Side {
            subject: Arc::new(new),
            runtime_version,
            is_base: false,
        });
        groups.push(sides);
    }
    Ok(groups)
}

/// `subject` with its cases, and with the reference of each.
fn prepare(
    subject: &Subject,
    reference: Option<&Subject>,
    runtime_version: &'static str,
    peers: Peers,
    converter: &mut Converter,
) -> Result<Subject> {
    let signatures = subject.signatures();
    let mut cases = converter.cases(subject, &signatures, peers)?;
    if let Some(reference) = reference {
        let unfit = || {
            format!(
                "{} cannot be the reference of {}",
                reference.entry.path, subject.entry.path
            )
        };
        let theirs = signatures
            .iter()
            .filter_map(|own| cases::counterpart(reference, own));
        let reference = Arc::new(Subject {
            cases: (converter.cases(reference, &Vec::from_iter(theirs), peers))
                .with_context(unfit)?,
            ..reference.clone()
        });
        for case in &mut cases {
            let found = counterpart::in_model(&reference, runtime_version, (subject, case), peers);
            if let Source::Unlike(why) = &found.source {
                bail!("{}: {why}", unfit());
            }
            case.reference = Some(found);
        }
    } else if let Some(path) = &subject.entry.reference {
        for case in &mut cases {
            case.reference = Some(counterpart::golden(
                path.as_ref(),
                subject,
                case,
                &converter.scratch,
            )?);
        }
    }
    Ok(Subject {
        cases,
        ..subject.clone()
    })
}

/// The entry of another model that runs on the inputs of `entry`.
fn companion(path: &str, entry: &ModelEntry) -> ModelEntry {
    ModelEntry {
        path: path.to_owned(),
        sha256: None,
        id: None,
        signatures: Vec::new(),
        card: Default::default(),
        expected_failures: Vec::new(),
        budgets: Vec::new(),
        ..entry.clone()
    }
}

/// The base, and the runtime version that it runs on.
fn open_base(
    old: &str,
    new: &Subject,
    runtime_version: &'static str,
    download: Download,
) -> Result<(Subject, &'static str)> {
    if looks_like_version(old) {
        // The limits on quality bind the new side, which is the one that has a reference.
        let mut base = new.clone();
        for budget in &mut base.entry.budgets {
            (budget.min_cosine, budget.min_agreement) = (None, None);
        }
        return Ok((base, builds::version(old)?));
    }
    let entry = ModelEntry {
        signatures: new.entry.signatures.clone(),
        ..companion(old, &new.entry)
    };
    let base = open(entry, download)?;
    ensure!(
        base.model.format() == new.model.format(),
        "{old} and {} are of different formats, whose figures cannot be compared",
        new.entry.path
    );
    Ok((base, runtime_version))
}

fn open(mut entry: ModelEntry, download: Download) -> Result<Subject> {
    if !suite::is_remote(&entry.path) {
        let path = PathBuf::from(&entry.path);
        return Subject::open(entry, &path);
    }
    let path = download(&entry)?;
    let address = remote::public(&entry.path);
    entry.path = address.clone();
    Subject::open(entry, &path).map_err(|error| {
        if !error.is::<ModelError>() {
            return error;
        }
        // A sign-in page that stayed in the cache would stand for the model in every later run.
        let _ = std::fs::remove_file(&path);
        error.context(format!("{address} gave no model"))
    })
}

fn looks_like_version(text: &str) -> bool {
    let mut parts = text.trim_start_matches('v').split('.');
    parts.all(|part| part.parse::<u32>().is_ok()) && !Path::new(text).exists()
}
