//! A model that is going to be measured: its file, what the suite says of it, and its inputs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::counterpart::Counterpart;
use super::suite::ModelEntry;
use crate::audit::budget::Budget;
use crate::audit::generation::Question;
use crate::catalogue::ModelId;
use crate::data::{Labels, PortSpec, Samples, Scratch};
use crate::files::HostFile;
use crate::model::bundle::Contents;
use crate::model::{Format, Model, Signature};
use crate::record::{Attachment, Conditions, DataDigest, ModelInfo};

/// With the device's name, an id must fit in the name of a run file.
const LONGEST_ID: usize = 128;

/// A language model's names in [`Case::inputs`].
pub const IMAGE: &str = "image";
pub const AUDIO: &str = "audio";
/// The names of the sections of a bundle that read those inputs.
pub const VISION_ENCODER: &str = "vision_encoder";
pub const AUDIO_ENCODER: &str = "audio_encoder_hw";
/// The section that speculative decoding needs.
pub const DRAFTER: &str = "mtp_drafter";

#[derive(Clone, Debug)]
pub struct Subject {
    pub entry: ModelEntry,
    pub model: Arc<Model>,
    pub info: ModelInfo,
    pub file: HostFile,
    /// The files of weights that belong in the model's folder.
    pub weights: Vec<HostFile>,
    /// The runtime that it runs on.
    pub runtime_version: &'static str,
    /// Each has cells of its own. They are added once the models to compare with are open.
    pub cases: Vec<Case>,
}

/// One signature at one choice of shapes: its inputs, and what its outputs are compared with.
#[derive(Clone, Debug, Default)]
pub struct Case {
    /// `None` for a model with one signature, and for language models.
    pub signature: Option<String>,
    /// Its place in the sweep over shapes, or over a language model's pictures and recordings.
    pub shape_number: usize,
    pub input_ports: Vec<PortSpec>,
    pub output_ports: Vec<PortSpec>,
    /// By input name, where they differ from the file's own.
    pub shapes: BTreeMap<String, Vec<usize>>,
    /// By input name. The runner seeds the other inputs.
    pub inputs: BTreeMap<String, HostFile>,
    pub samples: Arc<Samples>,
    pub labels: Option<Labels>,
    pub text: Option<HostFile>,
    /// Empty for a graph.
    pub bundle: Arc<Bundle>,
    /// Of the user's inputs or text.
    pub digest: Option<DataDigest>,
    pub reference: Option<Counterpart>,
    /// On the new side of `--against`.
    pub base: Option<Counterpart>,
    /// Every file and folder that the whole run reads. Saved outputs replace none of them.
    pub read_paths: Arc<[PathBuf]>,
    /// Keeps the files above in existence.
    pub(super) _scratch: Arc<Scratch>,
}

/// What the cases of a language model share.
#[derive(Debug, Default)]
pub struct Bundle {
    /// The run compares its scores with another model's, or with another accelerator's.
    pub is_compared: bool,
    pub contents: Contents,
    /// From `--data`.
    pub questions: Vec<Question>,
}

impl Case {
    /// `common` with what tells this case from the model's others.
    pub fn conditions(&self, common: &Conditions) -> Conditions {
        Conditions {
            signature: self.signature.clone(),
            shapes: self.shapes.clone(),
            image: self.attachment(IMAGE).map(attachment_of),
            audio: self.attachment(AUDIO).map(attachment_of),
            ..common.clone()
        }
    }

    /// A language model's picture or recording. A graph's inputs may have the same names.
    pub fn attachment(&self, input: &str) -> Option<&HostFile> {
        let is_graph = self.bundle.contents.sections.is_empty();
        if is_graph {
            None
        } else {
            self.inputs.get(input)
        }
    }

    pub fn has_seeded_inputs(&self) -> bool {
        self.inputs.len() < self.input_ports.len()
    }

    /// The sha256 of every file that the case uses.
    pub fn digests(&self) -> Vec<&String> {
        let files = self.inputs.values().chain(&self.text);
        let others = self.reference.iter().chain(&self.base);
        let mut digests = Vec::from_iter(files.map(|file| &file.sha256));
        digests.extend(self.digest.iter().map(|data| &data.sha256));
        digests.extend(others.map(|other| &other.sha256));
        digests
    }
}

fn attachment_of(file: &HostFile) -> Attachment {
    Attachment {
        name: file.name.clone(),
        sha256: file.sha256.clone(),
    }
}

