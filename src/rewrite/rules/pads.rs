//! The delegate's `PAD` garbles integers and booleans, and a batch of one that it makes larger.

use super::*;
use crate::rewrite::values::encode;

pub static RULE: Rule = Rule {
    name: "pads",
    summary: "Replaces a PAD that the GPU gets wrong by a CONCATENATION with constants.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(matches!(node.op, "PAD" | "PADV2"))?;
    let mut x = node.inputs[0];
    let from = graph.shape(x);
    let to = graph.shape(node.output());
    let grows_one_batch = from.len() == GPU_RANK && from[0] == 1 && to[0] > 1;
    require(grows_one_batch || matches!(graph.data_type(x), INT32 | BOOL))?;
    let filler = match (node.inputs.get(2), graph.tensors[x].quantization) {
        (Some(filler), _) => graph.values(*filler)?.iter().next()?,
        (None, Some(Quantization::PerTensor { zero_point, .. })) => zero_point as f64,
        _ => 0.0,
    };
    for (axis, added) in graph.sizes(node, 1)?.chunks(2).enumerate() {
        let mut margin = |size: usize| {
            let mut shape = graph.shape(x);
            shape[axis] = size;
            graph.work_limit.afford(&shape)?;
            let values = std::iter::repeat_n(filler, product(&shape));
            let data = Data::made(encode(graph.data_type(x), values)?);
            Some(graph.add_with(Like(x), &shape, data))
        };
        let mut parts = vec![margin(added[0])?, x, margin(added[1])?];
        parts.retain(|part| graph.elements(*part) > 0);
        if parts.len() > 1 {
            x = graph.emit("CONCATENATION", &parts, &[axis as i32], Like(x))?;
        }
    }
    Some(vec![x])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_integers_and_a_growing_batch_of_one_change() {
        for (data_type, batches, stays) in
            [(INT32, 2, false), (FLOAT32, 1, false), (FLOAT32, 2, true)]
        {
            let (mut graph, x) = with_input(data_type, &[batches, 2, 3, 4]);
            let added = graph.numbers(&[4, 2], &[1, 0, 0, 0, 1, 2, 0, 0]);
            let filler = graph.constant(data_type, &[], [7.0]).unwrap();
            let y = graph.op("PADV2", &[x, added, filler], &[]);
            if stays {
                assert!(graph.after(&RULE, y).is_none())
            } else {
                assert_eq!(graph.rewritten(&RULE, y).ops(), ["CONCATENATION"; 2])
            }
        }
    }
}
