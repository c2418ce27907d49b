//! The delegate's `FULLY_CONNECTED` has a kernel for each way of storing weights, and each kernel
//! lacks something.

use super::*;

pub static RULE: Rule = Rule {
    name: "fully_connected",
    summary: "Gives a FULLY_CONNECTED the rows, the bias and the kind of weights that its GPU kernel handles.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "FULLY_CONNECTED" && graph.is_live(node.inputs[0]))?;
    let result = with_row_scales(graph, node)
        .or_else(|| with_rows(graph, node))
        .or_else(|| with_separate_bias(graph, node))?;
    Some(vec![result])
}

/// The kernel for blockwise weights crashes, unless LiteRT-LM hands it the weights.
fn with_row_scales(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    require(!graph.shares_weights && graph.data_type(node.inputs[0]) == FLOAT32)?;
    let mut inputs = node.inputs.clone();
    let blocks = graph.blocks_as_rows(inputs[1])?;
    let weights = graph.emit("DEQUANTIZE", &[blocks], &[], Plain(FLOAT32))?;
    inputs[1] = graph.reshape(weights, &graph.shape(inputs[1]))?;
    graph.emit(node.op, &inputs, &node.options, Plain(FLOAT32))
}

/// The kernels for quantised weights keep the input's shape, even if the op flattens it to rows.
/// No kernel finds rows that span several axes.
fn with_rows(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let mut inputs = node.inputs.clone();
    let from = graph.shape(inputs[0]);
    let depth = graph.shape(inputs[1])[1];
    let rows = [graph.elements(inputs[0]) / depth, depth];
    let is_flattened = node.option(2) == 0 && from.len() != 2;
    let is_quantized = graph.is_quantized(inputs[1]) && !graph.shares_weights;
    let spans_axes = from.last() != Some(&depth);
    require(spans_axes || (is_flattened && is_quantized && from[0] != rows[0]))?;
    inputs[0] = graph.reshape(inputs[0], &rows)?;
    graph.repeat(node, &inputs)
}

/// The kernel for computed weights ignores the bias.
fn with_separate_bias(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let [x, weights, bias] = node.inputs[..].try_into().ok()?;
    require(graph.is_live(weights) && bias != graph.omitted && graph.data_type(x) == FLOAT32)?;
    let options = [&[0], node.options.get(1..).unwrap_or_default()].concat();
    let products = graph.repeat_with(node, &[x, weights, graph.omitted], &options)?;
    graph.apply_with("ADD", &[products, bias], &[node.option(0)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn computed_weights_get_their_bias_and_activation_afterwards() {
        let (mut graph, x) = with_input(FLOAT32, &[1, 3, 8]);
        let weights = graph.input(FLOAT32, &[4, 8]);
        let bias = graph.weights(FLOAT32, &[4]);
        let y = graph.op("FULLY_CONNECTED", &[x, weights, bias], &[1, 0, 1]);
        assert_eq!(graph.rewritten(&RULE, y).ops(), ["FULLY_CONNECTED", "ADD"]);
    }
}
