//! A `.tflite` model's tensors, and where their weights lie.

use std::collections::HashMap;

use super::field;
use crate::model::flat::{Span, Table};
use crate::model::{DataType, Dim, Problem, Quantization, Storage, Tensor};

/// By type code.
const TYPES: [DataType; 23] = [
    DataType::Float(32),
    DataType::Float(16),
    DataType::Int(32),
    DataType::UInt(8),
    DataType::Int(64),
    DataType::STRING,
    DataType::Bool,
    DataType::Int(16),
    DataType::COMPLEX64,
    DataType::Int(8),
    DataType::Float(64),
    DataType::COMPLEX128,
    DataType::UInt(64),
    DataType::RESOURCE,
    DataType::Other("VARIANT", None),
    DataType::UInt(32),
    DataType::UInt(16),
    DataType::Int(4),
    DataType::BFLOAT16,
    DataType::Int(2),
    DataType::UInt(4),
    DataType::FLOAT8_E4M3FN,
    DataType::FLOAT8_E5M2,
];

/// The code of a type that is listed above.
pub fn code_of_type(data_type: DataType) -> u8 {
    let earlier = TYPES.iter().take_while(|known| **known != data_type);
    earlier.count() as u8
}

/// The places of a model's constants.
pub struct Weights<'a> {
    buffers: Vec<Span<'a>>,
    /// Those kept in another file or in a bundle's weights section, by their id.
    external: HashMap<u32, Storage>,
}

impl<'a> Weights<'a> {
    pub fn read(model: Span<'a>, root: Table<'a>) -> Result<Self, Problem> {
        let buffers = root.each(field::model::BUFFERS, |buffer| {
            // A FlatBuffer ends at 2 GB, so larger models put their weights after it.
            match buffer.number::<u64>(field::buffer::OFFSET)? {
                0 | 1 => buffer.vector::<u8>(field::buffer::DATA),
                offset => model.part(offset, buffer.number(field::buffer::SIZE)?),
            }
        })?;
        let external = root.each(field::model::EXTERNAL_BUFFERS, |buffer| {
            let group: u32 = buffer.number(field::external_buffer::GROUP)?;
            // Store 0 is this file; each group of each model is a store of its own.
            let store = 1 + model.start as u64 + u64::from(group);
            let place = (store, buffer.number(field::external_buffer::OFFSET)?);
            let bytes = buffer.number(field::external_buffer::LENGTH)?;
            let id = buffer.number(field::external_buffer::ID)?;
            Ok((id, Storage::constant(place, Some(bytes))))
        })?;
        let external = external.into_iter().collect();
        Ok(Self { buffers, external })
    }

    /// The data of the buffer that a table's field names, unless it has none.
    pub fn buffer(&self, table: Table, field: usize) -> Result<Option<Span<'a>>, Problem> {
        let index: u32 = table.number(field)?;
        if index == 0 {
            return Ok(None);
        }
        let data = self.buffers[table.index(index, self.buffers.len(), "buffer")?];
        Ok((data.len() > 0).then_some(data))
    }

    pub fn tensor(&self, tensor: Table) -> Result<Tensor, Problem> {
        let code = usize::from(tensor.number::<u8>(field::tensor::TYPE)?);
        let quantization = tensor.table(field::tensor::QUANTIZATION)?;
        Ok(Tensor {
            name: tensor.text(field::tensor::NAME)?,
            data_type: TYPES.get(code).copied().unwrap_or(DataType::UNKNOWN),
            shape: shape_of(tensor)?,
            quantization: quantization.map_or(Ok(None), quantization_of)?,
            storage: self.storage_of(tensor)?,
        })
    }

    fn storage_of(&self, tensor: Table) -> Result<Storage, Problem> {
        let external: u32 = tensor.number(field::tensor::EXTERNAL_BUFFER)?;
        Ok(match self.buffer(tensor, field::tensor::BUFFER)? {
            Some(data) => Storage::constant((0, data.start as u64), Some(data.len() as u64)),
            None if external != 0 => {
                let missing = || tensor.corrupt("a tensor's external weights are unlisted");
                *self.external.get(&external).ok_or_else(missing)?
            }
            None if tensor.number::<u8>(field::tensor::IS_VARIABLE)? != 0 => Storage::State,
            None => Storage::Activation,
        })
    }
}

fn shape_of(tensor: Table) -> Result<Vec<Dim>, Problem> {
    let sizes = tensor.numbers::<i32>(field::tensor::SHAPE)?;
    if sizes.len() > Tensor::HIGHEST_RANK {
        return Err(tensor.corrupt(format!("a tensor has rank {}", sizes.len())));
    }
    let mut declared = tensor.numbers::<i32>(field::tensor::SHAPE_SIGNATURE)?;
    let dims = sizes.map(|size| match (u64::try_from(size), declared.next()) {
        (Ok(size), Some(-1)) => Dim::Resizable(size),
        (Ok(size), _) => Dim::Fixed(size),
        (Err(_), _) => Dim::Symbolic("?".into()),
    });
    Ok(dims.collect())
}

fn quantization_of(parameters: Table) -> Result<Option<Quantization>, Problem> {
    const BLOCKWISE: u8 = 2;
    const MULTI_AXIS: u8 = 3;
    // Per-channel scales can be as large as weights, so they are only counted.
    let scales = parameters.vector::<f32>(field::quantization::SCALES)?;
    let zero_points = parameters.vector::<i64>(field::quantization::ZERO_POINTS)?;
    let details: u8 = parameters.number(field::quantization::DETAILS_TAG)?;
    Ok(match (details, scales.len() / size_of::<f32>()) {
        (0, 0) => None,
        (0, 1) => Some(Quantization::PerTensor {
            scale: scales.number(0)?,
            zero_point: zero_points.number(0).unwrap_or(0),
        }),
        (0, _) => Some(Quantization::PerChannel),
        (MULTI_AXIS, _) if block_size(parameters)? == 0 => Some(Quantization::PerChannel),
        (BLOCKWISE | MULTI_AXIS, _) => Some(Quantization::Blockwise),
        _ => Some(Quantization::Custom),
    })
}

fn block_size(parameters: Table) -> Result<i32, Problem> {
    match parameters.table(field::quantization::DETAILS)? {
        Some(details) => details.number(field::multi_axis::BLOCK_SIZE),
        None => Ok(0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::flat::Source;

    #[test]
    fn several_axes_without_blocks_are_per_channel() {
        for (tag, block_size, expected) in [
            (1, 0, Quantization::Custom),
            (2, 32, Quantization::Blockwise),
            (3, 32, Quantization::Blockwise),
            (3, 0, Quantization::PerChannel),
        ] {
            // Each table follows its layout.
            let parameters = [20, 16 | 12 << 16, 0, 0, 4 | 8 << 16, 16, tag, 16];
            let details = [10 | 8 << 16, 0, 4, 12, block_size];
            let words = parameters.into_iter().chain(details);
            let bytes: Vec<_> = words.flat_map(u32::to_le_bytes).collect();
            let source = Source::new(&bytes, &|| ());
            let found = quantization_of(source.whole().root().unwrap());
            assert_eq!(found.unwrap(), Some(expected));
        }
    }
}
