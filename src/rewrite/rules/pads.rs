//! The delegate's `PAD` garbles integers and booleans, and a batch of one that it makes larger.

use super::{Action, Rule};
use crate::model::Quantization;
use crate::rewrite::axes::GPU_RANK;
use crate::rewrite::emit::Kind;
use crate::rewrite::graph::{BOOL, Graph, INT32, Id, Node};
use crate::rewrite::shapes::sizes;
use crate::rewrite::values::encode;

pub static RULE: Rule = Rule {
    cures_output: true,
    ..Rule::new(
        "pads",
        "Replaces a PAD that the GPU gets wrong by a CONCATENATION with constants.",
        Action::Node(rewrite),
    )
};

fn rewrite(graph: &mut Graph, node: &Node) -> Option<Vec<Id>> {
    let (mut x, from) = (node.inputs[0], graph.shape(node.inputs[0]));
    let is_wrong = || {
        let grows_one_batch =
            from.len() == GPU_RANK && from[0] == 1 && graph.shape(node.output())[0] > 1;
        grows_one_batch || matches!(graph.data_type(x), INT32 | BOOL)
    };
    if !matches!(node.op, "PAD" | "PADV2") || !is_wrong() {
        return None;
    }
    let filler = match (node.inputs.get(2), graph.tensors[x].quantization) {
        (Some(filler), _) => graph.values(*filler)?.iter().next()?,
        (None, Some((Quantization::PerTensor { zero_point, .. }, _))) => zero_point as f64,
        _ => 0.0,
    };
    for (axis, added) in sizes(graph.list(node, 1)?)?.chunks(2).enumerate() {
        let mut margin = |size: usize| {
            let mut shape = graph.shape(x);
            shape[axis] = size;
            graph.afford(&shape)?;
            let values = std::iter::repeat_n(filler, shape.iter().product());
            Some(graph.constant_from(Kind::Like(x), &shape, encode(graph.data_type(x), values)?))
        };
        let mut parts = vec![margin(added[0])?, x, margin(added[1])?];
        parts.retain(|part| graph.elements(*part) > 0);
        if parts.len() > 1 {
            x = graph.emit("CONCATENATION", &parts, &[axis as i32], Kind::Like(x))?;
        }
    }
    Some(vec![x])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::testing::*;

    #[test]
    fn only_integers_and_a_growing_batch_of_one_change() {
        for (data_type, batches, joins) in [(INT32, 2, 2), (FLOAT32, 1, 2), (FLOAT32, 2, 0)] {
            let mut graph = graph();
            let x = graph.input(data_type, &[batches, 2, 3, 4]);
            let added = graph.numbers(&[4, 2], &[1, 0, 0, 0, 1, 2, 0, 0]);
            let filler = graph.constant(data_type, &[], [7.0]).unwrap();
            let y = graph.op("PADV2", &[x, added, filler], &[]);
            match joins {
                0 => assert!(graph.after(&RULE, y).is_none()),
                _ => assert_eq!(
                    graph.rewritten(&RULE, y).ops(),
                    vec!["CONCATENATION"; joins]
                ),
            }
        }
    }
}
