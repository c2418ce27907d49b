//! The samples' classes, and the output that predicts them.

use anyhow::{Context, Result, ensure};

use super::input_file::MAX_SAMPLES;
use super::npy::Array;
use super::{PortSpec, Scratch, Shape};

/// The name of the array that holds them.
pub const ARRAY: &str = "labels";

#[derive(Clone, Debug)]
pub struct Labels {
    /// One for each sample.
    pub classes: Vec<u32>,
    /// The output that is a row of scores, a single class, or the probability of class 1.
    pub output: String,
}

impl Labels {
    /// Chooses the first output that can name every one of `classes`.
    pub fn for_outputs(
        classes: &[u32],
        outputs: &[PortSpec],
        is_probability: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let highest = classes.iter().copied().max().unwrap_or(0) as usize;
        let is_scores = |port: &&PortSpec| {
            port.default_shape().last() == Some(&port.values()) && port.values() > highest.max(1)
        };
        let is_class = |port: &&PortSpec| port.values() == 1 && !port.encoding.is_real();
        let is_binary =
            |port: &&PortSpec| port.values() == 1 && highest <= 1 && is_probability(&port.name);
        let output = outputs.iter().find(is_scores);
        let output = output.or_else(|| outputs.iter().find(is_class));
        let output = output.or_else(|| outputs.iter().find(is_binary));
        let output = output.with_context(|| {
            let shapes: Vec<_> = outputs.iter().map(PortSpec::to_string).collect();
            format!(
                "its classes go up to {highest}, counted from 0, but no output is a row of {} or more scores: their shapes are {}",
                highest.max(1) + 1,
                shapes.join(", ")
            )
        })?;
        Ok(Self {
            classes: classes.to_vec(),
            output: output.name.clone(),
        })
    }
}

pub(super) fn read(array: Array, scratch: &Scratch) -> Result<Vec<u32>> {
    let encoding = array.encoding;
    let mut classes = Vec::new();
    ensure!(
        array.shape.iter().skip(1).all(|&size| size == 1)
            && array.shape.iter().all(|&size| size as u64 <= MAX_SAMPLES),
        "its shape is {}, where one class number for each sample was expected",
        Shape(&array.shape)
    );
    array.read(scratch, |piece| {
        for value in encoding.decode(piece) {
            ensure!(
                f64::from(value as u32) == value,
                "it holds {value}, where class numbers from 0 up were expected"
            );
            classes.push(value as u32);
        }
        Ok(())
    })?;
    Ok(classes)
}
