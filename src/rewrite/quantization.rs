//! Quantised tensors: their scales, and the floats that they stand for.

use super::axes::product;
use super::emit::ResultType::{Like, Plain};
use super::graph::{Data, EditableGraph, FLOAT32, Id, Node, Scales, Tensor, require};
use super::values::{Values, encode};
use crate::model::tflite::field::{blockwise, quantization};
use crate::model::{DataType, Quantization};

/// One scale and one zero point for each position along an axis, or for the whole tensor.
pub struct ChannelScales {
    pub axis: usize,
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
}

/// Each run of `size` stored values has a scale of its own, and no zero point.
pub struct Blocks {
    pub size: usize,
    /// The constant that holds the scales.
    pub scales: Id,
}

impl EditableGraph<'_> {
    pub fn channel_scales(&self, id: Id) -> Option<ChannelScales> {
        let tensor = &self.tensors[id];
        if let Quantization::PerTensor { scale, zero_point } = tensor.quantization? {
            return Some(ChannelScales {
                axis: 0,
                scales: vec![scale],
                zero_points: vec![zero_point],
            });
        }
        let (axis, scales, mut zero_points): (_, Vec<f32>, Vec<i64>) = match &tensor.scales {
            Scales::None => return None,
            Scales::Made { scales, axis } => (*axis, scales.to_vec(), Vec::new()),
            Scales::Stored { table, axis } => (
                (*axis)?,
                table.numbers(quantization::SCALES).ok()?.collect(),
                table.numbers(quantization::ZERO_POINTS).ok()?.collect(),
            ),
        };
        zero_points.resize(scales.len(), zero_points.first().copied().unwrap_or(0));
        require(tensor.shape.get(axis) == Some(&scales.len()))?;
        Some(ChannelScales {
            axis,
            scales,
            zero_points,
        })
    }

    pub fn blocks(&self, id: Id) -> Option<Blocks> {
        const BLOCKWISE: u8 = 2;
        let Scales::Stored { table, .. } = self.tensors[id].scales else {
            return None;
        };
        require(table.number::<u8>(quantization::DETAILS_TAG).ok()? == BLOCKWISE)?;
        let details = table.table(quantization::DETAILS).ok()??;
        let number = |field| details.number::<i32>(field).ok();
        let scales = usize::try_from(number(blockwise::SCALES)?).ok()?;
        let size = usize::try_from(number(blockwise::BLOCK_SIZE)?).ok()?;
        require(scales < self.omitted && number(blockwise::ZERO_POINTS)? < 0)?;
        require(size > 0 && self.tensors[id].shape.last()?.is_multiple_of(size))?;
        require(self.values(scales)?.len() * size == self.elements(id))?;
        Some(Blocks { size, scales })
    }

    /// Blockwise weights as a matrix with one block in each row, and a scale for each row. It shares
    /// their bytes.
    pub fn blocks_as_rows(&mut self, id: Id) -> Option<Id> {
        let blocks = self.blocks(id)?;
        self.stored_bytes(id)?;
        let scales = self.values(blocks.scales)?;
        let tensor = Tensor {
            shape: vec![scales.len(), blocks.size],
            quantization: Some(Quantization::PerChannel),
            scales: Scales::Made {
                scales: scales.iter().map(|scale| scale as f32).collect(),
                axis: 0,
            },
            ..self.tensors[id].clone()
        };
        Some(self.add(tensor))
    }

    /// Whether a tensor is a quantised constant.
    pub fn is_packed(&self, id: Id) -> bool {
        self.is_quantized(id) && self.stored_bytes(id).is_some()
    }

    /// The quantised constant that `x` is dequantised from, possibly in another shape.
    pub fn packed_source(&self, x: Id) -> Option<Id> {
        let packed = self.input_of("DEQUANTIZE", self.skip_reshape(x))?;
        self.is_packed(packed).then_some(packed)
    }

    /// `x` as a float constant, if it is any kind of constant or is dequantised from one.
    pub fn float_constant(&mut self, x: Id) -> Option<Id> {
        if self.is_constant(x) && self.data_type(x) == FLOAT32 {
            return Some(x);
        }
        let packed = self.packed_source(x).unwrap_or(x);
        let shape = self.shape(x);
        self.work_limit.afford(&shape)?;
        let data = self.unpack(packed)?;
        Some(self.add_with(Plain(FLOAT32), &shape, data))
    }

    fn unpack(&self, packed: Id) -> Option<Data<'static>> {
        let count = self.elements(packed);
        let stored = Values::new(self.data_type(packed), self.stored_bytes(packed)?)?;
        require(stored.len() >= count)?;
        let real: Box<dyn Fn(usize) -> f64> = match self.blocks(packed) {
            Some(blocks) => {
                let scales = self.values(blocks.scales)?;
                Box::new(move |at| stored.get(at) * scales.get(at / blocks.size))
            }
            None => {
                let channels = self.channel_scales(packed)?;
                let shape = &self.tensors[packed].shape;
                let step = product(shape.get(channels.axis + 1..).unwrap_or_default());
                Box::new(move |at| {
                    let channel = at / step % channels.scales.len();
                    let steps = stored.get(at) - channels.zero_points[channel] as f64;
                    steps * f64::from(channels.scales[channel])
                })
            }
        };
        if self.work_limit.skips(FLOAT32, count) {
            return Some(Data::Skipped);
        }
        encode(FLOAT32, (0..count).map(real)).map(Data::made)
    }

    /// The real numbers that `x` stands for. A tensor that is not quantised stays as it is.
    pub fn dequantize(&mut self, x: Id) -> Option<Id> {
        if !self.is_quantized(x) {
            Some(x)
        } else if self.is_packed(x) {
            self.float_constant(x)
        } else {
            require(self.tensors[x].has_one_scale())?;
            self.emit("DEQUANTIZE", &[x], &[], Plain(FLOAT32))
        }
    }

    /// Does what `node` does, on the real numbers of `inputs`. The result has the type of the
    /// node's own, and so may differ from it by one step of rounding.
    pub fn repeat_in_floats(&mut self, node: &Node, inputs: &[Id]) -> Option<Id> {
        let floats: Option<Vec<_>> = inputs.iter().map(|id| self.dequantize(*id)).collect();
        let output = node.output();
        if !self.is_quantized(output) {
            return self.emit(node.op, &floats?, &node.options, Like(output));
        }
        require(matches!(
            self.data_type(output),
            DataType::Int(8) | DataType::UInt(8)
        ))?;
        let result = self.emit(node.op, &floats?, &node.options, Plain(FLOAT32))?;
        self.emit("QUANTIZE", &[result], &[], Like(output))
    }
}
