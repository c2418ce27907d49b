//! Weights that an ONNX model keeps in other files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::field;
use super::proto::Message;
use crate::model::Problem;

/// A file of weights that belongs to a model.
#[derive(Clone, Debug)]
pub struct ExternalFile {
    /// Its path from the model's folder, as the model writes it.
    pub location: String,
    /// The least size that holds all of its tensors.
    needed_bytes: u64,
}

/// The files that the tensors read so far have named.
#[derive(Default)]
pub struct ExternalFiles {
    pub files: Vec<ExternalFile>,
    positions: HashMap<String, usize>,
}

impl ExternalFiles {
    /// Notes where `tensor` lies. Gives its place, and its length if the model states one.
    pub fn add(
        &mut self,
        tensor: Message,
        bytes: Option<u64>,
    ) -> Result<((u64, u64), Option<u64>), Problem> {
        let mut location = String::new();
        let mut offset = 0;
        let mut length = None;
        tensor.repeated(field::tensor::EXTERNAL_DATA, |entry| {
            let entry = entry.message()?;
            let value = entry.text(field::entry::VALUE)?;
            let not_a_number = |_| entry.span.corrupt("a weight's position is not a number");
            match entry.text(field::entry::KEY)?.as_str() {
                "location" => location = value,
                "offset" => offset = value.parse().map_err(not_a_number)?,
                // The runtime reads a length of 0 as "the tensor's size".
                "length" => length = Some(value.parse().map_err(not_a_number)?).filter(|n| *n > 0),
                _ => {}
            }
            Ok(())
        })?;
        if location.is_empty() {
            return Err(tensor.span.corrupt("an external weight names no file"));
        }
        let goes_up = location.split(['/', '\\']).any(|step| step == "..");
        if goes_up || location.starts_with(['/', '\\']) {
            return Err(Problem::WeightsOutsideFolder(location));
        }
        let position = *self.positions.entry(location.clone()).or_insert_with(|| {
            self.files.push(ExternalFile {
                location,
                needed_bytes: 0,
            });
            self.files.len() - 1
        });
        let end = length.or(bytes).unwrap_or(0).saturating_add(offset);
        let needed = &mut self.files[position].needed_bytes;
        *needed = end.max(*needed);
        Ok(((position as u64 + 1, offset), length))
    }
}

impl ExternalFile {
    /// Where the file is, for the model at `model`.
    pub fn path(&self, model: &Path) -> PathBuf {
        model.with_file_name(&self.location)
    }

    /// Its size, if it is whole and lies in the model's own folder.
    pub(in crate::model) fn checked_size(&self, model: &Path) -> Result<u64, Problem> {
        let file = self.location.clone();
        let unreadable = |error| Problem::WeightsUnreadable(file.clone(), error);
        let real = self.path(model).canonicalize().map_err(unreadable)?;
        // In a Hugging Face cache, the model and its weights are both links into one other folder.
        let folders = [
            model.with_file_name(".").canonicalize(),
            model.canonicalize().map(|real| real.with_file_name("")),
        ];
        let metadata = real.metadata().map_err(unreadable)?;
        let is_inside = (folders.iter().flatten()).any(|folder| real.starts_with(folder));
        if !is_inside || !metadata.is_file() {
            return Err(Problem::WeightsOutsideFolder(file));
        }
        let size = metadata.len();
        let needed = self.needed_bytes;
        if size < needed {
            return Err(Problem::WeightsTruncated { file, size, needed });
        }
        Ok(size)
    }
}
