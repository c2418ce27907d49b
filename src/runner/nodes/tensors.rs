//! The tensors of one sample that later pieces still need.

use std::borrow::Cow;
use std::collections::HashMap;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::compare::FP16_MAX;
use crate::runner::Result;
use crate::runner::graph::Session;
use crate::runner::values::Values;
use crate::runner::wire::{PieceModel, RuntimePort};

/// By their numbers in the model.
pub type Tensors = HashMap<usize, Tensor>;

pub struct Tensor {
    /// The port that it came out of.
    pub port: RuntimePort,
    pub values: Values,
    /// It comes from the caller or the CPU, so the accelerator has not rounded it yet.
    pub is_exact: bool,
    /// Set if some values overflowed fp16: the same values, with the CPU's in those places.
    pub without_overflow: Option<Vec<f32>>,
}

impl Tensor {
    pub fn read(port: &RuntimePort, bytes: &[u8]) -> Self {
        Self {
            port: port.clone(),
            values: Values::read(port, bytes),
            is_exact: true,
            without_overflow: None,
        }
    }

    /// Its real values as the accelerator holds them.
    pub fn on_accelerator(&self, is_fp16: bool) -> Option<Cow<'_, [f32]>> {
        let values = self.values.reals()?;
        if !(is_fp16 && self.is_exact) {
            return Some(values.into());
        }
        let mut halves = vec![f16::ZERO; values.len()];
        halves.convert_from_f32_slice(values);
        let mut rounded = halves.to_f32_vec();
        for (rounded, value) in rounded.iter_mut().zip(values) {
            if value.abs() > FP16_MAX {
                *rounded = *value;
            }
        }
        Some(rounded.into())
    }

    /// Its real values as the CPU's kernels get them.
    pub fn for_reference(&self, is_fp16: bool) -> Option<Cow<'_, [f32]>> {
        match &self.without_overflow {
            Some(values) => Some(values.into()),
            None => self.on_accelerator(is_fp16),
        }
    }

    /// Where this result overflowed fp16 and `wanted` is that large too, keeps `wanted` for the
    /// CPU's kernels. Returns whether that changed anything.
    ///
    /// An attention mask overflows in every transformer, and the softmax after it is still right.
    /// So an overflow is a fault only if a later node then differs from the CPU's kernel.
    pub fn undo_overflow(&mut self, wanted: &[f32]) -> bool {
        // The accelerator's own rounding may take a value just below the limit over it.
        const NEAR_LIMIT: f32 = 0.9 * FP16_MAX;
        let Some(found) = self.values.reals() else {
            return false;
        };
        let mut has_changed = false;
        for (at, (&found_here, &wanted)) in found.iter().zip(wanted).enumerate() {
            let has_overflowed = found_here.abs() >= FP16_MAX
                && wanted.abs() >= NEAR_LIMIT
                && found_here.signum() == wanted.signum();
            if has_overflowed {
                let kept = self.without_overflow.get_or_insert_with(|| found.to_vec());
                has_changed |= kept[at] != wanted;
                kept[at] = wanted;
            }
        }
        has_changed
    }
}

/// Runs a piece, and gives its results. `fill` writes the input of that name.
pub fn infer(
    session: &dyn Session,
    model: &PieceModel,
    fill: &dyn Fn(&RuntimePort, &mut [u8]) -> Result,
) -> Result<Tensors> {
    for (position, port) in session.inputs().iter().enumerate() {
        session.write(position, &|bytes| fill(port, bytes))?;
    }
    session.infer()?;
    let mut results = Tensors::new();
    session.read_outputs(&mut |port, bytes| {
        let number = port.name.parse()?;
        let mut tensor = Tensor::read(port, bytes);
        if let Values::Real(values) = &mut tensor.values
            && model.negated.contains(&number)
        {
            for value in values {
                *value = -*value;
            }
        }
        results.insert(number, tensor);
        Ok(())
    })?;
    Ok(results)
}

/// The tensor that feeds a piece's input.
pub fn feeding<'a>(port: &RuntimePort, model: &PieceModel, all: &'a Tensors) -> Result<&'a Tensor> {
    let tensor = model
        .feeds
        .get(&port.name)
        .and_then(|feed| all.get(&feed.tensor));
    Ok(tensor.ok_or("a piece of the model lacks an input")?)
}
