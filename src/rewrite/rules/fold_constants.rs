//! The delegate refuses a node without a live input, and whatever leads to it is then cut off too.

use super::{Action, Rule};
use crate::rewrite::emit::Kind;
use crate::rewrite::evaluate::evaluate;
use crate::rewrite::graph::{Graph, Id, Node};

pub static RULE: Rule = Rule::new(
    "fold_constants",
    "Computes what depends only on constants and shapes once, and stores the result.",
    Action::Node(rewrite),
);

fn rewrite(graph: &mut Graph, node: &Node) -> Option<Vec<Id>> {
    match node.op {
        "DEQUANTIZE" => None,
        // The result can share the old bytes.
        "RESHAPE" | "EXPAND_DIMS" | "SQUEEZE" => graph
            .is_constant(node.inputs[0])
            .then(|| vec![node.inputs[0]]),
        _ => {
            let results = evaluate(graph, node)?.into_iter().zip(&node.outputs);
            let store = |(bytes, id): (_, &Id)| {
                graph.constant_from(Kind::Like(*id), &graph.shape(*id), bytes)
            };
            Some(results.map(store).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::graph::FLOAT16;
    use crate::rewrite::testing::*;

    #[test]
    fn a_chain_from_a_shape_becomes_one_constant() {
        let mut graph = graph();
        let x = graph.input(INT32, &[3, 2]);
        let shape = graph.emit("SHAPE", &[x], &[], Kind::Plain(INT32)).unwrap();
        let doubled = graph.apply_number("MUL", shape, 2.0).unwrap();
        let y = graph.op("ADD", &[x, doubled], &[]);
        let new = graph.rewritten(&RULE, y);
        assert_eq!(new.ops(), ["ADD"]);
        assert_eq!(new.list(&new.nodes[0], 1).unwrap(), [6, 4]);
    }

    #[test]
    fn packed_weights_stay_packed() {
        let mut graph = graph();
        let (x, packed) = (
            graph.input(FLOAT32, &[1, 4]),
            graph.weights(FLOAT16, &[1, 4]),
        );
        let weights = graph.emit("DEQUANTIZE", &[packed], &[], Kind::Plain(FLOAT32));
        let y = graph.op("MUL", &[x, weights.unwrap()], &[]);
        assert!(graph.after(&RULE, y).is_none());
    }

    #[test]
    fn what_the_runtime_would_reject_or_wrap_is_left_to_it() {
        for (op, a, b) in [("DIV", 1, 0), ("MUL", i32::MAX, 2), ("GATHER", 1, 1)] {
            let mut graph = graph();
            let (x, a, b) = (
                graph.input(INT32, &[1]),
                graph.numbers(&[1], &[a]),
                graph.numbers(&[1], &[b]),
            );
            let result = graph.op(op, &[a, b], &[]);
            let y = graph.op("ADD", &[x, result], &[]);
            assert!(graph.after(&RULE, y).is_none(), "{op}");
        }
    }
}
