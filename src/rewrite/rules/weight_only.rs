//! Weight-only quantisation puts a `DEQUANTIZE` in front of each layer. Below rank 4 the delegate
//! lays out its result in one way and expects it in another, and the model does not compile.
//!
//! The weights stay quantised, and share their bytes with the original's.

use super::*;

pub static RULE: Rule = Rule {
    name: "weight_only",
    summary: "Dequantises weights at rank 4, and applies those of a FULLY_CONNECTED as a 1×1 CONV_2D.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = node.inputs[0];
    let result = match node.op {
        "DEQUANTIZE" if graph.is_packed(x) => {
            let shape = graph.shape(x);
            require(shape.len() < 2 || (shape.len() < GPU_RANK && shape[0] != 1))?;
            let packed = graph.reshape(x, &padded(&shape, GPU_RANK))?;
            graph.repeat(node, &[packed])?
        }
        "FULLY_CONNECTED" if graph.data_type(x) == FLOAT32 && graph.is_live(x) => {
            as_convolution(graph, node)?
        }
        _ => return None,
    };
    Some(vec![result])
}

/// This spares the GPU a reshape of the weights in every run.
fn as_convolution(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    const VALID_PADDING: i32 = 1;
    let [units, depth] = graph.shape(node.inputs[1]).try_into().ok()?;
    let packed = graph.packed_source(node.inputs[1])?;
    let unpack = graph.producer(graph.skip_reshape(node.inputs[1]))?.clone();
    let packed = graph.reshape(packed, &[units, 1, 1, depth])?;
    let weights = graph.repeat(&unpack, &[packed])?;
    let mut rows = graph.shape(node.output());
    *rows.last_mut()? = depth;
    let view = View::keeping(&rows, &[rows.len() - 1])?;
    let x = graph.reshape(node.inputs[0], &view.of(&rows))?;
    let bias = graph.bias_of(node)?;
    let options = [VALID_PADDING, 1, 1, node.option(0), 1, 1];
    graph.apply_with("CONV_2D", &[x, weights, bias], &options)
}
