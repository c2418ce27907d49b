//! Where each file lies, below the records folder.

use std::path::{Path, PathBuf};

use super::{Problem, Unreadable};
use crate::catalogue::{Date, PublishedRun, RunFile};

pub const MEASUREMENTS: &str = "measurements";
pub const MEASUREMENT_FILE: &str = "measurement.json";
pub const DEVICE_RUNS: &str = "device_runs";
pub const CARDS: &str = "cards";
pub const CARD_FILE: &str = "card.json";
pub const IMPORTED: &str = "imported";
pub const CROSS_RUNTIME: &str = "cross_runtime";
/// Derived files that were found damaged.
pub const SET_ASIDE: &str = "set-aside";
/// The lock, files on their way in, and drafts of cards. Nothing here needs keeping.
pub const WORK: &str = ".work";

/// File systems allow 255 bytes in a name, and we add a little to some.
pub const MAX_NAME_BYTES: usize = 200;

pub fn measurement_folder(id: &str) -> PathBuf {
    Path::new(MEASUREMENTS).join(id)
}

pub fn card(model_id: &str) -> PathBuf {
    [CARDS, model_id, CARD_FILE].iter().collect()
}

/// A card must state the sha256 and size of a model file. Until they are known, it is kept here.
pub fn draft_card(model_id: &str) -> PathBuf {
    format!("{WORK}/drafts/{model_id}.json").into()
}

/// The folder of a model's imported files of one kind: [`CARDS`] or [`CROSS_RUNTIME`].
pub fn imports(kind: &str, model_id: &str) -> PathBuf {
    [IMPORTED, kind, model_id].iter().collect()
}

/// Whether a file is one that a store has kept from an import.
pub fn is_kept_import(path: &Path) -> bool {
    let names = Vec::from_iter(path.iter().rev());
    let lies_in = |depth: usize, kind: &str| match names.get(depth..depth + 2) {
        Some([folder, parent]) => *folder == kind && *parent == IMPORTED,
        _ => false,
    };
    lies_in(4, DEVICE_RUNS) || lies_in(2, CARDS) || lies_in(2, CROSS_RUNTIME)
}

/// Whether `name` can be the name of one visible file or folder.
pub fn is_plain_name(name: &str) -> bool {
    let odd = |letter: char| letter.is_control() || letter == '/' || letter == '\\';
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.') && !name.contains(odd)
}

/// Where a run file lies: `device_runs/<version>/<date>/<file_name>`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunFilePlace {
    pub version: String,
    pub date: String,
    pub file_name: String,
}

impl RunFilePlace {
    /// The place that a file's newest run gives it.
    pub fn for_file(file: &RunFile) -> Self {
        let newest = file.results.iter().max_by_key(|run| &run.date);
        Self {
            version: newest.map_or(String::new(), |run| run.env.runtime_version.to_string()),
            date: newest.map_or(String::new(), |run| run.date.to_string()),
            file_name: file.file_name(),
        }
    }

    /// The place that a path ending in `<version>/<date>/<name>` states.
    pub fn in_path(path: &Path) -> Option<Self> {
        let mut names = path.iter().rev();
        let mut next = || Some(names.next()?.to_str()?.to_owned());
        let place = Self {
            file_name: next()?,
            date: next()?,
            version: next()?,
        };
        place.date.parse::<Date>().ok().map(|_| place)
    }

    /// The place that `path` states, if the format allows `file` to lie there.
    pub fn checked(path: &Path, file: &RunFile) -> Result<Self, Unreadable> {
        let undated = Problem::Misplaced("its folder must be named for a date, YYYY-MM-DD".into());
        let place = Self::in_path(path).ok_or(undated.at(path))?;
        place.allows(file).map_err(|problem| problem.at(path))?;
        Ok(place)
    }

    /// Whether the format allows `file` to lie here.
    pub fn allows(&self, file: &RunFile) -> Result<(), Problem> {
        let name = file.file_name();
        let folder = &self.version;
        if self.file_name != name {
            return Err(Problem::Misplaced(format!("the file must be named {name}")));
        }
        for (index, PublishedRun { env, .. }) in file.results.iter().enumerate() {
            let at = |field| format!("results[{index}].env.{field}");
            let version = &*env.runtime_version;
            if version != folder {
                let cause = format!("{version:?} in a file that is filed under {folder:?}");
                return Err(Problem::invalid(&at("runtime_version"), cause));
            }
            if env.runtime != file.results[0].env.runtime {
                let cause = "one file cannot hold runs of both runtimes";
                return Err(Problem::invalid(&at("runtime"), cause));
            }
        }
        Ok(())
    }

    /// The folder that holds one runtime version's files of one day.
    pub fn folder(&self) -> PathBuf {
        [DEVICE_RUNS, &self.version, &self.date].iter().collect()
    }

    pub fn path(&self) -> PathBuf {
        self.folder().join(&self.file_name)
    }

    /// The folder of the files that were imported to this place.
    pub fn imports(&self) -> PathBuf {
        Path::new(IMPORTED).join(self.path()).with_extension("")
    }

    /// The inverse of [`Self::imports`], for a file in that folder.
    pub fn of_import(path: &Path) -> Option<Self> {
        Self::in_path(&path.parent()?.with_added_extension("json"))
    }
}
