//! The inputs that a request chooses for a graph.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use super::suite::{ModelEntry, Shapes};
use crate::data::PixelRange;

/// Each field replaces the key of the same meaning in a [`ModelEntry`].
#[derive(Clone, Debug, Default)]
pub struct InputChoices {
    pub signatures: Vec<String>,
    /// By input name, a sweep of shapes such as `1x128`.
    pub shapes: BTreeMap<String, Vec<String>>,
    /// By input name. The name is empty for a model with one input.
    pub files: BTreeMap<String, PathBuf>,
    pub data: Option<PathBuf>,
    pub samples: Option<NonZeroU32>,
    pub pixel_range: Option<PixelRange>,
    pub scores: Option<String>,
}

impl InputChoices {
    pub(super) fn apply(&self, entry: &mut ModelEntry) {
        if !self.signatures.is_empty() {
            entry.signatures = self.signatures.clone();
        }
        for (name, sweep) in &self.shapes {
            entry
                .shapes
                .insert(name.clone(), Shapes::Sweep(sweep.clone()));
        }
        entry.inputs.extend(self.files.clone());
        entry.data = self.data.clone().or(entry.data.take());
        entry.scores = self.scores.clone().or(entry.scores.take());
        entry.samples = self.samples.or(entry.samples);
        entry.pixel_range = self.pixel_range.or(entry.pixel_range);
    }
}
