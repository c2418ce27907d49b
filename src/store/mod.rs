//! The records folder: atomic, append-only files.
//!
//! `measurements/` and `imported/` are the sources. `device_runs/` and `cards/` follow from them.

mod adopt;
mod derive;
mod derive_card;
mod document;
mod import;
mod later_release;
mod layout;
mod problem;
mod read;
mod record;
mod refresh;
mod survey;
mod writer;

#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

pub use derive_card::merge_rows;
pub use document::Document;
pub use import::Incoming;
pub use layout::is_kept_import;
pub use problem::{Problem, Unreadable};
pub use read::visible_files;
pub use record::CrossRuntimeRows;
pub use survey::{current_records, survey};

use crate::record::Measurement;
use layout::{CARDS, DEVICE_RUNS, MEASUREMENT_FILE, MEASUREMENTS, WORK, measurement_folder};
use record::Record;
use refresh::AffectedFiles;
use writer::{Flush, Writer};

/// A records folder. Nothing is created until something is written.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

/// Why something could not be stored.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write {}", path.display())]
    Write {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
}

impl Store {
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether the folder is laid out as a store, even one that is still empty.
    pub fn exists(&self) -> bool {
        let parts = [WORK, MEASUREMENTS, CARDS, DEVICE_RUNS, "data/device_runs"];
        parts.iter().any(|part| self.root.join(part).exists())
    }

    /// Where a measurement keeps its logs.
    pub fn folder(&self, id: &str) -> PathBuf {
        self.root.join(measurement_folder(id))
    }

    /// Stores a measurement with copies of its logs, and updates its run file and card.
    /// Returns false, and changes nothing, if the store already has that id.
    pub fn add(&self, new: &Measurement, logs: &[(String, PathBuf)]) -> Result<bool, StoreError> {
        let mut new = new.clone();
        if new.finished_at.is_none() && new.imported_at.is_none() {
            new.imported_at = Some(format!("{:.6}", Timestamp::now()));
        }
        let mut json = new.checked_json(&measurement_folder(&new.id))?;
        self.write(|writer| {
            if writer.holds(&new.id)? {
                return Ok(false);
            }
            let affected = AffectedFiles::read(self, &new);
            if let Ok(files) = &affected {
                let ordered_at = time_after(&files.cited, &new);
                if ordered_at != new.ordered_at {
                    new.ordered_at = ordered_at;
                    json = new.json();
                }
            }
            writer.put_measurement(&new.id, &json, logs, Flush::Now)?;
            match affected {
                Err(it) if matches!(it.problem, Problem::Newer { .. }) => return Err(it.into()),
                Ok(it) if !refresh::lacks_published_files(self, &new) => it.update(writer, &new)?,
                // Damaged or deleted files are made again from all their sources.
                _ => drop(refresh::everything(writer)?),
            }
            Ok(true)
        })
    }

    /// Rewrites stored measurements whose logs were read again, then every derived file.
    pub fn replace(&self, measurements: &[Measurement]) -> Result<Vec<Unreadable>, StoreError> {
        self.write(|writer| {
            for measurement in measurements {
                let path = measurement_folder(&measurement.id).join(MEASUREMENT_FILE);
                writer.rewrite(&path, &measurement.checked_json(&path)?)?;
            }
            refresh::everything(writer)
        })
    }

    /// Does `work` alone in the store, after finishing what an interrupted writer left undone.
    fn write<T>(
        &self,
        work: impl FnOnce(&Writer) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let writer = Writer::lock(self)?;
        let interrupted = writer.begin()?;
        // The work comes first, so that on a nearly full disk the room goes to the measurement.
        let result = work(&writer)?;
        if interrupted {
            refresh::everything(&writer)?;
        }
        writer.finish()?;
        Ok(result)
    }
}

/// If stored measurements lie in the future, the clock has stepped back. A live measurement is
/// still newer than they are, so it is ordered just after them.
fn time_after(stored: &[Measurement], new: &Measurement) -> Option<String> {
    let of_other_run = |it: &&Measurement| it.run_id.is_none() || it.run_id != new.run_id;
    let times = stored.iter().filter(of_other_run).filter_map(|it| {
        let time = it.ordered_at.as_ref().or(it.finished_at.as_ref());
        time?.parse().ok()
    });
    let latest: Timestamp = times.max().filter(|&latest| latest > Timestamp::now())?;
    let after = latest.checked_add(SignedDuration::from_millis(1)).ok()?;
    new.finished_at.as_ref().map(|_| format!("{after:.6}"))
}

/// A name for a run or a live measurement that no other host will choose.
/// `label` only helps a person to find it.
pub fn new_id(label: &str) -> String {
    let now = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    let fit = |letter: &char| letter.is_ascii_alphanumeric() || "._-".contains(*letter);
    let label: String = label.chars().filter(fit).take(80).collect();
    let random = RandomState::new().hash_one(std::process::id()) >> 16;
    let dash = if label.is_empty() { "" } else { "-" };
    format!("{now}-{label}{dash}{random:012x}")
}
