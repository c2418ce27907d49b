//! The delegate's `PAD` garbles integers and booleans, and a batch of one that it makes larger. It
//! merges a `PAD` into the layer or the pool after it, which then pads with another value. It
//! mirrors only floats, and never with the edge repeated.

use super::*;
use crate::rewrite::values::encode;

pub static RULE: Rule = Rule {
    name: "pads",
    summary: "Replaces a PAD that the GPU gets wrong by CONCATENATION or GATHER, or keeps it apart from the next op.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(ops::is_pad(node.op))?;
    let x = node.inputs[0];
    let is_integer = matches!(graph.data_type(x), INT32 | BOOL);
    if node.op == "MIRROR_PAD" {
        require(is_integer || node.option(0) != 0)?;
        return Some(vec![mirror(graph, node)?]);
    }
    let from = graph.shape(x);
    let to = graph.shape(node.output());
    let grows_one_batch = from.len() == GPU_RANK && from[0] == 1 && to[0] > 1;
    if is_integer || grows_one_batch {
        return Some(vec![as_concatenation(graph, node)?]);
    }
    require(from.last() == to.last() && is_merged_wrongly(graph, node, filler(graph, node)?))?;
    let padded = graph.repeat(node, &node.inputs)?;
    Some(vec![graph.behind_barrier(padded)?])
}

/// The stored value that a `PAD` or `PADV2` adds.
fn filler(graph: &EditableGraph, node: &Node) -> Option<f64> {
    match (
        node.inputs.get(2),
        graph.tensors[node.inputs[0]].quantization,
    ) {
        (Some(filler), _) => graph.values(*filler)?.iter().next(),
        (None, Some(Quantization::PerTensor { zero_point, .. })) => Some(zero_point as f64),
        _ => Some(0.0),
    }
}

/// A layer pads with zeros, and a pool leaves its padding out.
fn is_merged_wrongly(graph: &EditableGraph, node: &Node, filler: f64) -> bool {
    let Some([reader]) = graph.readers.get(&node.output()).map(Vec::as_slice) else {
        return false;
    };
    if graph.data_type(node.output()) != FLOAT32 {
        return false;
    }
    match *reader {
        "AVERAGE_POOL_2D" => true,
        "MAX_POOL_2D" => filler > graph.range(node.inputs[0]).low.max(f32::MIN.into()),
        op => ops::is_layer(op) && filler != 0.0,
    }
}

pub(super) fn as_concatenation(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let filler = filler(graph, node)?;
    let mut x = node.inputs[0];
    for (axis, added) in graph.sizes(node, 1)?.chunks(2).enumerate() {
        let mut margin = |size: usize| {
            let mut shape = graph.shape(x);
            shape[axis] = size;
            graph.work_limit.afford(&shape)?;
            let values = std::iter::repeat_n(filler, product(&shape));
            let data = Data::made(encode(graph.data_type(x), values)?);
            Some(graph.add_with(Like(x), &shape, data))
        };
        let parts = [margin(added[0])?, x, margin(added[1])?];
        x = graph.concatenate(&parts, axis)?;
    }
    Some(x)
}

fn mirror(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let mut x = node.inputs[0];
    let skipped = usize::from(node.option(0) == 0);
    for (axis, added) in graph.sizes(node, 1)?.chunks(2).enumerate() {
        let size = graph.shape(x)[axis];
        require(added.iter().all(|count| count + skipped <= size))?;
        if added != [0, 0] {
            let before = (skipped..skipped + added[0]).rev();
            let after = (0..size - skipped).rev().take(added[1]);
            let positions = graph.integers(&Vec::from_iter(before.chain(0..size).chain(after)))?;
            x = graph.gather(x, axis, positions)?;
        }
    }
    Some(x)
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
