//! Where a bundle's sections are, and what the runtime is told about them.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use prost::Message;
use serde_json::Value;

use super::{
    EXECUTOR_METADATA_CODE, HUGGING_FACE_TOKENIZER_CODE, ListedSection, MODEL, TOKENIZER,
    key_and_value, sections,
};
use crate::model::file::Mapped;
use crate::model::flat::Source;
use crate::model::{Graph, ModelError, Problem};

/// The largest tokenizers take a tenth of this.
const MAX_TOKENIZER_BYTES: u64 = 256 << 20;
const JOB_PREFIX: &str = "tf_lite_";

#[derive(Debug, Default)]
pub struct Contents {
    path: PathBuf,
    pub sections: Vec<Place>,
    /// The number of positions that the layers with local attention see.
    pub sliding_window: Option<u32>,
}

/// One section of a bundle.
#[derive(Debug)]
pub struct Place {
    /// A model's job, such as `vision_encoder`, or else the kind of section, such as `tokenizer`.
    pub name: String,
    pub bytes: Range<u64>,
    kind: &'static str,
    code: u8,
    /// The accelerators that may run it, with commas between them.
    backend_constraint: Option<String>,
    /// `fp16` or `fp32`, if the bundle chooses the GPU's precision.
    pub preferred_precision: Option<String>,
}

#[derive(Message)]
struct ExecutorMetadata {
    #[prost(message, tag = "1")]
    language_model: Option<LanguageExecutor>,
}

#[derive(Message)]
struct LanguageExecutor {
    #[prost(message, tag = "3")]
    masks: Option<MaskSettings>,
}

#[derive(Message)]
struct MaskSettings {
    #[prost(uint32, optional, tag = "3")]
    sliding_window_size: Option<u32>,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self, ModelError> {
        let read = || {
            let file = Mapped::open(path)?;
            let source = Source::new(&file, &|| ());
            let mut contents = Self {
                path: path.to_owned(),
                ..Self::default()
            };
            for section in sections(source.whole())? {
                let place = Place::of(&section)?;
                if place.code == EXECUTOR_METADATA_CODE {
                    contents.sliding_window = sliding_window(section.body.bytes());
                }
                contents.sections.push(place);
            }
            Ok(contents)
        };
        read().map_err(|problem: Problem| ModelError::new(path, problem))
    }

    /// With or without the `tf_lite_` that the file puts before a model's job.
    pub fn section(&self, name: &str) -> Option<&Place> {
        let name = name.to_lowercase();
        (self.sections.iter()).find(|section| section.name == job_of(&name))
    }

    pub fn models(&self) -> impl Iterator<Item = &Place> {
        self.sections.iter().filter(|section| section.kind == MODEL)
    }

    /// A section's bytes, as they are stored.
    pub fn open(&self, section: &Place) -> io::Result<impl Read + use<>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(section.bytes.start))?;
        Ok(file.take(section.size()))
    }

    /// Whether the two bundles are known to give some token different ids.
    pub fn has_another_vocabulary_than(&self, other: &Self) -> bool {
        match (self.vocabulary(), other.vocabulary()) {
            (Some(Vocabulary::Listed(ours)), Some(Vocabulary::Listed(theirs))) => ours != theirs,
            (Some(Vocabulary::Stored(ours)), Some(Vocabulary::Stored(theirs))) => ours != theirs,
            _ => false,
        }
    }

    fn vocabulary(&self) -> Option<Vocabulary> {
        let section = self.section(TOKENIZER)?;
        let mut stored = self.open(section).ok()?.take(MAX_TOKENIZER_BYTES);
        let mut bytes = Vec::new();
        if section.code != HUGGING_FACE_TOKENIZER_CODE {
            stored.read_to_end(&mut bytes).ok()?;
            return Some(Vocabulary::Stored(bytes));
        }
        // The size of the JSON comes before its compressed form.
        stored.read_exact(&mut [0; 8]).ok()?;
        let mut unpacked = flate2::read::ZlibDecoder::new(stored).take(MAX_TOKENIZER_BYTES);
        unpacked.read_to_end(&mut bytes).ok()?;
        let mut json: Value = serde_json::from_slice(&bytes).ok()?;
        Some(Vocabulary::Listed(json.pointer_mut("/model/vocab")?.take()))
    }
}

enum Vocabulary {
    /// From a Hugging Face tokenizer, whose other settings change with the tool that saved it.
    Listed(Value),
    /// A whole SentencePiece model.
    Stored(Vec<u8>),
}

impl Place {
    fn of(section: &ListedSection) -> Result<Self, Problem> {
        let items = section.table.each(0, key_and_value)?;
        let item = |wanted: &str| {
            let found = items
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_lowercase())
        };
        let name = match item("model_type") {
            Some(job) if section.is_model() => job_of(&job).to_owned(),
            _ => section.kind.to_owned(),
        };
        let start = section.body.start as u64;
        Ok(Self {
            name,
            bytes: start..start + section.body.len() as u64,
            kind: section.kind,
            code: section.table.number(3)?,
            backend_constraint: item("backend_constraint"),
            preferred_precision: item("prefer_activation_type"),
        })
    }

    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub fn is_model(&self) -> bool {
        self.kind == MODEL
    }

    pub fn holds(&self, graph: &Graph) -> bool {
        self.is_model() && graph.model_type.as_deref().map_or(MODEL, job_of) == self.name
    }

    /// `accelerator` is `cpu`, `gpu` or `npu`.
    pub fn allows(&self, accelerator: &str) -> bool {
        let constraint = self.backend_constraint.as_deref();
        constraint.is_none_or(|list| list.split(',').any(|name| name.trim() == accelerator))
    }
}

fn job_of(model_type: &str) -> &str {
    model_type.strip_prefix(JOB_PREFIX).unwrap_or(model_type)
}

fn sliding_window(metadata: &[u8]) -> Option<u32> {
    let executor = ExecutorMetadata::decode(metadata).ok()?.language_model?;
    executor.masks?.sliding_window_size.filter(|size| *size > 0)
}
