//! Opens each model, and what `--against` sets beside it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::options::Options;
use super::subject::Subject;
use super::suite::ModelEntry;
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
    let (mut groups, mut paths_by_id) = (Vec::new(), HashMap::new());
    for entry in entries {
        let subject = open(with_flags(entry, options), download)?;
        let (id, path) = (&subject.info.id, &subject.entry.path);
        if let Some(other) = paths_by_id.insert(id.clone(), path.clone()) {
            bail!(
                "{other} and {path} would both be recorded as {id:?}: give each its own `id` in a suite, or run them apart with --model-id"
            );
        }
        let new = Side {
            subject,
            runtime_version,
            is_base: false,
        };
        let base = against.map(|old| base(old, &new, download)).transpose()?;
        groups.push(base.into_iter().chain([new]).collect());
    }
    Ok(groups)
}

fn base(old: &str, new: &Side, download: Download) -> Result<Side> {
    if looks_like_version(old) {
        return Ok(Side {
            subject: new.subject.clone(),
            runtime_version: builds::version(old)?,
            is_base: true,
        });
    }
    let model = &new.subject.entry;
    let entry = ModelEntry {
        inputs: model.inputs.clone(),
        check: model.check,
        prompts: model.prompts.clone(),
        signatures: model.signatures.clone(),
        ..ModelEntry::of(old)
    };
    let subject = open(entry, download)?;
    ensure!(
        subject.model.format() == new.subject.model.format(),
        "{old} and {} are of different formats, whose figures cannot be compared",
        model.path
    );
    Ok(Side {
        subject,
        runtime_version: new.runtime_version,
        is_base: true,
    })
}

fn open(mut entry: ModelEntry, download: Download) -> Result<Arc<Subject>> {
    if !entry.is_remote() {
        let path = PathBuf::from(&entry.path);
        return Subject::open(entry, &path).map(Arc::new);
    }
    let path = download(&entry)?;
    let address = remote::public(&entry.path);
    entry.path = address.clone();
    Subject::open(entry, &path).map(Arc::new).map_err(|error| {
        if !error.is::<ModelError>() {
            return error;
        }
        // Kept, a sign-in page would stand for the model in every later run.
        let _ = std::fs::remove_file(&path);
        error.context(format!("{address} gave no model"))
    })
}

fn looks_like_version(text: &str) -> bool {
    let digits = text
        .trim_start_matches('v')
        .split('.')
        .all(|part| part.parse::<u32>().is_ok());
    digits && !Path::new(text).exists()
}

fn with_flags(mut entry: ModelEntry, options: &Options) -> ModelEntry {
    entry.id = options.model_id.clone().or(entry.id);
    entry.inputs.extend(options.input.iter().cloned());
    if !options.signature.is_empty() {
        entry.signatures = options.signature.clone();
    }
    if options.no_check {
        entry.check = Some(false);
    }
    entry
}
