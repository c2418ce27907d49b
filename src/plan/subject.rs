//! A model that is going to be measured: its file, checked, with what the suite says of it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::HostFile;
use super::suite::ModelEntry;
use crate::model::{Format, Model};
use crate::record::ModelInfo;
use crate::record::published::ModelId;

/// With the device's name, an id must fit in the name of a run file.
const LONGEST_ID: usize = 128;

#[derive(Debug)]
pub struct Subject {
    pub entry: ModelEntry,
    pub model: Model,
    pub info: ModelInfo,
    pub file: HostFile,
    /// The user's own inputs, by name.
    pub inputs: BTreeMap<String, HostFile>,
}

impl Subject {
    /// `path` is the entry's file, or where it was downloaded to.
    pub fn open(entry: ModelEntry, path: &Path) -> Result<Self> {
        let model = Model::open(path)?;
        let mut file = HostFile::of(path)?;
        if let Some(expected) = &entry.sha256 {
            ensure!(
                expected.trim().eq_ignore_ascii_case(&file.sha256),
                "{} has sha256 {}, but the suite says {expected}: restore the file, or update the suite",
                entry.path,
                file.sha256
            );
        }
        let id = match &entry.id {
            Some(id) => match (id.parse::<ModelId>(), ModelId::from_name(id)) {
                (Ok(id), _) => id.to_string(),
                (Err(flaw), Some(near)) => bail!("{flaw}; {near} would do"),
                (Err(flaw), None) => bail!(flaw),
            },
            None => id_from(path, &file.sha256),
        };
        ensure!(
            id.len() <= LONGEST_ID,
            "the id of {} has more than {LONGEST_ID} characters; give a shorter one with --model-id, or `id` in the suite",
            entry.path
        );
        let info = ModelInfo {
            id,
            artifact: file.name.clone(),
            sha256: Some(file.sha256.clone()),
            size_bytes: Some(model.size_bytes()),
            card: entry.card.clone(),
            fixed_from: None,
            external_weights: Default::default(),
        };
        // The runtime knows a bundle by this ending alone.
        if model.format() == Format::Litertlm && !file.name.ends_with(".litertlm") {
            file.name = "model.litertlm".to_owned();
        }
        let mut subject = Self {
            entry,
            model,
            info,
            file,
            inputs: BTreeMap::new(),
        };
        subject.check_signatures()?;
        subject.inputs = subject.checked_inputs()?;
        Ok(subject)
    }

    pub fn is_language_model(&self) -> bool {
        self.model.format() == Format::Litertlm
    }

    pub fn is_checked(&self) -> bool {
        self.entry.check != Some(false)
    }

    /// One for each cell; `None` where there is nothing to tell apart.
    pub fn signatures(&self) -> Vec<Option<String>> {
        let (all, chosen) = (self.model.signatures(), &self.entry.signatures);
        if self.is_language_model() || all.len() == 1 {
            return vec![None];
        }
        let names = all.iter().map(|signature| &signature.name);
        names
            .filter(|name| chosen.is_empty() || chosen.contains(name))
            .cloned()
            .map(Some)
            .collect()
    }

    fn check_signatures(&self) -> Result<()> {
        let known: Vec<_> = self
            .model
            .signatures()
            .iter()
            .map(|signature| signature.name.as_str())
            .collect();
        match self
            .entry
            .signatures
            .iter()
            .find(|name| !known.contains(&name.as_str()))
        {
            Some(name) => bail!(
                "{} has no signature {name:?}; choose from {}",
                self.entry.path,
                known.join(", ")
            ),
            None => Ok(()),
        }
    }

    fn checked_inputs(&self) -> Result<BTreeMap<String, HostFile>> {
        let model_path = &self.entry.path;
        ensure!(
            self.entry.inputs.is_empty() || !self.is_language_model(),
            "{model_path} is a language model, which takes prompts and no input files"
        );
        let mut ports = Vec::new();
        for name in self.signatures() {
            let signature = self
                .model
                .signature(name.as_deref())
                .context("the model has no signature")?;
            let tensors = &self.model.graph_of(signature).tensors;
            ports.extend(
                signature
                    .inputs
                    .iter()
                    .map(|port| (port.name.as_str(), tensors[port.tensor].bytes())),
            );
        }
        let mut inputs = BTreeMap::new();
        for (name, path) in &self.entry.inputs {
            let sizes: Vec<_> = ports
                .iter()
                .filter(|(port, _)| port == name)
                .map(|(_, bytes)| *bytes)
                .collect();
            let known = || {
                ports
                    .iter()
                    .map(|(port, _)| *port)
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            ensure!(
                !sizes.is_empty(),
                "{model_path} has no input {name:?}; its inputs are {}",
                known()
            );
            let input = HostFile::of(path)?;
            let given = path.metadata()?.len();
            if let Some(needed) = sizes.into_iter().flatten().find(|&needed| needed != given) {
                bail!(
                    "{} holds {given} bytes, but input {name:?} takes {needed}: save the bare values, as numpy's `tofile` does, and pick one --signature if their shapes differ",
                    path.display()
                );
            }
            inputs.insert(name.clone(), input);
        }
        Ok(inputs)
    }
}

pub fn id_from(path: &Path, sha256: &str) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    ModelId::from_name(&stem).map_or_else(|| format!("model-{}", &sha256[..8]), |id| id.to_string())
}
