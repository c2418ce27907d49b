//! The quantiser gives a block of zeros the scale 0, which XNNPACK refuses. Zeros with the scale 1
//! are the same weights.

use super::*;
use crate::rewrite::values::encode;

pub static RULE: Rule = Rule {
    name: "zero_scales",
    summary: "Gives a block of quantised weights that are all zero a valid scale.",
    when: When::CpuFails,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "FULLY_CONNECTED")?;
    let weights = node.inputs[1];
    let blocks = graph.blocks(weights)?;
    let scales = graph.values(blocks.scales)?;
    let empty = Vec::from_iter((0..scales.len()).filter(|at| scales.get(*at) == 0.0));
    let bits = blocks.size * graph.data_type(weights).bits()? as usize;
    require(!empty.is_empty() && bits.is_multiple_of(8))?;
    let valid = scales
        .iter()
        .map(|scale| if scale == 0.0 { 1.0 } else { scale });
    let valid = encode(graph.data_type(blocks.scales), valid)?;

    let stored = graph.stored_bytes(weights)?;
    let place = |block: usize| block * bits / 8..(block + 1) * bits / 8;
    require(place(scales.len() - 1).end <= stored.len())?;
    let is_zero = |block: &usize| stored[place(*block)].iter().all(|byte| *byte == 0);
    if !empty.iter().all(is_zero) {
        let mut cleared = stored.to_vec();
        for block in empty {
            cleared[place(block)].fill(0);
        }
        store(graph, weights, cleared);
    }
    store(graph, blocks.scales, valid);
    Some(graph.redirect(node, &node.inputs))
}

/// The weights name their scales by number, so both are changed in place.
fn store(graph: &mut EditableGraph, id: Id, bytes: Vec<u8>) {
    graph.tensors[id].data = Data::made(bytes);
    graph.tensors[id].is_edited = true;
}
