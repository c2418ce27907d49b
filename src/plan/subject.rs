//! A model that is going to be measured: its file, what the suite says of it, and its inputs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::HostFile;
use super::suite::ModelEntry;
use crate::data::{Labels, Outputs, Samples, Scratch};
use crate::model::{Format, Model, Signature};
use crate::record::published::ModelId;
use crate::record::{Conditions, DataDigest, ModelInfo};
use crate::runner::wire::Seeding;

/// With the device's name, an id must fit in the name of a run file.
const LONGEST_ID: usize = 128;

#[derive(Clone, Debug)]
pub struct Subject {
    pub entry: ModelEntry,
    pub model: Model,
    pub info: ModelInfo,
    pub file: HostFile,
    /// The files of weights that belong in the model's folder.
    pub weights: Vec<HostFile>,
    /// Each has cells of its own. They are added once the models to compare with are open.
    pub cases: Vec<Case>,
}

/// One signature at one choice of shapes: its inputs, and what its outputs are compared with.
#[derive(Clone, Debug, Default)]
pub struct Case {
    /// `None` for a model with one signature, and for language models.
    pub signature: Option<String>,
    /// Its place in the sweep over shapes.
    pub shape_number: usize,
    /// By input name, where they differ from the file's own.
    pub shapes: BTreeMap<String, Vec<usize>>,
    /// By input name. The runner seeds the other inputs.
    pub inputs: BTreeMap<String, HostFile>,
    pub has_seeded_inputs: bool,
    /// The values to try first for them.
    pub seeding: Seeding,
    pub samples: Arc<Samples>,
    pub labels: Option<Labels>,
    pub text: Option<HostFile>,
    /// Of the user's inputs or text.
    pub digest: Option<DataDigest>,
    pub reference: Option<Counterpart>,
    /// On the new side of `--against`.
    pub base: Option<Counterpart>,
    /// Keeps the files above in existence.
    pub(super) _scratch: Arc<Scratch>,
}

/// What a case's outputs are compared with.
#[derive(Clone, Debug)]
pub struct Counterpart {
    /// As records name it.
    pub name: String,
    pub sha256: String,
    pub source: Source,
    /// Its name for each of the case's outputs.
    pub output_names: BTreeMap<String, String>,
}

/// Where a counterpart's outputs come from.
#[derive(Clone, Debug)]
pub enum Source {
    Model {
        subject: Arc<Subject>,
        /// A position in its cases.
        case: usize,
        runtime_version: &'static str,
    },
    Golden(Arc<Outputs>),
    /// Says why the outputs cannot be compared.
    Unlike(String),
}

impl Case {
    /// Stands for the contents of every file that the case uses.
    pub fn digests(&self) -> Vec<&str> {
        let files = self
            .inputs
            .values()
            .chain(&self.text)
            .map(|file| &file.sha256);
        let data = self.digest.iter().map(|digest| &digest.sha256);
        let others = self
            .reference
            .iter()
            .chain(&self.base)
            .map(|other| &other.sha256);
        files
            .chain(data)
            .chain(others)
            .map(String::as_str)
            .collect()
    }
}

impl Subject {
    /// `path` is the entry's file, or where it was downloaded to.
    pub fn open(entry: ModelEntry, path: &Path) -> Result<Self> {
        // Hashed first, so that a file that is replaced in between is noticed as changed.
        let file = path.is_file().then(|| HostFile::of(path));
        let model = Model::open(path)?;
        let mut file = file.unwrap_or_else(|| HostFile::of(path))?;
        let mut weights = Vec::new();
        for external in model.external_files() {
            let mut weight_file = HostFile::of(&external.path(path))?;
            weight_file.name.clone_from(&external.location);
            weights.push(weight_file);
        }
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
            fixed_from: crate::rewrite::note(&model),
            external_weights: (weights
                .iter()
                .map(|file| (file.name.clone(), file.sha256.clone())))
            .collect(),
        };
        // The runtime knows a bundle by this ending alone.
        if model.format() == Format::Litertlm && !file.name.ends_with(".litertlm") {
            file.name = "model.litertlm".to_owned();
        }
        let subject = Self {
            entry,
            model,
            info,
            file,
            weights,
            cases: Vec::new(),
        };
        subject.check_signatures()?;
        Ok(subject)
    }

    /// The case of a cell with these conditions.
    pub fn case(&self, conditions: &Conditions) -> &Case {
        let is_own = |case: &&Case| {
            case.signature == conditions.signature && case.shapes == conditions.shapes
        };
        self.cases.iter().find(is_own).unwrap_or(&self.cases[0])
    }

    pub fn is_language_model(&self) -> bool {
        self.model.format() == Format::Litertlm
    }

    /// Whether its outputs are looked at. Without the checks, they still give what the user asks for.
    pub fn is_checked(&self) -> bool {
        let entry = &self.entry;
        let mut limits = entry
            .budgets
            .iter()
            .flat_map(|budget| budget.quality_limits());
        entry.check != Some(false)
            || entry.data.is_some()
            || entry.reference.is_some()
            || entry.text.is_some()
            || entry.save_outputs.is_some()
            || limits.any(|limit| limit.is_some())
    }

    /// The signatures to measure. A language model is run as a whole, so its first stands for it.
    pub(super) fn signatures(&self) -> Vec<&Signature> {
        let (all, chosen) = (self.model.signatures(), &self.entry.signatures);
        let is_chosen =
            |signature: &&Signature| chosen.is_empty() || chosen.contains(&signature.name);
        match self.is_language_model() {
            true => all.iter().take(1).collect(),
            false => all.iter().filter(is_chosen).collect(),
        }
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
}

pub fn id_from(path: &Path, sha256: &str) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    ModelId::from_name(&stem).map_or_else(|| format!("model-{}", &sha256[..8]), |id| id.to_string())
}
