//! The GPU has no 64-bit integers. A port keeps its type, so one `CAST` stays beside it.

use super::{Action, Rule};
use crate::model::tflite::code_of_type;
use crate::rewrite::emit::Kind;
use crate::rewrite::graph::{Graph, INT32, INT64, Id, Node, tensors_of};
use crate::rewrite::values::encode;
use crate::rewrite::{ops, slices};

pub static RULE: Rule = Rule {
    caveat: Some("This is right only while every value fits in 32 bits."),
    ..Rule::new(
        "int64",
        "Computes with INT32 in place of INT64 between the ports.",
        Action::Node(rewrite),
    )
};

fn rewrite(graph: &mut Graph, node: &Node) -> Option<Vec<Id>> {
    let is_wide = |id| graph.data_type(id) == INT64;
    // A quantised INT64 tensor is a bias.
    let is_bias = |id| is_wide(id) && graph.is_quantized(id);
    if !tensors_of(node).any(is_wide) || tensors_of(node).any(is_bias) {
        return None;
    }
    let is_narrowest = match node.op {
        "CAST" if is_wide(node.output()) => graph.data_type(node.inputs[0]) == INT32,
        "CAST" => {
            graph.data_type(node.output()) == INT32 && widened(graph, node.inputs[0]).is_none()
        }
        _ => false,
    };
    if is_narrowest {
        return None;
    }
    let data_type = graph.data_type(node.output());
    let kind = if data_type == INT64 {
        Kind::Plain(INT32)
    } else {
        Kind::Like(node.output())
    };
    let results = if slices::is_slicing(node.op) {
        let (x, slices) = slices::of(graph, node)?;
        let x = narrow(graph, x)?;
        slices
            .iter()
            .map(|slice| graph.slice(x, &slice.spans))
            .collect::<Option<_>>()?
    } else {
        let inputs = node.inputs.iter().map(|id| narrow(graph, *id));
        let inputs: Vec<_> = inputs.collect::<Option<_>>()?;
        vec![match node.op {
            "RESHAPE" | "EXPAND_DIMS" | "SQUEEZE" => inputs[0],
            "CAST" => graph.cast(
                inputs[0],
                if data_type == INT64 { INT32 } else { data_type },
            )?,
            "ARG_MAX" | "ARG_MIN" | "SHAPE" => {
                graph.emit(node.op, &inputs, &[code_of_type(INT32).into()], kind)?
            }
            _ => {
                let result = graph.emit(node.op, &inputs, &node.options, kind)?;
                graph.nodes.last_mut()?.version = node.version.min(ops::newest_on_gpu(node.op));
                result
            }
        }]
    };
    let widen = |(result, output): (Id, &Id)| {
        let result = graph.reshape(result, &graph.shape(*output))?;
        graph.cast(result, data_type)
    };
    results.into_iter().zip(&node.outputs).map(widen).collect()
}

/// The INT32 tensor that `x` was cast from.
fn widened(graph: &Graph, x: Id) -> Option<Id> {
    graph
        .input_of("CAST", x)
        .filter(|from| graph.data_type(*from) == INT32)
}

fn narrow(graph: &mut Graph, x: Id) -> Option<Id> {
    if graph.data_type(x) != INT64 {
        return Some(x);
    }
    if let Some(values) = graph.values(x) {
        graph.afford(&graph.shape(x))?;
        let bytes = encode(INT32, values.iter())?;
        return Some(graph.constant_from(Kind::Plain(INT32), &graph.shape(x), bytes));
    }
    widened(graph, x).or_else(|| graph.cast(x, INT32))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::testing::*;

    fn wide_nodes(graph: &Graph) -> usize {
        let is_wide = |node: &&Node| tensors_of(node).any(|id| graph.data_type(id) == INT64);
        graph.nodes.iter().filter(is_wide).count()
    }

    #[test]
    fn nothing_is_left_between_float_ports() {
        let mut graph = graph();
        let x = graph.input(FLOAT32, &[2, 3]);
        let wide = graph.cast(x, INT64).unwrap();
        let sum = graph.apply_number("ADD", wide, 7.0).unwrap();
        let y = graph.cast(sum, FLOAT32).unwrap();
        let new = graph.rewritten(&RULE, y);
        assert_eq!(
            (new.ops(), wide_nodes(&new)),
            (vec!["CAST", "ADD", "CAST"], 0)
        );
    }

    #[test]
    fn ports_keep_their_type_and_a_second_pass_finds_nothing() {
        let mut graph = graph();
        let x = graph.input(INT64, &[2, 3]);
        let sum = graph.apply_number("ADD", x, 7.0).unwrap();
        let y = graph.apply_number("MUL", sum, 3.0).unwrap();
        let new = graph.rewritten(&RULE, y);
        assert_eq!(new.ops(), ["CAST", "ADD", "MUL", "CAST"]);
        assert_eq!((new.data_type(y), wide_nodes(&new)), (INT64, 2));
        assert!(new.after(&RULE, y).is_none());
    }

    #[test]
    fn a_constant_that_does_not_fit_keeps_its_node_wide() {
        let mut graph = graph();
        let x = graph.input(INT64, &[2]);
        let y = graph.apply_number("ADD", x, 2_f64.powi(40)).unwrap();
        assert!(graph.after(&RULE, y).is_none());
    }
}
