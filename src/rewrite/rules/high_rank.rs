//! The delegate refuses every node with a tensor above rank 4.

use super::*;

pub static RULE: Rule = Rule {
    name: "high_rank",
    summary: "Merges axes, so that no op works above rank 4.",
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.tensors().any(|id| graph.rank(id) > GPU_RANK))?;
    match node.op {
        // The nodes that read it will use its input instead. Only a reshape at a port stays.
        "RESHAPE" if graph.rank(node.inputs[0]) <= GPU_RANK => None,
        "RESHAPE" => Some(vec![graph.before_reshape(node.inputs[0])?]),
        // Its readers reshape the packed weights.
        "DEQUANTIZE" if graph.is_constant(node.output()) => None,
        // It stays on the CPU at any rank, until the `int64` rule removes it.
        "CAST" if node.tensors().any(|id| graph.data_type(id) == INT64) => None,
        _ => rank_4::rewrite(graph, node),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn lowered(graph: &EditableGraph<'static>, y: Id) -> Vec<&'static str> {
        let new = graph.rewritten(&RULE, y);
        assert!(new.highest_inner_rank() <= 4);
        new.ops()
    }

    #[test]
    fn any_transpose_is_done_at_rank_4() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..60 {
            let rank = random.usize(5..=7);
            let shape = Vec::from_iter((0..rank).map(|_| random.usize(1..=3)));
            let mut order: Vec<_> = (0..rank).collect();
            random.shuffle(&mut order);
            let (mut graph, x) = with_input(FLOAT32, &shape);
            let y = graph.apply_list("TRANSPOSE", x, &order).unwrap();
            lowered(&graph, y);
        }
    }

    #[test]
    fn the_windows_of_swin_take_one_transpose() {
        let (mut graph, x) = with_input(FLOAT32, &[1, 2, 3, 2, 3, 4]);
        let y = graph.apply_list("TRANSPOSE", x, &[0, 1, 3, 2, 4, 5]);
        assert_eq!(lowered(&graph, y.unwrap()), ["TRANSPOSE"]);
    }

    #[test]
    fn operands_are_expanded_only_if_their_axes_cannot_merge() {
        for (other, expands) in [
            (&[2, 3, 1, 1, 2][..], false),
            (&[2], false),
            (&[2, 1, 2, 1, 2], true),
        ] {
            let (mut graph, x) = with_input(FLOAT32, &[2, 3, 2, 3, 2]);
            let weights = graph.weights(FLOAT32, other);
            let y = graph.op("SUB", &[x, weights], &[]);
            assert_eq!(lowered(&graph, y).contains(&"TILE"), expands);
        }
    }

    #[test]
    fn ops_along_axes_keep_their_results() {
        let (mut graph, x) = with_input(FLOAT32, &[2, 3, 2, 3, 2]);
        let one = graph.numbers(&[1], &[-3]);
        let alternate = graph.numbers(&[3], &[0, 2, 4]);
        let starts = graph.numbers(&[5], &[1; 5]);
        let counts = graph.numbers(&[5], &[-1; 5]);
        let added = graph.numbers(&[5, 2], &[1, 0, 0, 1, 1, 1, 0, 2, 1, 0]);
        let weights = graph.weights(FLOAT32, &[7, 2]);
        let results = [
            graph.op("MEAN", &[x, one], &[0]),
            graph.op("MEAN", &[x, alternate], &[1]),
            graph.op("CUMSUM", &[x, one], &[]),
            graph.op("REVERSE_V2", &[x, alternate], &[]),
            graph.op("SOFTMAX", &[x], &[1_f32.to_bits() as i32]),
            graph.op("SLICE", &[x, starts, counts], &[]),
            graph.op("PAD", &[x, added], &[]),
            graph.op("PACK", &[x, x], &[2, 3]),
            graph.op("CONCATENATION", &[x, x], &[-2]),
            graph.op("FULLY_CONNECTED", &[x, weights], &[0, 0, 1]),
        ];
        for y in results {
            lowered(&graph, y);
        }
    }
}
