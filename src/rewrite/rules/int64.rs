//! The GPU has no 64-bit integers. A port keeps its type, so one `CAST` stays beside it.
//!
//! A node is proved if its values fit in 32 bits, or if only their low 32 bits are ever used.

use super::*;
use crate::model::tflite::code_of_type;
use crate::rewrite::ranges::{is_index, wraps_harmlessly};
use crate::rewrite::values::encode;

pub static RULE: Rule = Rule {
    name: "int64",
    summary: "Computes with INT32 in place of INT64 inside the model.",
    holds: Holds::ForSomeValues("This is right only while every value fits in 32 bits."),
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let is_wide = |id| graph.data_type(id) == INT64;
    // A quantised INT64 tensor is a bias.
    let is_bias = |id| is_wide(id) && graph.is_quantized(id);
    require(node.tensors().any(is_wide) && !node.tensors().any(is_bias))?;
    let x = node.inputs[0];
    let data_type = graph.data_type(node.output());
    // These are the casts that this rule itself leaves beside the ports.
    let is_widening = graph.data_type(x) == INT32;
    let is_narrowing = data_type == INT32 && widened(graph, x).is_none();
    require(node.op != "CAST" || !(is_widening || is_narrowing))?;
    if node.op == "CAST"
        && data_type == FLOAT32
        && let Some(result) = in_floats(graph, x)
    {
        return Some(vec![result]);
    }
    graph.assume_unless(is_proved(graph, node));
    let results = if slices::is_slicing(node.op) {
        let (x, slices) = slices::of(graph, node)?;
        let x = narrow(graph, x)?;
        let results = slices.iter().map(|slice| graph.slice(x, &slice.cuts));
        results.collect::<Option<_>>()?
    } else {
        vec![in_32_bits(graph, node)?]
    };
    let widen = |(result, output): (Id, &Id)| {
        let result = graph.reshape(result, &graph.shape(*output))?;
        graph.cast(result, data_type)
    };
    results.into_iter().zip(&node.outputs).map(widen).collect()
}

fn is_proved(graph: &EditableGraph, node: &Node) -> bool {
    let is_read_in_32_bits = |id: &Id| graph.read_in_32_bits.contains(id);
    if wraps_harmlessly(node) && node.outputs.iter().all(is_read_in_32_bits) {
        return true;
    }
    let fits = |range: Range| range.is_within(Range::of_type(INT32));
    let input_fits = |(at, id): (usize, &Id)| {
        graph.data_type(*id) != INT64 || is_index(node, at) || fits(graph.range(*id))
    };
    let result_fits = graph.data_type(node.output()) != INT64 || fits(graph.range_of_results(node));
    result_fits && node.inputs.iter().enumerate().all(input_fits)
}

/// `x` as a float, if it is at most one op away from floats that were cut to integers. Each operand
/// is then exact as a float, and both ways round the exact result once.
fn in_floats(graph: &mut EditableGraph, x: Id) -> Option<Id> {
    let node = graph.producer(x)?.clone();
    if !matches!(node.op, "ADD" | "SUB" | "MUL") {
        return exact_float(graph, x);
    }
    let operands = [
        exact_float(graph, node.inputs[0])?,
        exact_float(graph, node.inputs[1])?,
    ];
    graph.apply_with(node.op, &operands, &[node.option(0)])
}

fn exact_float(graph: &mut EditableGraph, x: Id) -> Option<Id> {
    if let Some(values) = graph.values(x) {
        require(graph.range(x).is_within(Range::WHOLE_IN_FP16))?;
        let values = Vec::from_iter(values.iter());
        return graph.constant(FLOAT32, &graph.shape(x), values);
    }
    let float = graph.input_of("CAST", x)?;
    require(graph.data_type(float) == FLOAT32)?;
    let above = graph.apply_number("MAXIMUM", float, 0.0)?;
    let above = graph.apply("FLOOR", &[above])?;
    let below = graph.apply_number("MINIMUM", float, 0.0)?;
    let below = graph.apply("CEIL", &[below])?;
    graph.apply("ADD", &[above, below])
}

