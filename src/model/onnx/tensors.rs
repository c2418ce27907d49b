//! Stored tensors, and the declared types of the others.

use super::external::ExternalFiles;
use super::field;
use super::proto::Message;
use crate::model::{DataType, Dim, Problem, Quantization, Storage, Tensor};

/// By ONNX's number for the type.
const DATA_TYPES: [DataType; 27] = [
    DataType::UNKNOWN,
    DataType::Float(32),
    DataType::UInt(8),
    DataType::Int(8),
    DataType::UInt(16),
    DataType::Int(16),
    DataType::Int(32),
    DataType::Int(64),
    DataType::STRING,
    DataType::Bool,
    DataType::Float(16),
    DataType::Float(64),
    DataType::UInt(32),
    DataType::UInt(64),
    DataType::COMPLEX64,
    DataType::COMPLEX128,
    DataType::BFLOAT16,
    DataType::FLOAT8_E4M3FN,
    DataType::Other("FLOAT8_E4M3FNUZ", Some(8)),
    DataType::FLOAT8_E5M2,
    DataType::Other("FLOAT8_E5M2FNUZ", Some(8)),
    DataType::UInt(4),
    DataType::Int(4),
    DataType::Other("FLOAT4_E2M1", Some(4)),
    DataType::Other("FLOAT8_E8M0", Some(8)),
    DataType::UInt(2),
    DataType::Int(2),
];
/// The value of `data_location` for a tensor that lies in another file.
const EXTERNAL: i64 = 1;

/// A tensor of which the file gives only the name.
pub fn undeclared(name: String) -> Tensor {
    Tensor::new(name, DataType::UNKNOWN, Dim::unranked())
}

/// A graph's input or output, or a value whose type the exporter has noted.
pub fn declared(info: Message) -> Result<Tensor, Problem> {
    let mut tensor = undeclared(info.text(field::value_info::NAME)?);
    let Some(value_type) = info.message(field::value_info::TYPE)? else {
        return Ok(tensor);
    };
    value_type.each(|kind| {
        tensor.data_type = match kind.number {
            field::value_type::TENSOR => {
                let tensor_type = kind.message()?;
                if let Some(shape) = tensor_type.message(field::tensor_type::SHAPE)? {
                    tensor.shape = declared_shape(shape)?;
                }
                data_type(tensor_type.integer(field::tensor_type::ELEMENT)?)
            }
            field::value_type::SEQUENCE => DataType::Other("SEQUENCE", None),
            field::value_type::MAP => DataType::Other("MAP", None),
            field::value_type::OPTIONAL => DataType::Other("OPTIONAL", None),
            _ => tensor.data_type,
        };
        Ok(())
    })?;
    Ok(tensor)
}

fn declared_shape(shape: Message) -> Result<Vec<Dim>, Problem> {
    let mut dims = Vec::new();
    shape.each(|dim| {
        let dim = dim.message()?;
        let symbol = dim.text(field::dimension::SYMBOL)?;
        // Some exporters write -1 for an open dimension.
        dims.push(match dim.integer(field::dimension::SIZE)? {
            Some(size @ 0..) => Dim::Fixed(size as u64),
            _ if symbol.is_empty() => Dim::Symbolic("?".into()),
            _ => Dim::Symbolic(symbol.into()),
        });
        check_rank(dims.len(), shape)
    })?;
    Ok(dims)
}

/// A constant. Its values are not touched.
pub fn stored(message: Message, files: &mut ExternalFiles) -> Result<Tensor, Problem> {
    let data_type = data_type(message.integer(field::tensor::DATA_TYPE)?);
    let shape = stored_shape(message, field::tensor::DIMS)?;
    let mut tensor = Tensor::new(message.text(field::tensor::NAME)?, data_type, shape);
    let bytes = tensor.bytes();
    let (place, length) = if message.integer(field::tensor::DATA_LOCATION)? == Some(EXTERNAL) {
        files.add(message, bytes)?
    } else {
        match message.message(field::tensor::RAW_DATA)? {
            Some(raw) => ((0, raw.span.start as u64), Some(raw.span.len() as u64)),
            // Its values are encoded one by one, so no bytes of the file can be read as they are.
            None => ((u64::MAX, message.span.start as u64), None),
        }
    };
    if let (Some(needed), Some(length)) = (bytes, length)
        && needed != length
    {
        let name = &tensor.name;
        let what =
            format!("the tensor {name:?} holds {length} bytes, but its shape takes {needed}");
        return Err(message.span.corrupt(what));
    }
    tensor.storage = Storage::constant(place, bytes);
    Ok(tensor)
}

/// A constant that stores only its nonzero values.
pub fn sparse(message: Message, files: &mut ExternalFiles) -> Result<Tensor, Problem> {
    if let Some(indices) = message.message(field::sparse_tensor::INDICES)? {
        stored(indices, files)?;
    }
    let values = message.message(field::sparse_tensor::VALUES)?;
    let values = values.ok_or_else(|| message.span.corrupt("a tensor has no values"))?;
    Ok(Tensor {
        shape: stored_shape(message, field::sparse_tensor::DIMS)?,
        quantization: Some(Quantization::Sparse),
        ..stored(values, files)?
    })
}

fn stored_shape(message: Message, number: u64) -> Result<Vec<Dim>, Problem> {
    let mut sizes = Vec::new();
    let most = Tensor::HIGHEST_RANK;
    message.repeated(number, |field| field.add_integers(&mut sizes, most))?;
    check_rank(sizes.len(), message)?;
    let negative = |_| message.span.corrupt("a tensor has a negative size");
    let dim = |size: i64| size.try_into().map(Dim::Fixed).map_err(negative);
    sizes.into_iter().map(dim).collect()
}

fn check_rank(rank: usize, message: Message) -> Result<(), Problem> {
    if rank > Tensor::HIGHEST_RANK {
        return Err(message.span.corrupt("a tensor has too many dimensions"));
    }
    Ok(())
}

fn data_type(number: Option<i64>) -> DataType {
    let known = number.and_then(|number| DATA_TYPES.get(usize::try_from(number).ok()?));
    known.copied().unwrap_or(DataType::UNKNOWN)
}
