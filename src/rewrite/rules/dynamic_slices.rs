//! The delegate reads a slice only at a constant place. It writes one only at a computed place,
//! only with computed values, and below rank 4 it mistakes the first axis.

use super::*;

pub static RULE: Rule = Rule {
    name: "dynamic_slices",
    summary: "Replaces a SLICE at a computed place by GATHER, and mends forms of DYNAMIC_UPDATE_SLICE.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let result = match node.op {
        "SLICE" if graph.is_live(node.inputs[1]) => read(graph, node)?,
        "DYNAMIC_UPDATE_SLICE" => match graph.list(node, 2) {
            Some(starts) => splice(graph, node.inputs[0], node.inputs[1], &starts, 0)?,
            None => write(graph, node)?,
        },
        _ => return None,
    };
    Some(vec![result])
}

fn read(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let mut x = node.inputs[0];
    let starts = graph.cast(node.inputs[1], INT32)?;
    let starts = graph.reshape(starts, &[1, 1, 1, graph.rank(x)])?;
    for (axis, count) in graph.shape(node.output()).into_iter().enumerate() {
        if count < graph.shape(x)[axis] {
            let start = graph.slice_along(starts, 3, Cut::new(axis, 1))?;
            let offsets =
                graph.constant(INT32, &[1, 1, 1, count], (0..count).map(|at| at as f64))?;
            let positions = graph.apply("ADD", &[start, offsets])?;
            x = graph.gather(x, axis, positions)?;
        }
    }
    Some(x)
}

/// Puts `part` into `x`. The two have the same sizes along the axes before `axis`.
fn splice(graph: &mut EditableGraph, x: Id, part: Id, starts: &[i64], axis: usize) -> Option<Id> {
    let Some(&size) = graph.shape(x).get(axis) else {
        return Some(part);
    };
    let count = graph.shape(part)[axis];
    // The op moves a part that would stick out back inside.
    let start = starts[axis].clamp(0, (size - count) as i64) as usize;
    let old = graph.slice_along(x, axis, Cut::new(start, count))?;
    let mut parts = vec![splice(graph, old, part, starts, axis + 1)?];
    if start > 0 {
        parts.insert(0, graph.slice_along(x, axis, Cut::new(0, start))?);
    }
    if start + count < size {
        parts.push(graph.slice_along(x, axis, Cut::new(start + count, size - start - count))?);
    }
    graph.concatenate(&parts, axis)
}

fn write(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let [x, part, starts] = node.inputs[..].try_into().ok()?;
    let rank = graph.rank(x);
    require((1..=GPU_RANK).contains(&rank) && graph.data_type(starts) == INT32)?;
    let is_mistaken = rank < GPU_RANK && graph.shape(part)[0] < graph.shape(x)[0];
    require(is_mistaken || graph.is_constant(x) || graph.is_constant(part))?;
    let starts = graph.reshape(starts, &[1, 1, 1, rank])?;
    let mut lifted = |id: Id| {
        let id = graph.reshape(id, &padded(&graph.shape(id), GPU_RANK))?;
        if !graph.is_constant(id) {
            return Some(id);
        }
        require(matches!(graph.data_type(id), FLOAT32 | INT32))?;
        let first = graph.slice_along(starts, 3, Cut::new(0, 1))?;
        let zero = graph.apply_number("MUL", first, 0.0)?;
        let zero = graph.cast(zero, graph.data_type(id))?;
        graph.apply("ADD", &[zero, id])
    };
    let x = lifted(x)?;
    let part = lifted(part)?;
    let zeros = graph.constant(
        INT32,
        &[1, 1, 1, GPU_RANK - rank],
        vec![0.0; GPU_RANK - rank],
    )?;
    let starts = graph.concatenate(&[zeros, starts], 3)?;
    let starts = graph.reshape(starts, &[GPU_RANK])?;
    graph.repeat(node, &[x, part, starts])
}
