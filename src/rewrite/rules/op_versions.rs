//! A converter gives all nodes of an op the version that the most demanding one needs. One `SUB` of
//! rank 5 or of INT64 thus makes the delegate refuse every `SUB` in the model.

use super::{Action, Rule};
use crate::model::DataType;
use crate::rewrite::axes::GPU_RANK;
use crate::rewrite::graph::{BOOL, FLOAT32, Graph, INT32, Id, Node, tensors_of};
use crate::rewrite::ops;

pub static RULE: Rule = Rule::new(
    "op_versions",
    "Lowers a node's version to one that the GPU accepts, if the node needs nothing newer.",
    Action::Node(rewrite),
);

fn rewrite(graph: &mut Graph, node: &Node) -> Option<Vec<Id>> {
    let is_ordinary = |id| {
        graph.rank(id) <= GPU_RANK
            && matches!(
                graph.data_type(id),
                FLOAT32 | INT32 | BOOL | DataType::Int(8)
            )
    };
    if node.version <= ops::newest_on_gpu(node.op) || !tensors_of(node).all(is_ordinary) {
        return None;
    }
    Some(vec![graph.repeat(node, &node.inputs)?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::testing::*;

    #[test]
    fn only_a_node_that_needs_nothing_newer_is_lowered() {
        for (data_type, expected) in [(FLOAT32, Some(2)), (DataType::Int(16), None)] {
            let mut graph = graph();
            let inputs = [
                graph.input(data_type, &[2, 3]),
                graph.input(data_type, &[2, 3]),
            ];
            let y = graph.op("SUB", &inputs, &[]);
            graph.nodes[0].version = 3;
            assert_eq!(
                graph.after(&RULE, y).map(|new| new.nodes[0].version),
                expected
            );
        }
    }
}
