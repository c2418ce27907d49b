//! The delegate's `BATCH_MATMUL` does not broadcast, and wants a live tensor on the left. With a
//! constant matrix on the right it ignores the flags for transposing.

use super::*;

pub static RULE: Rule = Rule {
    name: "matmul_batches",
    summary: "Gives both sides of a BATCH_MATMUL the same batches at rank 4, with a constant on the right.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "BATCH_MATMUL")?;
    let left = node.inputs[0];
    let right = node.inputs[1];
    let shape = graph.shape(node.output());
    let batch = &shape[..shape.len() - 2];
    let batch_of = |id| padded(&graph.shape(id), shape.len())[..batch.len()].to_vec();
    let is_live = |id: Id| graph.is_live(id);
    let is_weights = graph.rank(right) == 2 && !is_live(right);
    let is_taken = is_live(left) && (is_weights || batch_of(left) == batch_of(right));
    require(is_live(left) || is_live(right))?;
    let is_transposed = is_weights && (node.option(0) != 0 || node.option(1) != 0);
    if (graph.is_packed(left) || graph.is_packed(right)) && (!is_taken || is_transposed) {
        return Some(vec![graph.repeat_in_floats(node, &node.inputs)?]);
    }
    if is_transposed {
        return Some(vec![with_transposes(graph, node)?]);
    }
    require(!is_taken || shape.len() > GPU_RANK)?;
    let is_swapped = !is_live(left);
    let is_one_matrix = graph.rank(left) == 2;
    let view = View::keeping(&shape, &[batch.len(), batch.len() + 1])?;
    let mut viewed = |id: Id| {
        let full = [batch, &graph.shape(id)[graph.rank(id) - 2..]].concat();
        let id = graph.broadcast(id, &full)?;
        graph.reshape(id, &view.of(&full))
    };
    if !is_swapped {
        let left = viewed(left)?;
        let right = if is_weights { right } else { viewed(right)? };
        return Some(vec![graph.repeat(node, &[left, right])?]);
    }
    // A·B is the transpose of Bᵀ·Aᵀ.
    let right = viewed(right)?;
    let left = if is_one_matrix { left } else { viewed(left)? };
    require(graph.data_type(left) == FLOAT32)?;
    let options = [1, 0].map(|side| i32::from(node.option(side) == 0));
    let swapped = graph.repeat_with(node, &[right, left], &options)?;
    let order = [0, 1, 3, 2];
    Some(vec![graph.apply_list("TRANSPOSE", swapped, &order)?])
}

fn with_transposes(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let mut inputs = node.inputs.clone();
    for side in (0..2).filter(|side| node.option(*side) != 0) {
        let rank = graph.rank(inputs[side]);
        let mut order = Vec::from_iter(0..rank);
        order.swap(rank - 2, rank - 1);
        inputs[side] = graph.apply_list("TRANSPOSE", inputs[side], &order)?;
    }
    if node.option(1) != 0 {
        let transpose = graph.producer(inputs[1])?.clone();
        inputs[1] = fold_constants::rewrite(graph, &transpose)?[0];
    }
    graph.repeat_with(node, &inputs, &[0, 0, node.option(2)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_made_equal_at_rank_4() {
        for (left, right, expected) in [
            (&[3, 2, 5][..], &[1, 5, 4][..], "TILE BATCH_MATMUL"),
            (&[2, 3, 2, 2, 5], &[2, 3, 2, 5, 4], "BATCH_MATMUL"),
            (&[2, 1, 2, 2, 5], &[3, 1, 5, 4], "TILE TILE BATCH_MATMUL"),
        ] {
            let mut graph = graph();
            let inputs = [graph.input(FLOAT32, left), graph.input(FLOAT32, right)];
            let y = graph.op("BATCH_MATMUL", &inputs, &[]);
            assert_eq!(graph.rewritten(&RULE, y).ops().join(" "), expected);
        }
    }

    #[test]
    fn a_constant_moves_to_the_right() {
        let (mut graph, x) = with_input(FLOAT32, &[3, 4, 5]);
        let weights = graph.weights(FLOAT32, &[2, 5]);
        let y = graph.op("BATCH_MATMUL", &[weights, x], &[0, 1]);
        let new = graph.rewritten(&RULE, y);
        assert_eq!(new.ops(), ["BATCH_MATMUL", "TRANSPOSE"]);
    }
}
