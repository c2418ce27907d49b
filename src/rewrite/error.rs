//! Why a model was not rewritten.

use std::path::PathBuf;

use crate::model::{ModelError, Problem};

#[derive(Debug, thiserror::Error)]
pub enum RewriteError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("{} {problem}", path.display())]
    Refused {
        path: PathBuf,
        problem: RewriteProblem,
    },
    #[error("{} is the model that is being fixed; give another path for the result", .0.display())]
    SameFile(PathBuf),
    #[error("cannot write {}", path.display())]
    Write {
        path: PathBuf,
        source: std::io::Error,
    },
}

/// Each message continues a sentence that starts with the file's name.
#[derive(Debug, thiserror::Error)]
pub enum RewriteProblem {
    #[error(transparent)]
    Unreadable(#[from] Problem),
    #[error(
        "was compiled for an NPU, so it has no graph to rewrite; give the model that it was compiled from"
    )]
    Precompiled,
    #[error("is neither a .tflite model nor a .litertlm bundle, so it cannot be rewritten")]
    NotLitert,
    #[error("has a {0} field from a newer schema, which rewriting would lose; update bench")]
    NewerSchema(&'static str),
    #[error(
        "would outgrow the 2 GB that a FlatBuffer can hold; \
         export it with its weights stored after the FlatBuffer"
    )]
    TooLarge,
    #[error("has no input named {0:?}")]
    NoInput(String),
    #[error(
        "cannot take the shape {shape:?} for its input {name:?}; only resizable axes can change"
    )]
    WrongShape { name: String, shape: Vec<usize> },
    #[error("changed while it was being rewritten; try again")]
    Changed,
}
