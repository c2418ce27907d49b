//! Quantised weights in a float model. The NPU takes only those of a `FULLY_CONNECTED`, in 8 bits
//! with a scale for each row. Other layers stay on the CPU, and a `DEQUANTIZE` with several scales or
//! one blockwise tensor fails the whole compile.

use super::*;
use crate::rewrite::graph::{Scales, Tensor};
use crate::rewrite::values::{Values, encode};

const INT8: DataType = DataType::Int(8);

pub static RULE: Rule = Rule {
    name: "npu_weights",
    summary: "Stores quantised weights as the NPU takes them: in 8 bits for FULLY_CONNECTED and embeddings, and otherwise as floats.",
    caveat: Some("The file grows, since some quantised weights are stored in more bits."),
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(graph.data_type(node.output()) == FLOAT32)?;
    let mut inputs = node.inputs.clone();
    let position = inputs.iter().position(|id| graph.is_packed(*id))?;
    let packed = inputs[position];
    inputs[position] = match node.op {
        "DEQUANTIZE" => {
            require(graph.tensors[packed].has_several_scales())?;
            return Some(vec![graph.float_constant(packed)?]);
        }
        "EMBEDDING_LOOKUP" => match row_scales(graph, packed) {
            Some(scales) => return Some(vec![look_up(graph, inputs[0], packed, &scales)?]),
            None => graph.float_constant(packed)?,
        },
        "FULLY_CONNECTED" => match row_scales(graph, packed) {
            Some(scales) => {
                let tensor = &graph.tensors[packed];
                require(tensor.data_type != INT8 || tensor.has_one_scale())?;
                require(scales.len() > 1)?;
                in_8_bits(graph, packed, Quantization::PerChannel, &scales)?
            }
            None => graph.float_constant(packed)?,
        },
        op if ops::is_layer(op) || op == "BATCH_MATMUL" => graph.float_constant(packed)?,
        _ => return None,
    };
    Some(graph.redirect(node, &inputs))
}

/// The scale of each row of a signed matrix that has no zero points.
fn row_scales(graph: &EditableGraph, packed: Id) -> Option<Vec<f32>> {
    let [rows, _] = graph.shape(packed).try_into().ok()?;
    require(matches!(graph.data_type(packed), DataType::Int(4 | 8)))?;
    let channels = graph.channel_scales(packed)?;
    require(channels.axis == 0 && channels.zero_points.iter().all(|zero| *zero == 0))?;
    Some(channels.scales.into_iter().cycle().take(rows).collect())
}

/// The same integers with other scales. Weights that have 8 bits already keep their bytes.
fn in_8_bits(
    graph: &mut EditableGraph,
    packed: Id,
    quantization: Quantization,
    scales: &[f32],
) -> Option<Id> {
    let old = graph.tensors[packed].clone();
    let mut data = old.data;
    if old.data_type != INT8 {
        graph.work_limit.afford(&old.shape)?;
        let count = graph.elements(packed);
        let values = Values::new(old.data_type, graph.stored_bytes(packed)?)?;
        require(values.len() >= count)?;
        data = Data::made(encode(INT8, values.iter().take(count))?);
    }
    Some(graph.add(Tensor {
        quantization: Some(quantization),
        scales: Scales::Made {
            scales: scales.into(),
            axis: 0,
        },
        data,
        ..Tensor::new(INT8, &old.shape)
    }))
}

/// The NPU gathers only from a table with one scale, so each row's own is applied afterwards.
fn look_up(graph: &mut EditableGraph, ids: Id, packed: Id, scales: &[f32]) -> Option<Id> {
    // Dividing by a power of two is exact, and keeps the factors clear of fp16's smallest numbers.
    let largest = scales
        .iter()
        .fold(0.0, |largest, scale| scale.abs().max(largest));
    let scale = largest.log2().ceil().exp2();
    require(scale.is_normal())?;
    let one_scale = Quantization::PerTensor {
        scale,
        zero_point: 0,
    };
    let table = in_8_bits(graph, packed, one_scale, &[scale])?;
    let rows = graph.apply_with("GATHER", &[table, ids], &[0])?;
    let rows = graph.dequantize(rows)?;
    let factors = scales.iter().map(|own| f64::from(own / scale));
    let factors = graph.constant(FLOAT32, &[scales.len(), 1], factors)?;
    let factors = graph.apply_with("GATHER", &[factors, ids], &[0])?;
    graph.apply("MUL", &[rows, factors])
}
