//! The delegate pads the shapes of live tensors to rank 4 in the middle, and those of float
//! constants at the front. Where the two disagree it pairs the wrong elements, and says nothing.

use super::*;

pub static RULE: Rule = Rule {
    name: "equal_ranks",
    summary: "Reshapes the operands of an elementwise op to rank 4 where the GPU would misalign them.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(graph.rank(node.output()) <= GPU_RANK)?;
    let result = match node.op {
        op if ops::is_binary(op) => binary(graph, node)?,
        op if ops::is_select(op) => select(graph, node)?,
        _ => return None,
    };
    Some(vec![result])
}

/// The shape that the delegate gives a live tensor.
fn on_gpu(shape: &[usize]) -> Vec<usize> {
    let (batch, rest) = shape.split_at(shape.len().min(1));
    [padded(batch, 1), padded(rest, GPU_RANK - 1)].concat()
}

/// Whether the delegate puts each axis of an operand where it puts that axis of the result.
fn is_aligned(graph: &EditableGraph, operand: Id, result: Id, is_padded_in_front: bool) -> bool {
    let shape = graph.shape(operand);
    let found = if is_padded_in_front {
        padded(&shape, GPU_RANK)
    } else {
        on_gpu(&shape)
    };
    found == on_gpu(&padded(&shape, graph.rank(result)))
}

/// The delegate aligns two live tensors correctly, unless they are quantised or one is a scalar.
fn takes_live_pair(graph: &EditableGraph, pair: [Id; 2]) -> bool {
    let is_taken = |id: Id| graph.rank(id) > 0 && !graph.is_quantized(id);
    graph.rank(pair[0]) == graph.rank(pair[1]) || pair.into_iter().all(is_taken)
}

fn lift(graph: &mut EditableGraph, x: Id) -> Option<Id> {
    graph.reshape(x, &padded(&graph.shape(x), GPU_RANK))
}

fn binary(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let mut inputs = [node.inputs[0], node.inputs[1]];
    let result = node.output();
    let (constant, live) = match inputs.map(|id| graph.is_constant(id)) {
        [true, false] => (0, 1),
        [false, true] => (1, 0),
        [false, false] if !takes_live_pair(graph, inputs) => {
            let inputs = [lift(graph, inputs[0])?, lift(graph, inputs[1])?];
            return graph.repeat(node, &inputs);
        }
        _ => return None,
    };
    let data_type = graph.data_type(inputs[constant]);
    let is_float = matches!(data_type, DataType::Float(_)) || graph.is_quantized(inputs[constant]);
    let shape = padded(&graph.shape(result), GPU_RANK);
    let mut live_shape = padded(&graph.shape(inputs[live]), GPU_RANK);
    // Beside a float constant, the live tensor is not repeated along the batch.
    let lacks_batches = is_float && live_shape[0] < shape[0];
    // A boolean constant with one element is refused.
    let is_lone_flag =
        data_type == BOOL && graph.elements(inputs[constant]) == 1 && graph.elements(result) > 1;
    let is_right = is_aligned(graph, inputs[live], result, false)
        && is_aligned(graph, inputs[constant], result, is_float);
    require(!is_right || lacks_batches || is_lone_flag)?;
    if lacks_batches {
        live_shape[0] = shape[0];
    }
    inputs[live] = graph.broadcast(inputs[live], &live_shape)?;
    inputs[constant] = if is_lone_flag {
        graph.broadcast(inputs[constant], &shape)?
    } else {
        lift(graph, inputs[constant])?
    };
    graph.repeat(node, &inputs)
}

/// The delegate broadcasts the condition, but wants each branch whole or as one number.
fn select(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let condition = node.inputs[0];
    let shape = graph.shape(node.output());
    let is_taken =
        |id: &Id| graph.shape(*id) == shape || graph.rank(*id) <= 1 && graph.elements(*id) == 1;
    let takes_condition = is_aligned(graph, condition, node.output(), false);
    require(!takes_condition || !node.inputs[1..].iter().all(is_taken))?;
    let mut branch = |id: Id| match graph.elements(id) {
        1 => graph.reshape(id, &[1]),
        _ => graph.broadcast(id, &padded(&shape, GPU_RANK)),
    };
    let chosen = branch(node.inputs[1])?;
    let other = branch(node.inputs[2])?;
    let inputs = [lift(graph, condition)?, chosen, other];
    graph.emit("SELECT_V2", &inputs, &[], Like(node.output()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each case was run on the delegate: the live shape, the constant's, and whether the result
    /// was wrong for floats and for integers.
    const MEASURED: &[(&[usize], &[usize], [bool; 2])] = &[
        (&[5, 8], &[1, 1, 8], [true, true]),
        (&[5, 8], &[5, 8], [true, false]),
        (&[5, 8], &[8], [false, true]),
        (&[8], &[8], [true, false]),
        (&[1, 8], &[1, 1, 8], [false, false]),
        (&[5, 8], &[1, 1, 1], [true, true]),
        (&[3, 5, 8], &[3, 5, 8], [true, false]),
        (&[3, 5, 8], &[5, 8], [false, true]),
        (&[1, 5, 8], &[1, 3, 5, 8], [false, false]),
        (&[2, 3, 5, 8], &[3, 1, 1], [false, true]),
        (&[1, 3, 5, 8], &[2, 3, 5, 8], [true, false]),
    ];

    #[test]
    fn only_the_cases_that_the_gpu_gets_wrong_change() {
        for (live, constant, wrong) in MEASURED {
            for (data_type, is_wrong) in [FLOAT32, INT32].into_iter().zip(wrong) {
                let (mut graph, x) = with_input(data_type, live);
                let weights = graph.weights(data_type, constant);
                let y = graph.op("SUB", &[weights, x], &[]);
                graph.assert_rewritten_if(*is_wrong, &RULE, y);
            }
        }
    }

    #[test]
    fn a_branch_of_a_select_is_made_whole() {
        let (mut graph, condition) = with_input(BOOL, &[5, 8]);
        let row = graph.input(FLOAT32, &[1, 8]);
        let whole = graph.input(FLOAT32, &[3, 5, 8]);
        let y = graph.emit("SELECT_V2", &[condition, row, whole], &[], Like(row));
        let new = graph.rewritten(&RULE, y.unwrap());
        assert_eq!(new.ops(), ["TILE", "SELECT_V2"]);
    }
}
