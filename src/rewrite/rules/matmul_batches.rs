//! The delegate's `BATCH_MATMUL` does not broadcast, and wants a live tensor on the left.

use super::{Action, Rule};
use crate::rewrite::axes::{GPU_RANK, View, padded};
use crate::rewrite::graph::{Data, FLOAT32, Graph, Id, Node};

pub static RULE: Rule = Rule::new(
    "matmul_batches",
    "Gives both sides of a BATCH_MATMUL the same batches at rank 4, with a constant on the right.",
    Action::Node(rewrite),
);

fn rewrite(graph: &mut Graph, node: &Node) -> Option<Vec<Id>> {
    let ("BATCH_MATMUL", &[left, right]) = (node.op, &node.inputs[..]) else {
        return None;
    };
    let shape = graph.shape(node.output());
    let batch = &shape[..shape.len() - 2];
    let batch_of = |id| padded(&graph.shape(id), shape.len())[..batch.len()].to_vec();
    let is_live =
        |id: Id| matches!(graph.tensors[id].data, Data::Runtime) && !graph.is_constant(id);
    let is_weights = graph.rank(right) == 2 && !is_live(right);
    let is_taken = is_live(left) && (is_weights || batch_of(left) == batch_of(right));
    if is_taken && shape.len() <= GPU_RANK || !is_live(left) && !is_live(right) {
        return None;
    }
    let (is_swapped, is_one_matrix) = (!is_live(left), graph.rank(left) == 2);
    let view = View::keeping(&shape, &[batch.len(), batch.len() + 1])?;
    let mut viewed = |id: Id| {
        let full = [batch, &graph.shape(id)[graph.rank(id) - 2..]].concat();
        let id = graph.broadcast(id, &full)?;
        graph.reshape(id, &view.of(&full))
    };
    if !is_swapped {
        let inputs = [
            viewed(left)?,
            if is_weights { right } else { viewed(right)? },
        ];
        return Some(vec![graph.repeat(node, &inputs)?]);
    }
    // A·B is the transpose of Bᵀ·Aᵀ.
    let right = viewed(right)?;
    let left = if is_one_matrix { left } else { viewed(left)? };
    (graph.data_type(left) == FLOAT32).then_some(())?;
    let options = [
        i32::from(node.option(1) == 0),
        i32::from(node.option(0) == 0),
    ];
    let product = graph.repeat_with(node, &[right, left], &options)?;
    Some(vec![graph.transpose(product, &[0, 1, 3, 2])?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::testing::*;

    #[test]
    fn batches_are_made_equal_at_rank_4() {
        for (left, right, expected) in [
            (
                &[3, 2, 5][..],
                &[1, 5, 4][..],
                &["TILE", "BATCH_MATMUL"][..],
            ),
            (&[2, 3, 2, 2, 5], &[2, 3, 2, 5, 4], &["BATCH_MATMUL"]),
            (
                &[2, 1, 2, 2, 5],
                &[3, 1, 5, 4],
                &["TILE", "TILE", "BATCH_MATMUL"],
            ),
        ] {
            let mut graph = graph();
            let inputs = [graph.input(FLOAT32, left), graph.input(FLOAT32, right)];
            let y = graph.op("BATCH_MATMUL", &inputs, &[]);
            let new = graph.rewritten(&RULE, y);
            assert_eq!(new.ops(), expected);
            assert!(new.after(&RULE, y).is_none());
        }
    }

    #[test]
    fn a_constant_moves_to_the_right() {
        let mut graph = graph();
        let inputs = [
            graph.weights(FLOAT32, &[2, 5]),
            graph.input(FLOAT32, &[3, 4, 5]),
        ];
        let y = graph.op("BATCH_MATMUL", &inputs, &[0, 1]);
        assert_eq!(
            graph.rewritten(&RULE, y).ops(),
            ["BATCH_MATMUL", "TRANSPOSE"]
        );
    }
}
