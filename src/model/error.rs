//! Why a model could not be read.

use std::path::{Path, PathBuf};

/// A problem, and the file that has it.
#[derive(Debug, thiserror::Error)]
#[error("{} {problem}", path.display())]
pub struct ModelError {
    pub path: PathBuf,
    pub problem: Problem,
}

impl ModelError {
    pub(super) fn new(path: &Path, problem: Problem) -> Self {
        let path = path.to_owned();
        Self { path, problem }
    }
}

/// Each message continues a sentence that starts with the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("does not exist; check the path")]
    Missing,
    #[error("cannot be read: {0}")]
    Unreadable(std::io::Error),
    #[error("is not a regular file; give the path of the model file itself")]
    NotAFile,
    #[error("is empty; download or export the model again")]
    Empty,
    #[error("is a Git LFS pointer, not the model; fetch the real file with `git lfs pull`")]
    LfsPointer,
    #[error("is {found}; give {wanted}")]
    WrongType {
        found: &'static str,
        wanted: &'static str,
    },
    #[error(
        "is truncated or corrupt: the data at offset {offset} would end at byte {end}, \
         but there are only {limit}; download or copy it again"
    )]
    Truncated { offset: u64, end: u64, limit: u64 },
    #[error("is corrupt at offset {offset}: {what}; download or export it again")]
    Corrupt { offset: u64, what: String },
    #[error(
        "has {0} version {1}, which this release of bench cannot read; \
         update bench, or download the file again if it is corrupt"
    )]
    Version(&'static str, u32),
    #[error("cannot be read at line {line}: {what}; save or export it again")]
    Malformed { line: usize, what: String },
    #[error("is over {0} MiB, far more than a graph in text takes; give the graph without weights")]
    TooLong(usize),
    #[error(
        "keeps weights in {0:?}, which is not a file in the model's own folder; \
         save the model again with its weights beside it"
    )]
    WeightsOutsideFolder(String),
    #[error("keeps weights in {0:?}, which cannot be read: {1}; put that file beside the model")]
    WeightsUnreadable(String, std::io::Error),
    #[error(
        "keeps weights in {file:?}, which ends at offset {size} but should hold {needed} \
         bytes; download or copy that file again"
    )]
    WeightsTruncated {
        file: String,
        size: u64,
        needed: u64,
    },
    #[error("holds no graph; export the model again")]
    NoGraph,
}

impl Problem {
    pub(super) fn in_text(text: &str, offset: usize, what: String) -> Self {
        let line = 1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count();
        Self::Malformed { line, what }
    }
}