impl Subject {
    /// `path` is the entry's file, or where it was downloaded to.
    pub fn open(entry: ModelEntry, path: &Path, runtime_version: &'static str) -> Result<Self> {
        // Hashed first, so that a file that is replaced in between is noticed as changed.
        let file = path.is_file().then(|| HostFile::of(path));
        let model = Arc::new(Model::open(path)?);
        let mut file = file.unwrap_or_else(|| HostFile::of(path))?;
        let mut weights = Vec::new();
        for external in model.external_files() {
            weights.push(HostFile::named(&external.location, &external.path(path))?);
        }
        if let Some(expected) = &entry.sha256 {
            ensure!(
                expected.trim().eq_ignore_ascii_case(&file.sha256),
                "{} has sha256 {}, but the suite says {expected}: restore the file, or update the suite",
                entry.path,
                file.sha256
            );
        }
        let digest_by_name = |file: &HostFile| (file.name.clone(), file.sha256.clone());
        let info = ModelInfo {
            id: model_id(&entry, path, &file.sha256)?,
            artifact: file.name.clone(),
            sha256: Some(file.sha256.clone()),
            size_bytes: Some(model.size_bytes()),
            card: entry.card.clone(),
            fixed_from: crate::rewrite::note(&model),
            external_weights: weights.iter().map(digest_by_name).collect(),
        };
        // The runtime knows a bundle by this ending alone.
        if model.format() == Format::Litertlm && !file.name.ends_with(".litertlm") {
            file.name = "model.litertlm".to_owned();
        }
        check_signatures(&entry, &model)?;
        Ok(Self {
            entry,
            model,
            info,
            file,
            weights,
            runtime_version,
            cases: Vec::new(),
        })
    }

    /// The case of a cell with these conditions.
    pub fn case(&self, conditions: &Conditions) -> &Case {
        let is_own = |case: &&Case| case.conditions(conditions) == *conditions;
        self.cases.iter().find(is_own).unwrap_or(&self.cases[0])
    }

    pub fn is_language_model(&self) -> bool {
        self.model.format() == Format::Litertlm
    }

    /// Whether its outputs are needed: for the checks, or for a figure or file that the user asked for.
    pub fn is_checked(&self) -> bool {
        let entry = &self.entry;
        let mut limits = entry.budgets.iter().flat_map(Budget::quality_limits);
        entry.check != Some(false)
            || entry.data.is_some()
            || entry.reference.is_some()
            || entry.text.is_some()
            || entry.save_outputs.is_some()
            || limits.next().is_some()
    }

    pub fn signature_of(&self, case: &Case) -> &Signature {
        let named = self.model.signature(case.signature.as_deref());
        named.unwrap_or(&self.model.signatures()[0])
    }

    /// Its signature that does the job of another model's `signature`.
    pub(super) fn signature_like(&self, signature: &Signature) -> Option<&Signature> {
        match self.model.signatures() {
            [only] => Some(only),
            _ => self.model.signature(Some(&signature.name)),
        }
    }

    pub(super) fn chosen_signatures(&self) -> Vec<&Signature> {
        let chosen = &self.entry.signatures;
        let is_chosen = |it: &&Signature| chosen.is_empty() || chosen.contains(&it.name);
        self.model.signatures().iter().filter(is_chosen).collect()
    }
}

fn check_signatures(entry: &ModelEntry, model: &Model) -> Result<()> {
    let known = Vec::from_iter(model.signatures().iter().map(|it| it.name.as_str()));
    for name in &entry.signatures {
        ensure!(
            known.contains(&name.as_str()),
            "{} has no signature {name:?}; choose from {}",
            entry.path,
            known.join(", ")
        );
    }
    Ok(())
}

fn model_id(entry: &ModelEntry, path: &Path, sha256: &str) -> Result<String> {
    let id = match &entry.id {
        Some(id) => match (id.parse::<ModelId>(), ModelId::from_name(id)) {
            (Ok(id), _) => id.to_string(),
            (Err(flaw), Some(near)) => bail!("{flaw}; {near} would do"),
            (Err(flaw), None) => bail!(flaw),
        },
        None => id_from(path, sha256),
    };
    ensure!(
        id.len() <= LONGEST_ID,
        "the id of {} has more than {LONGEST_ID} characters; give a shorter one with --model-id, or `id` in the suite",
        entry.path
    );
    Ok(id)
}

pub fn id_from(path: &Path, sha256: &str) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    ModelId::from_name(&stem).map_or_else(|| format!("model-{}", &sha256[..8]), |id| id.to_string())
}
