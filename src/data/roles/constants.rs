//! The values of a model's small constants.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::data::Encoding;
use crate::model::{Model, Storage, Tensor};

/// Anything larger holds weights, and neither offsets nor positions.
const MAX_BYTES: u64 = 256 << 10;

/// The minimum and maximum of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

impl Range {
    pub fn only(value: f64) -> Self {
        Self::between(value, value)
    }

    pub fn between(one: f64, other: f64) -> Self {
        Self {
            low: one.min(other),
            high: one.max(other),
        }
    }

    /// The value, if all are the same.
    pub fn single(self) -> Option<f64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn union(self, other: Self) -> Self {
        Self::between(self.low.min(other.low), self.high.max(other.high))
    }
}

pub struct Constants(Option<File>);

impl Constants {
    pub fn of(model: &Model) -> Self {
        Self(File::open(model.path()).ok())
    }

    /// `None` unless `tensor` is a small constant of plain numbers in the model's own file.
    pub fn range(&self, tensor: &Tensor) -> Option<Range> {
        let Storage::Constant(weight) = tensor.storage else {
            return None;
        };
        let (0, offset) = weight.place else {
            return None;
        };
        let size = weight.bytes?;
        let encoding = Encoding::of(tensor);
        if size > MAX_BYTES || tensor.quantization.is_some() || !encoding.is_number() {
            return None;
        }
        let mut bytes = vec![0; size as usize];
        self.0.as_ref()?.read_exact_at(&mut bytes, offset).ok()?;
        let values = encoding.decode(&bytes).into_iter();
        values.map(Range::only).reduce(Range::union)
    }
}
