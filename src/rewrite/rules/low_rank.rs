//! The delegate lays out ranks 1 to 3 as `[a,1,1,1]`, `[a,1,1,b]` and `[a,1,b,c]`, and some of its
//! ops then work along the wrong axis without saying so.

use super::*;

pub static RULE: Rule = Rule {
    name: "low_rank",
    summary: "Runs PAD, CUMSUM, SOFTMAX and FULLY_CONNECTED at rank 4 where the GPU mistakes their axes.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let from = graph.shape(node.inputs[0]);
    let to = graph.shape(node.output());
    require(from.len() <= GPU_RANK)?;
    let is_mistaken = match node.op {
        op if ops::is_pad(op) => from.len() < 3 || from.len() == 3 && to[0] > 1,
        "CUMSUM" => {
            let axis = graph.list(node, 1)?[0];
            axis < 0 || axis == 0 && (from.len() < GPU_RANK || from[0] == 1)
        }
        "SOFTMAX" => from.len() == 1,
        "FULLY_CONNECTED" => from.len() == 1,
        _ => false,
    };
    is_mistaken.then(|| rank_4::rewrite(graph, node))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pad_of_rank_3_is_right_only_for_one_batch() {
        for (batches, changes) in [(1, false), (3, true)] {
            let (mut graph, x) = with_input(FLOAT32, &[batches, 2, 4]);
            let added = graph.numbers(&[3, 2], &[0, 0, 0, 0, 1, 2]);
            let y = graph.op("PAD", &[x, added], &[]);
            graph.assert_rewritten_if(changes, &RULE, y);
        }
    }

    #[test]
    fn ops_on_a_vector_are_lifted_once() {
        let (mut graph, x) = with_input(FLOAT32, &[6]);
        let axis = graph.numbers(&[], &[0]);
        let weights = graph.weights(FLOAT32, &[2, 6]);
        let results = [
            graph.op("SOFTMAX", &[x], &[1_f32.to_bits() as i32]),
            graph.op("CUMSUM", &[x, axis], &[]),
            graph.op("FULLY_CONNECTED", &[x, weights], &[0, 0, 1]),
        ];
        for y in results {
            let new = graph.rewritten(&RULE, y);
            assert_eq!((new.ops().len(), new.highest_inner_rank()), (1, 4));
        }
    }
}
