//! One tensor, and the weights of a whole model.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use serde::Serialize;

use crate::model::arithmetic::sum;
use crate::model::{Dim, Model, Quantization, Storage, Tensor};

#[derive(Serialize)]
pub struct TensorSummary<'a> {
    pub name: &'a str,
    #[serde(rename = "type")]
    data_type: String,
    shape: Vec<Size<'a>>,
    quantization: Option<&'static str>,
    scale: Option<f32>,
    zero_point: Option<i64>,
}

/// A number, or the symbol of a dimension that can change.
#[derive(Serialize)]
#[serde(untagged)]
enum Size<'a> {
    Fixed(u64),
    Symbol(&'a str),
}

impl<'a> TensorSummary<'a> {
    pub(super) fn of(name: &'a str, tensor: &'a Tensor) -> Self {
        let size = |dim: &'a Dim| match dim {
            Dim::Fixed(size) => Size::Fixed(*size),
            Dim::Resizable(_) | Dim::Symbolic(_) => Size::Symbol(dim.symbol().unwrap_or_default()),
        };
        let (scale, zero_point) = match tensor.quantization {
            Some(Quantization::PerTensor { scale, zero_point }) => (Some(scale), Some(zero_point)),
            _ => (None, None),
        };
        Self {
            name,
            data_type: tensor.data_type.to_string(),
            shape: tensor.shape.iter().map(size).collect(),
            quantization: tensor.quantization.map(Quantization::name),
            scale,
            zero_point,
        }
    }

    /// `INT8 [1, 10], scale 0.5, zero point -128`
    pub fn describe(&self) -> String {
        let text = |size: &Size| match size {
            Size::Fixed(size) => size.to_string(),
            Size::Symbol(symbol) => symbol.to_string(),
        };
        let sizes: Vec<_> = self.shape.iter().map(text).collect();
        let plain = format!("{} [{}]", self.data_type, sizes.join(", "));
        match self.scale.zip(self.zero_point) {
            Some((scale, zero)) => format!("{plain}, scale {scale}, zero point {zero}"),
            None => plain,
        }
    }
}

/// The stored constants of one type and quantisation.
#[derive(Serialize)]
pub struct WeightGroup {
    #[serde(rename = "type")]
    pub data_type: String,
    pub quantization: Option<&'static str>,
    pub tensors: usize,
    pub values: Option<u64>,
    pub bytes: Option<u64>,
}

impl WeightGroup {
    /// `INT8, per channel`
    pub fn describe(&self) -> String {
        match self.quantization {
            Some(scheme) => format!("{}, {}", self.data_type, scheme.replace('_', " ")),
            None => self.data_type.clone(),
        }
    }
}

/// Largest first. Bytes that several constants share count once.
pub fn weight_groups(model: &Model) -> Vec<WeightGroup> {
    let mut stored = HashMap::with_capacity(model.tensors().count());
    for tensor in model.tensors() {
        if let Storage::Constant(weight) = tensor.storage
            && weight.bytes != Some(0)
        {
            let (first, _) = stored.entry(weight.place).or_insert((tensor, weight.bytes));
            if first.quantization.is_none() {
                *first = tensor;
            }
        }
    }
    let mut groups = BTreeMap::new();
    for (tensor, bytes) in stored.into_values() {
        let quantization = tensor.quantization.map(Quantization::name);
        let key = (tensor.data_type, quantization);
        let group = groups.entry(key).or_insert_with(|| WeightGroup {
            data_type: tensor.data_type.to_string(),
            quantization,
            tensors: 0,
            values: Some(0),
            bytes: Some(0),
        });
        group.tensors += 1;
        group.values = sum([group.values, tensor.elements()]);
        group.bytes = sum([group.bytes, bytes]);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.bytes));
    groups
}