/// The same op, with INT32 in place of each INT64 tensor.
fn in_32_bits(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let inputs = node.inputs.iter().map(|id| narrow(graph, *id));
    let inputs: Vec<_> = inputs.collect::<Option<_>>()?;
    let (data_type, of_type) = match graph.data_type(node.output()) {
        INT64 => (INT32, Plain(INT32)),
        other => (other, Like(node.output())),
    };
    match node.op {
        "RESHAPE" | "EXPAND_DIMS" | "SQUEEZE" => Some(inputs[0]),
        "CAST" => graph.cast(inputs[0], data_type),
        "ARG_MAX" | "ARG_MIN" | "SHAPE" => {
            graph.emit(node.op, &inputs, &[code_of_type(INT32).into()], of_type)
        }
        _ => {
            let result = graph.emit(node.op, &inputs, &node.options, of_type)?;
            graph.nodes.last_mut()?.version = node.version.min(graph.op_versions.newest(node.op));
            Some(result)
        }
    }
}

/// The INT32 tensor that `x` was cast from.
fn widened(graph: &EditableGraph, x: Id) -> Option<Id> {
    let from = graph.input_of("CAST", x)?;
    (graph.data_type(from) == INT32).then_some(from)
}

fn narrow(graph: &mut EditableGraph, x: Id) -> Option<Id> {
    if graph.data_type(x) != INT64 {
        return Some(x);
    }
    if let Some(values) = graph.values(x) {
        graph.work_limit.afford(&graph.shape(x))?;
        let data = Data::made(encode(INT32, values.iter())?);
        return Some(graph.add_with(Plain(INT32), &graph.shape(x), data));
    }
    widened(graph, x).or_else(|| graph.cast(x, INT32))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wide_nodes(graph: &EditableGraph) -> usize {
        let is_wide = |node: &&Node| node.tensors().any(|id| graph.data_type(id) == INT64);
        graph.nodes.iter().filter(is_wide).count()
    }

    #[test]
    fn floats_that_are_cut_to_integers_need_no_proof() {
        let (mut graph, x) = with_input(FLOAT32, &[2, 3]);
        let wide = graph.cast(x, INT64).unwrap();
        let sum = graph.apply_number("ADD", wide, 7.0).unwrap();
        let y = graph.cast(sum, FLOAT32).unwrap();
        let new = graph.proved(&RULE, y);
        assert_eq!((wide_nodes(&new), new.run(y)), (0, graph.run(y)));
    }

    #[test]
    fn a_hash_stays_wide_unless_its_input_is_small() {
        for (data_type, expected) in [(BOOL, 0), (INT32, 4)] {
            let (mut graph, x) = with_input(data_type, &[1, 8]);
            let wide = graph.cast(x, INT64).unwrap();
            let mixed = graph.apply_number("MUL", wide, 1_000_003.0).unwrap();
            let bucket = graph.apply_number("FLOOR_MOD", mixed, 1009.0).unwrap();
            let y = graph.cast(bucket, INT32).unwrap();
            assert_eq!(wide_nodes(&graph.proved(&RULE, y)), expected);
        }
    }

    #[test]
    fn sums_that_end_as_indices_may_wrap_around() {
        let (mut graph, x) = with_input(INT32, &[8]);
        let wide = graph.cast(x, INT64).unwrap();
        let shifted = graph.apply_number("ADD", wide, 2.0).unwrap();
        let table = graph.weights(FLOAT32, &[5, 4]);
        let y = graph.op("GATHER", &[table, shifted], &[0]);
        assert_eq!(wide_nodes(&graph.proved(&RULE, y)), 0);
        let z = graph.cast(shifted, FLOAT32).unwrap();
        assert!(wide_nodes(&graph.proved(&RULE, z)) > 0);
    }

    #[test]
    fn ports_keep_their_type_and_a_second_pass_finds_nothing() {
        let (mut graph, x) = with_input(INT64, &[2, 3]);
        let sum = graph.apply_number("ADD", x, 7.0).unwrap();
        let y = graph.apply_number("MUL", sum, 3.0).unwrap();
        let new = graph.rewritten(&RULE, y);
        assert_eq!(new.ops(), ["CAST", "ADD", "MUL", "CAST"]);
        assert_eq!((new.data_type(y), wide_nodes(&new)), (INT64, 2));
    }

    #[test]
    fn a_constant_that_does_not_fit_keeps_its_node_wide() {
        let (mut graph, x) = with_input(INT64, &[2]);
        let y = graph.apply_number("ADD", x, 2_f64.powi(40)).unwrap();
        assert!(graph.after(&RULE, y).is_none());
    }
}
