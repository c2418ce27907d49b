//! Model files as one graph type, read through a memory map.

pub mod arithmetic;
pub mod bundle;
mod context;
mod coreml;
mod difference;
mod error;
pub mod file;
pub mod flat;
mod gerbil;
mod graph;
mod inline;
mod module;
mod onnx;
mod read;
pub mod summary;
mod tensor;
#[cfg(test)]
mod tests;
pub mod tflite;

use std::path::{Path, PathBuf};

pub use context::Context;
pub use difference::{Difference, Topic, differences};
pub use error::{ModelError, Problem};
pub use graph::{Family, Graph, Node, Port, Signature};
pub use module::module_of;
pub use onnx::ExternalFile;
pub use tensor::{DataType, Dim, Quantization, Storage, Tensor, Weight};

use file::Mapped;
use flat::Source;

/// The kind of file that a model came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Tflite,
    Litertlm,
    Onnx,
    /// This format and the next cannot be run, and come only from [`Model::open_any`].
    Coreml,
    Gerbil,
}

impl Format {
    pub fn is_litert(self) -> bool {
        matches!(self, Self::Tflite | Self::Litertlm)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Tflite => "LiteRT model",
            Self::Litertlm => "LiteRT-LM bundle",
            Self::Onnx => "ONNX model",
            Self::Coreml => "Core ML program",
            Self::Gerbil => "Gerbil graph",
        }
    }
}

/// A model's structure. Its weights are never read.
#[derive(Clone, Debug)]
pub struct Model {
    path: PathBuf,
    format: Format,
    size_bytes: u64,
    contents: Contents,
}

/// What a reader finds in a file.
#[derive(Clone, Debug, Default)]
struct Contents {
    graphs: Vec<Graph>,
    signatures: Vec<Signature>,
    sections: Vec<Section>,
    metadata: Vec<(String, String)>,
    declared_context: Option<u32>,
    npu_target: Option<String>,
    external_files: Vec<ExternalFile>,
}

/// One part of a bundle: a model, its weights, a tokenizer, …
#[derive(Clone, Debug, serde::Serialize)]
pub struct Section {
    pub kind: &'static str,
    /// The model's job, such as `tf_lite_prefill_decode`.
    pub model_type: Option<String>,
    pub bytes: u64,
}

impl Model {
    /// Opens a model that can be run: a `.tflite` or `.onnx` file, or a `.litertlm` bundle.
    pub fn open(path: &Path) -> Result<Self, ModelError> {
        Self::open_with(path, read::runnable)
    }

    /// Also opens the graphs that can only be inspected.
    pub fn open_any(path: &Path) -> Result<Self, ModelError> {
        if !path.is_dir() {
            return Self::open_with(path, read::any);
        }
        let program = path.join(coreml::FILE_IN_FOLDER);
        if !program.exists() {
            return Err(ModelError::new(path, read::FOLDER_WITHOUT_PROGRAM));
        }
        Self::open_with(&program, read::any)
    }

    #[cfg(any(test, fuzzing))]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Problem> {
        Self::read(Path::new(""), &Source::new(bytes, &|| ()), read::any)
    }

    fn open_with(path: &Path, reader: read::Reader) -> Result<Self, ModelError> {
        Mapped::open(path)
            .and_then(|file| Self::read(path, &Source::new(&file, &|| file.release()), reader))
            .and_then(Self::with_external_files)
            .map_err(|problem| ModelError::new(path, problem))
    }

    fn read(path: &Path, source: &Source, reader: read::Reader) -> Result<Self, Problem> {
        let (format, contents) = reader(source, path)?;
        Ok(Self {
            path: path.to_owned(),
            format,
            size_bytes: source.bytes().len() as u64,
            contents,
        })
    }

    fn with_external_files(mut self) -> Result<Self, Problem> {
        for file in &self.contents.external_files {
            self.size_bytes += file.checked_size(&self.path)?;
        }
        Ok(self)
    }

    /// The files beside an ONNX model that hold its weights.
    pub fn external_files(&self) -> &[ExternalFile] {
        &self.contents.external_files
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Includes the external files.
    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// Every subgraph of every model in the file.
    pub fn graphs(&self) -> &[Graph] {
        &self.contents.graphs
    }

    /// The entry points, in the runtime's order. Never empty: a model that names none has one.
    pub fn signatures(&self) -> &[Signature] {
        &self.contents.signatures
    }

    /// The signature with this name, or the first one.
    pub fn signature(&self, name: Option<&str>) -> Option<&Signature> {
        self.signatures()
            .iter()
            .find(|signature| name.is_none_or(|name| signature.name == name))
    }

    pub fn graph_of(&self, signature: &Signature) -> &Graph {
        &self.contents.graphs[signature.graph]
    }

    pub fn sections(&self) -> &[Section] {
        &self.contents.sections
    }

    pub fn metadata(&self) -> &[(String, String)] {
        &self.contents.metadata
    }

    /// What the KV cache and the metadata each say about the context.
    pub fn context(&self) -> Context {
        Context::of(self)
    }

    /// The most tokens that a language model can hold, prompt and answer together.
    pub fn context_length(&self) -> Option<u32> {
        self.context().length()
    }

    /// Whether a part of the model was compiled ahead of time, for one kind of NPU.
    pub fn is_precompiled(&self) -> bool {
        let mut nodes = self.graphs().iter().flat_map(|graph| &graph.nodes);
        nodes.any(Node::is_npu_blob)
    }

    /// The vendor and chip that a precompiled model names.
    pub fn npu_target(&self) -> Option<&str> {
        self.contents.npu_target.as_deref()
    }

    pub fn has_quantized_weights(&self) -> bool {
        let mut tensors = self.graphs().iter().flat_map(|graph| &graph.tensors);
        tensors.any(|tensor| tensor.is_constant() && tensor.quantization.is_some())
    }
}

/// Whether a file that starts with these bytes is a model that can be run.
pub fn is_runnable(head: &[u8]) -> bool {
    bundle::is_bundle(head) || tflite::is_tflite(head) || onnx::is_onnx(head)
}
