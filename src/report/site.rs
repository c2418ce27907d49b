//! The records, gathered in the ways that the pages need.

use std::path::Path;

use super::device::{Device, devices};
use super::fix::{Fix, fixes};
use super::model::{Model, models};
use super::run::{RunResults, runs};
use crate::ingest::Records;
use crate::result::CellResult;
use crate::store::Unreadable;

pub struct Site<'a> {
    pub models: Vec<Model<'a>>,
    /// The latest result of each cell.
    pub current: Vec<&'a CellResult>,
    pub devices: Vec<Device<'a>>,
    pub runs: Vec<RunResults<'a>>,
    pub fixes: Vec<Fix<'a>>,
    /// Each file that could not be read, and why.
    pub unreadable: Vec<String>,
}

impl<'a> Site<'a> {
    pub fn of(records: &'a Records, store_root: &Path) -> Self {
        let models = models(records);
        let current = Vec::from_iter(models.iter().flat_map(|model| &model.current).copied());
        // The folders above the store may name the user.
        let describe = |file: &Unreadable| {
            let path = file.path.strip_prefix(store_root).unwrap_or(&file.path);
            format!("{}: {}", path.display(), file.problem)
        };
        Self {
            devices: devices(&current),
            models,
            current,
            runs: runs(&records.results),
            fixes: fixes(&Vec::from_iter(&records.results)),
            unreadable: records.unreadable.iter().map(describe).collect(),
        }
    }
}
