//! Ops that move blocks of pixels into the channels or into the batch.
//!
//! The delegate lacks those for the batch. Its shaders for the others do not compile for a batch
//! of several images, which stacked on top of each other are one tall image.

use super::*;

pub static RULE: Rule = Rule {
    name: "blocks",
    summary: "Runs DEPTH_TO_SPACE and SPACE_TO_DEPTH without a batch, and builds SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND from TRANSPOSE.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = node.inputs[0];
    let result = match node.op {
        "DEPTH_TO_SPACE" | "SPACE_TO_DEPTH" => {
            let [batch, height, width, channels] = graph.shape(x).try_into().ok()?;
            require(batch > 1)?;
            let tall = graph.reshape(x, &[1, batch * height, width, channels])?;
            graph.repeat(node, &[tall])?
        }
        "SPACE_TO_BATCH_ND" => to_batch(graph, node)?,
        "BATCH_TO_SPACE_ND" => to_space(graph, node)?,
        _ => return None,
    };
    Some(vec![result])
}

/// The order that takes `[batch, size, block, size, block, …, channels]` to blocks first.
fn blocks_first(block_count: usize) -> Vec<usize> {
    let blocks = (1..=block_count).map(|at| 2 * at);
    let sizes = (0..=block_count).map(|at| 2 * at + 1);
    blocks.chain([0]).chain(sizes).collect()
}

/// That shape, from the shape of the tensor that has its blocks in the batch.
fn split_shape(batched: &[usize], blocks: &[usize]) -> Vec<usize> {
    let mut shape = vec![batched[0] / product(blocks)];
    for (size, block) in batched[1..].iter().zip(blocks) {
        shape.extend([size, block]);
    }
    shape.push(batched[batched.len() - 1]);
    shape
}

fn to_batch(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let blocks = graph.sizes(node, 1)?;
    let margins = [&[0, 0], &graph.sizes(node, 2)?[..], &[0, 0]].concat();
    let x = graph.pad(node.inputs[0], margins.as_chunks().0)?;
    let shape = split_shape(&graph.shape(node.output()), &blocks);
    rank_4::transpose(graph, x, &shape, &blocks_first(blocks.len()))
}

fn to_space(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let blocks = graph.sizes(node, 1)?;
    let margins = graph.sizes(node, 2)?;
    let split = split_shape(&graph.shape(node.inputs[0]), &blocks);
    let forwards = blocks_first(blocks.len());
    let shape = Vec::from_iter(forwards.iter().map(|at| split[*at]));
    let mut backwards = Vec::from_iter(0..forwards.len());
    backwards.sort_by_key(|at| forwards[*at]);
    let x = rank_4::transpose(graph, node.inputs[0], &shape, &backwards)?;
    let mut uncropped = graph.shape(node.output());
    let mut cuts = slices::whole(&uncropped);
    for (at, margins) in margins.chunks(2).enumerate() {
        uncropped[at + 1] += margins[0] + margins[1];
        cuts[at + 1].start = margins[0];
    }
    let x = graph.reshape(x, &uncropped)?;
    graph.slice(x, &cuts)
}
