//! The delegate refuses a node without a live input, and whatever leads to it is then cut off too.

use super::*;
use crate::rewrite::evaluate::evaluate;

pub static RULE: Rule = Rule {
    name: "fold_constants",
    summary: "Computes what depends only on constants and shapes once, and stores the result.",
    ..Rule::new(Action::Node(rewrite))
};

pub fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = node.inputs[0];
    match node.op {
        "DEQUANTIZE" => None,
        // The result can share the old bytes.
        "RESHAPE" | "EXPAND_DIMS" | "SQUEEZE" => graph.is_constant(x).then(|| vec![x]),
        _ => {
            let node = &with_floats(graph, node).unwrap_or_else(|| node.clone());
            let results = evaluate(graph, node)?.into_iter().zip(&node.outputs);
            let store = |(data, id): (_, &Id)| graph.add_with(Like(*id), &graph.shape(*id), data);
            Some(results.map(store).collect())
        }
    }
}

/// A layer or a lookup of constants, with floats in place of its quantised weights.
fn with_floats(graph: &mut EditableGraph, node: &Node) -> Option<Node> {
    let has_weights =
        ops::is_layer(node.op) || matches!(node.op, "BATCH_MATMUL" | "EMBEDDING_LOOKUP" | "GATHER");
    require(has_weights && graph.data_type(node.output()) == FLOAT32)?;
    let is_packed =
        |graph: &EditableGraph, id: Id| graph.is_packed(id) || graph.packed_source(id).is_some();
    require(
        node.inputs
            .iter()
            .all(|id| graph.is_constant(*id) || is_packed(graph, *id)),
    )?;
    let mut node = node.clone();
    if rounds_its_input(graph, &node) {
        node.inputs[0] = in_8_bits(graph, &node)?;
    }
    for input in &mut node.inputs {
        if is_packed(graph, *input) {
            *input = graph.float_constant(*input)?;
        }
    }
    Some(node)
}

/// On the CPU, XNNPACK's kernel for int8 weights rounds its float input to 8 bits too.
fn rounds_its_input(graph: &EditableGraph, node: &Node) -> bool {
    let is_product = matches!(node.op, "FULLY_CONNECTED" | "BATCH_MATMUL" | "CONV_2D");
    is_product && !graph.is_packed(node.inputs[0]) && graph.is_quantized(node.inputs[1])
}

/// The node's input as that kernel sees it, so that folding changes no result on the CPU. It spreads 256
/// steps over a range that includes zero: that of each row, or of each picture if a convolution is more
/// than a matrix product.
fn in_8_bits(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let shape = graph.shape(node.inputs[0]);
    let weights = graph.shape(node.inputs[1]);
    let keeps_size = graph.shape(node.output()).get(..3) == shape.get(..3);
    let is_pointwise = keeps_size && weights.get(1..) == Some(&[1, 1, *shape.last()?]);
    let group = match node.op {
        "CONV_2D" if !is_pointwise => shape[1..].iter().product(),
        "FULLY_CONNECTED" => *weights.last()?,
        _ => *shape.last()?,
    };
    let mut values = Vec::from_iter(graph.values(node.inputs[0])?.iter());
    for values in values.chunks_mut(group.max(1)) {
        let lowest = values.iter().copied().fold(0.0, f64::min);
        let highest = values.iter().copied().fold(0.0, f64::max);
        let step = (highest - lowest) / 255.0;
        if step > 0.0 {
            let steps_below_zero = (lowest / step).round();
            for value in values {
                let steps = (*value / step).round_ties_even();
                *value = steps.clamp(steps_below_zero, steps_below_zero + 255.0) * step;
            }
        }
    }
    graph.constant(FLOAT32, &shape, values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::graph::FLOAT16;
    use crate::rewrite::work_limit::WorkLimit;

    #[test]
    fn a_chain_from_a_shape_becomes_one_constant() {
        let (mut graph, x) = with_input(INT32, &[3, 2]);
        let shape = graph.emit("SHAPE", &[x], &[], Plain(INT32)).unwrap();
        let doubled = graph.apply_number("MUL", shape, 2.0).unwrap();
        let y = graph.op("ADD", &[x, doubled], &[]);
        let new = graph.rewritten(&RULE, y);
        assert_eq!(new.ops(), ["ADD"]);
        assert_eq!(new.list(&new.nodes[0], 1).unwrap(), [6, 4]);
    }

    #[test]
    fn a_dry_run_skips_large_floats_and_notices_if_they_are_read() {
        for (op, is_read) in [("TANH", false), ("ARG_MAX", true)] {
            let (mut graph, x) = with_input(FLOAT32, &[1]);
            graph.work_limit = WorkLimit::for_dry_run().into();
            let weights = graph.weights(FLOAT32, &[5000]);
            let large = graph.op("NEG", &[weights], &[]);
            let result = if is_read {
                graph.apply_list(op, large, &[0])
            } else {
                graph.apply(op, &[large])
            };
            let y = graph.op("ADD", &[x, result.unwrap()], &[]);
            assert_eq!(graph.after(&RULE, y).unwrap().ops(), ["ADD"]);
            assert_eq!(graph.work_limit.needs_full_run.get(), is_read);
        }
    }

    #[test]
    fn a_tiny_remainder_is_kept() {
        let mut graph = graph();
        let x = graph.constant(FLOAT32, &[3], [1e-20, -1.0, 7.0]).unwrap();
        let y = graph.apply_number("FLOOR_MOD", x, 3.0).unwrap();
        assert_eq!(graph.run(y), [f64::from(1e-20_f32), 2.0, 1.0]);
    }

    #[test]
    fn packed_weights_stay_packed() {
        let (mut graph, x) = with_input(FLOAT32, &[1, 4]);
        let packed = graph.weights(FLOAT16, &[1, 4]);
        let weights = graph.emit("DEQUANTIZE", &[packed], &[], Plain(FLOAT32));
        let y = graph.op("MUL", &[x, weights.unwrap()], &[]);
        assert!(graph.after(&RULE, y).is_none());
    }

    #[test]
    fn what_the_runtime_would_reject_or_wrap_is_left_to_it() {
        for (op, a, b) in [("DIV", 1, 0), ("MUL", i32::MAX, 2), ("GATHER", 1, 1)] {
            let (mut graph, x) = with_input(INT32, &[1]);
            let a = graph.numbers(&[1], &[a]);
            let b = graph.numbers(&[1], &[b]);
            let result = graph.op(op, &[a, b], &[]);
            let y = graph.op("ADD", &[x, result], &[]);
            assert!(graph.after(&RULE, y).is_none(), "{op}");
        }
    }
}
