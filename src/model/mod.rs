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
pub mod tests;
pub mod tflite;

use std::path::{Path, PathBuf};

pub use context::Context;
pub use difference::{ModelDifference, Topic, differences};
pub use error::{ModelError, Problem};
pub use graph::{Graph, Node, OpFamily, Signature, SignaturePort};
pub use module::module_of;
pub use onnx::ExternalFile;
pub use tensor::{DataType, Dim, Quantization, Storage, Tensor, Weight};

use file::Mapped;
use flat::Source;
use read::Wanted;

/// The kind of file that a model came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Tflite,
    Litertlm,
    Onnx,
    /// This format and the next cannot be run, and come only from [`Model::open_any`].
    Coreml,
    Gerbil,
}

impl Format {
    /// What a file's name suggests, among the formats that can be run. Only its content is proof.
    pub fn of_name(name: &str) -> Option<Self> {
        match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "tflite" => Some(Self::Tflite),
            "litertlm" => Some(Self::Litertlm),
            "onnx" => Some(Self::Onnx),
            _ => None,
        }
    }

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
#[derive(Clone, Debug, Default)]
pub struct Model {
    path: PathBuf,
    format: Format,
    size_bytes: u64,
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
        Self::open_with(path, Wanted::Runnable)
    }

    /// Also opens the graphs that can only be inspected.
    pub fn open_any(path: &Path) -> Result<Self, ModelError> {
        if !path.is_dir() {
            return Self::open_with(path, Wanted::Any);
        }
        let program = path.join(coreml::FILE_IN_FOLDER);
        if !program.exists() {
            return Err(ModelError::new(path, read::FOLDER_WITHOUT_PROGRAM));
        }
        Self::open_with(&program, Wanted::Any)
    }

    #[cfg(any(test, fuzzing))]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Problem> {
        read::model(&Source::new(bytes, &|| ()), Path::new(""), Wanted::Any)
    }

    fn open_with(path: &Path, wanted: Wanted) -> Result<Self, ModelError> {
        Mapped::open(path)
            .and_then(|file| read::model(&Source::new(&file, &|| file.release()), path, wanted))
            .and_then(Self::with_external_files)
            .map_err(|problem| ModelError::new(path, problem))
    }

    fn with_external_files(mut self) -> Result<Self, Problem> {
        for file in &self.external_files {
            self.size_bytes += file.checked_size(&self.path)?;
        }
        Ok(self)
    }

    /// The files beside an ONNX model that hold its weights.
    pub fn external_files(&self) -> &[ExternalFile] {
        &self.external_files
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
        &self.graphs
    }

    /// The entry points, in the runtime's order. Never empty: a model that names none has one.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// The signature with this name, or the first one.
    pub fn signature(&self, name: Option<&str>) -> Option<&Signature> {
        let is_wanted = |signature: &&Signature| name.is_none_or(|name| signature.name == name);
        self.signatures.iter().find(is_wanted)
    }

    pub fn graph_of(&self, signature: &Signature) -> &Graph {
        &self.graphs[signature.graph]
    }

    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    pub fn metadata(&self) -> &[(String, String)] {
        &self.metadata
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
        self.nodes().any(Node::is_npu_blob)
    }

    /// The vendor and chip that a precompiled model names.
    pub fn npu_target(&self) -> Option<&str> {
        let by_op = |node: &Node| match node.name() {
            "ethos-u" => Some("Arm Ethos-U"),
            "edgetpu-custom-op" => Some("Coral Edge TPU"),
            _ => None,
        };
        let stamp = self.npu_target.as_deref();
        stamp.or_else(|| self.nodes().find_map(by_op))
    }

    pub fn has_quantized_weights(&self) -> bool {
        (self.tensors()).any(|tensor| tensor.is_constant() && tensor.quantization.is_some())
    }

    /// The nodes of every graph.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.graphs.iter().flat_map(|graph| &graph.nodes)
    }

    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.graphs.iter().flat_map(|graph| &graph.tensors)
    }
}

/// Whether a file that starts with these bytes is a model that can be run.
pub fn is_runnable(head: &[u8]) -> bool {
    read::runnable_format(head).is_some()
}
