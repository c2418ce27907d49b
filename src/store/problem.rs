//! What can be wrong with a file of records.

use std::path::{Path, PathBuf};

/// The size limit of a JSON record. The catalogue's largest has 0.25 MiB.
pub const MAX_MIB: u64 = 64;

/// A file that could not be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct Unreadable {
    pub path: PathBuf,
    pub problem: Problem,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot be read: {0}")]
    Io(std::io::Error),
    #[error("larger than {MAX_MIB} MiB, the limit for a JSON record")]
    TooLarge,
    #[error("not valid JSON: {0}")]
    NotJson(String),
    #[error("a {kind} of version {found}, and this release reads up to {newest}; upgrade bench")]
    Newer {
        kind: &'static str,
        found: String,
        newest: String,
    },
    #[error("JSON, but neither a run file, a card nor a measurement")]
    NotARecord,
    #[error("{at}: {cause}")]
    Invalid { at: String, cause: String },
    #[error("{0}")]
    Misplaced(String),
}

impl Problem {
    pub fn at(self, path: &Path) -> Unreadable {
        Unreadable {
            path: path.to_owned(),
            problem: self,
        }
    }

    pub(super) fn invalid(at: &str, cause: impl ToString) -> Self {
        let dot = if at.is_empty() { "" } else { "." };
        Self::Invalid {
            at: format!("${dot}{at}"),
            cause: cause.to_string(),
        }
    }

    pub(super) fn not_json(bytes: &[u8], error: &serde_json::Error) -> Self {
        Self::NotJson(match encoding_rs::Encoding::for_bom(bytes) {
            Some((encoding, _)) => format!(
                "it begins with the byte-order mark of {}; save it as UTF-8 without one",
                encoding.name()
            ),
            None => error.to_string(),
        })
    }
}

impl From<walkdir::Error> for Unreadable {
    fn from(error: walkdir::Error) -> Self {
        let path = error.path().map(Path::to_owned).unwrap_or_default();
        Problem::Io(error.into()).at(&path)
    }
}
