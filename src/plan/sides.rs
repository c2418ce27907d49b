//! Opens each model, with its reference and its base for `--against`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::Request;
use super::cases::Converter;
use super::counterpart::{Counterpart, OutputSource};
use super::entry_flags;
use super::inputs::Peers;
use super::subject::Subject;
use super::suite::{self, ModelEntry};
use crate::data::Outputs;
use crate::model::ModelError;
use crate::record::Accelerator;
use crate::runtime::{builds, remote};

/// Brings a remote model to this computer.
pub type Download<'a> = &'a mut dyn FnMut(&ModelEntry) -> Result<PathBuf>;

/// A model that is ready to be measured, and its base if there is `--against`.
pub struct Sides {
    pub base: Option<Arc<Subject>>,
    pub new: Arc<Subject>,
}

pub fn of(
    entries: Vec<ModelEntry>,
    request: &Request,
    runtime_version: &'static str,
    download: Download,
) -> Result<Vec<Sides>> {
    let count = entries.len();
    let against = request.against.as_deref();
    ensure!(
        count == 1 || against.is_none_or(looks_like_version),
        "--against a model takes one new model, but there are {count}"
    );
    let mut models = Vec::new();
    for entry in entries {
        let entry = entry_flags::apply(entry, request);
        let new = open(entry, runtime_version, download)?;
        entry_flags::check_inputs(&new)?;
        check_id_is_free(&new, &models, request)?;
        models.push(new);
    }
    let mut converter = Converter::new(&models, against)?;
    let mut all = Vec::new();
    for new in &models {
        let base = against.map(|old| open_base(old, new, download));
        let base = base.transpose()?;
        let reference = (new.entry.reference.as_deref())
            .filter(|path| !Outputs::is_golden(path.as_ref()))
            .map(|path| open(companion(path, &new.entry), runtime_version, download))
            .transpose()?;
        let same_id = models.iter().filter(|other| other.info.id == new.info.id);
        let peers: Vec<_> = same_id.chain(&base).chain(&reference).collect();
        let is_compared = is_compared(new, request);
        let mut prepare = |subject| {
            with_cases(
                subject,
                reference.as_ref(),
                &peers,
                is_compared,
                &mut converter,
            )
        };

        let mut new = prepare(new)?;
        let mut prepared_base = None;
        entry_flags::check_limits(&new, request)?;
        if let Some(base) = &base {
            let base = prepare(base).with_context(|| format!("the base {}", base.entry.path))?;
            let base = prepared_base.insert(Arc::new(base));
            for position in 0..new.cases.len() {
                let mut old = Counterpart::in_model(base, &new, &new.cases[position]);
                if against.is_some_and(looks_like_version) {
                    old.name = format!("runtime {}", base.runtime_version);
                }
                new.cases[position].base = Some(old);
            }
        }
        all.push(Sides {
            base: prepared_base,
            new: Arc::new(new),
        });
    }
    Ok(all)
}

/// Whether the outputs are compared with others. Otherwise fewer of them are worth their time.
fn is_compared(subject: &Subject, request: &Request) -> bool {
    let entry = &subject.entry;
    let accelerators = if request.accelerators.is_empty() {
        &entry.accelerators
    } else {
        &request.accelerators
    };
    *accelerators != [Accelerator::Cpu]
        || entry.reference.is_some()
        || request.against.is_some()
        || request.checks.is_compared_later
}

/// Refuses a model that the records could not tell from one of the `others`.
fn check_id_is_free(new: &Subject, others: &[Subject], request: &Request) -> Result<()> {
    let path = &new.entry.path;
    let id = &new.info.id;
    let format = new.model.format();
    let is_same = |other: &&Subject| other.info.id == *id && other.model.format() == format;
    match others.iter().find(is_same).map(|other| &other.entry.path) {
        Some(other) if request.model_id.is_some() => bail!(
            "--model-id names one model, in one or more formats, but {other} and {path} have the same format"
        ),
        Some(other) => bail!(
            "{other} and {path} would both be recorded as {id:?}: give each its own `id` in a suite, or run them apart with --model-id"
        ),
        None => Ok(()),
    }
}

/// `subject` with its cases, and with the reference of each. `reference` is set if that is a model.
fn with_cases(
    subject: &Subject,
    reference: Option<&Subject>,
    peers: Peers,
    is_compared: bool,
    converter: &mut Converter,
) -> Result<Subject> {
    let signatures = subject.chosen_signatures();
    let mut cases = converter.cases(subject, &signatures, peers, is_compared)?;
    if let Some(reference) = reference {
        let ours = &subject.entry.path;
        let theirs = &reference.entry.path;
        let unfit = format!("{theirs} cannot be the reference of {ours}");
        let like = |signature| reference.signature_like(signature);
        let its_signatures = Vec::from_iter(signatures.iter().copied().filter_map(like));
        let its_cases = converter.cases(reference, &its_signatures, peers, is_compared);
        let reference = Arc::new(Subject {
            cases: its_cases.context(unfit.clone())?,
            ..reference.clone()
        });
        for case in &mut cases {
            let found = Counterpart::in_model(&reference, subject, case);
            if let OutputSource::Incomparable(why) = &found.source {
                bail!("{unfit}: {why}");
            }
            case.reference = Some(found);
        }
    } else if let Some(path) = &subject.entry.reference {
        ensure!(
            !subject.is_language_model(),
            "{path} holds arrays, but the reference of a language model is another .litertlm file"
        );
        for case in &mut cases {
            let golden = Counterpart::golden(path.as_ref(), case, &converter.scratch)?;
            case.reference = Some(golden);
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

fn open_base(old: &str, new: &Subject, download: Download) -> Result<Subject> {
    if looks_like_version(old) {
        // These limits apply only to the new side, which has the base to be compared with.
        let mut base = new.clone();
        for budget in &mut base.entry.budgets {
            budget.min_cosine = None;
            budget.min_sqnr = None;
            budget.min_agreement = None;
        }
        base.runtime_version = builds::version(old)?;
        return Ok(base);
    }
    let entry = ModelEntry {
        signatures: new.entry.signatures.clone(),
        ..companion(old, &new.entry)
    };
    let base = open(entry, new.runtime_version, download)?;
    ensure!(
        base.model.format() == new.model.format(),
        "{old} and {} are of different formats, whose figures cannot be compared",
        new.entry.path
    );
    Ok(base)
}

fn open(
    mut entry: ModelEntry,
    runtime_version: &'static str,
    download: Download,
) -> Result<Subject> {
    if !suite::is_remote(&entry.path) {
        let path = PathBuf::from(&entry.path);
        return Subject::open(entry, &path, runtime_version);
    }
    let path = download(&entry)?;
    let address = remote::public(&entry.path);
    entry.path = address.clone();
    Subject::open(entry, &path, runtime_version).map_err(|error| {
        if !error.is::<ModelError>() {
            return error;
        }
        // A sign-in page that stayed in the cache would be taken for the model in every later run.
        let _ = std::fs::remove_file(&path);
        error.context(format!("{address} gave no model"))
    })
}

fn looks_like_version(text: &str) -> bool {
    let mut parts = text.trim_start_matches('v').split('.');
    parts.all(|part| part.parse::<u32>().is_ok()) && !Path::new(text).exists()
}
