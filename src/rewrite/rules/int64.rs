//! The GPU has no 64-bit integers. A port keeps its type, so one `CAST` stays beside it.

use super::*;
use crate::model::tflite::code_of_type;
use crate::rewrite::values::encode;

pub static RULE: Rule = Rule {
    name: "int64",
    summary: "Computes with INT32 in place of INT64 inside the model.",
    caveat: Some("This is right only while every value fits in 32 bits."),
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
    fn nothing_is_left_between_float_ports() {
        let (mut graph, x) = with_input(FLOAT32, &[2, 3]);
        let wide = graph.cast(x, INT64).unwrap();
        let sum = graph.apply_number("ADD", wide, 7.0).unwrap();
        let y = graph.cast(sum, FLOAT32).unwrap();
        let new = graph.rewritten(&RULE, y);
        assert_eq!(new.ops(), ["CAST", "ADD", "CAST"]);
        assert_eq!(wide_nodes(&new), 0);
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
