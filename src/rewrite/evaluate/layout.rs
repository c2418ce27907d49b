//! Ops that move or make values without computing on them.

use super::{Evaluation, Formula, broadcasting, locate};
use crate::rewrite::axes::{axis, broadcast_shape, product, rows, strides};
use crate::rewrite::graph::{Id, Node, require};
use crate::rewrite::slices;

pub fn of(task: Evaluation<'_>, output: usize) -> Option<Formula<'_>> {
    let Evaluation { graph, node, .. } = task;
    let result = node.outputs[output];
    let moves = |id: Id| graph.is_same_kind(id, result);
    if let Some((source, position)) = selection(task, output) {
        require(moves(source))?;
        let values = graph.values(source)?;
        return Some(Box::new(move |index| values.get(position(index))));
    }
    let sizes = |sizes: Vec<usize>| -> Formula { Box::new(move |index| sizes[index] as f64) };
    if matches!(node.op, "CONCATENATION" | "PACK") && node.inputs.iter().all(|id| moves(*id)) {
        return join(task);
    }
    if graph.is_quantized(result) {
        return None;
    }
    match node.op {
        "PAD" | "PADV2" => pad(task),
        "DYNAMIC_UPDATE_SLICE" => update_slice(task),
        "SHAPE" => Some(sizes(task.shape_of(0).to_vec())),
        "RANK" => Some(sizes(vec![task.shape_of(0).len()])),
        "BROADCAST_ARGS" => {
            let [a, b] = [0, 1].map(|input| graph.sizes(node, input));
            let both = broadcast_shape(&a?, &b?).filter(|both| [both.len()] == task.shape)?;
            Some(sizes(both))
        }
        "ZEROS_LIKE" => Some(Box::new(|_| 0.0)),
        "FILL" => Some(Box::new(move |_| task.inputs[1].get(0))),
        "RANGE" => {
            let start = task.inputs[0].get(0);
            let step = task.inputs[2].get(0);
            Some(Box::new(move |index| start + step * index as f64))
        }
        _ => None,
    }
}

type Position<'t> = Box<dyn Fn(usize) -> usize + 't>;

/// For an op that only picks values: the tensor that it picks from, and where each value lies.
fn selection(task: Evaluation<'_>, output: usize) -> Option<(Id, Position<'_>)> {
    let graph = task.graph;
    let node = task.node;
    let shape = task.shape;
    let x = node.inputs[0];
    let from = task.shape_of(0);
    let steps = strides(from);
    let position: Position = match node.op {
        "RESHAPE" | "EXPAND_DIMS" | "SQUEEZE" => Box::new(|index| index),
        "BROADCAST_TO" => Box::new(broadcasting(from, shape)),
        "TILE" => {
            Box::new(move |index| locate(shape, index, |axis, at| at % from[axis] * steps[axis]))
        }
        "TRANSPOSE" => {
            let steps = Vec::from_iter(graph.permutation(node)?.iter().map(|at| steps[*at]));
            Box::new(move |index| locate(shape, index, |axis, at| at * steps[axis]))
        }
        "REVERSE_V2" => {
            let reversed = graph.axes(node)?;
            let offset = move |axis: usize, at: usize| {
                if reversed.contains(&axis) {
                    (from[axis] - 1 - at) * steps[axis]
                } else {
                    at * steps[axis]
                }
            };
            Box::new(move |index| locate(shape, index, &offset))
        }
        "RESIZE_NEAREST_NEIGHBOR" => {
            let offset = move |axis: usize, at: usize| match axis {
                1 | 2 => nearest(node, at, from[axis], shape[axis]) * steps[axis],
                _ => at * steps[axis],
            };
            Box::new(move |index| locate(shape, index, &offset))
        }
        "GATHER" if node.option(1) == 0 => {
            return gather(task, 0, axis(node.option(0), from.len())?, 1);
        }
        "GATHER_ND" => return gather(task, 0, 0, *task.shape_of(1).last()?),
        "EMBEDDING_LOOKUP" => return gather(task, 1, 0, 1),
        op if slices::is_slicing(op) => {
            let (x, slices) = slices::of(graph, node)?;
            let cuts = slices.into_iter().nth(output)?.cuts;
            let counts: Vec<_> = cuts.iter().map(|cut| cut.count).collect();
            let steps = strides(&graph.shape(x));
            let offset = move |axis: usize, at| cuts[axis].position(at) * steps[axis];
            return Some((x, Box::new(move |index| locate(&counts, index, &offset))));
        }
        _ => return None,
    };
    Some((x, position))
}

/// The input position that a resize picks. LiteRT works in `f32`, which decides the ties.
fn nearest(node: &Node, at: usize, from: usize, to: usize) -> usize {
    let aligns_corners = node.option(0) != 0;
    let shift = if node.option(1) != 0 { 0.5 } else { 0.0 };
    let corner = usize::from(aligns_corners && to > 1);
    let place = (at as f32 + shift) * ((from - corner) as f32 / (to - corner) as f32);
    let place = if aligns_corners {
        place.round()
    } else {
        place.floor()
    };
    (place as usize).min(from - 1)
}

/// Each `depth` indices together pick a place among that many axes of a table, from `first` on.
fn gather(task: Evaluation, table: usize, first: usize, depth: usize) -> Option<(Id, Position)> {
    let from = task.shape_of(table);
    let picked = &from[first..first + depth];
    let rows = rows(task.inputs[1 - table], picked)?;
    let choices = product(picked);
    let width = product(&from[first + depth..]);
    let position = move |index: usize| {
        let outer = index / width / rows.len();
        let row = rows[index / width % rows.len()];
        (outer * choices + row) * width + index % width
    };
    Some((task.node.inputs[table], Box::new(position)))
}

fn join(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let along = match task.node.op {
        "PACK" => task.node.option(1),
        "CONCATENATION" if task.node.option(1) == 0 => task.node.option(0),
        _ => return None,
    };
    let outer = product(&task.shape[..axis(along, task.shape.len())?]);
    // Where each input's part of one row of the result starts.
    let mut starts = vec![0];
    for input in task.inputs {
        starts.push(starts.last()? + input.len() / outer);
    }
    let width = *starts.last()?;
    Some(Box::new(move |index| {
        let row = index / width;
        let column = index % width;
        let input = starts.partition_point(|start| *start <= column) - 1;
        let length = starts[input + 1] - starts[input];
        task.inputs[input].get(row * length + column - starts[input])
    }))
}

fn update_slice(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let &[whole, part, _] = task.inputs else {
        return None;
    };
    let sizes = task.shape_of(1);
    let steps = strides(sizes);
    let starts = task.graph.list(task.node, 2)?;
    let offset = move |axis: usize, at: usize| {
        let start = starts[axis].clamp(0, (task.shape[axis] - sizes[axis]) as i64) as usize;
        match at.checked_sub(start) {
            Some(at) if at < sizes[axis] => at * steps[axis],
            _ => part.len(),
        }
    };
    Some(Box::new(move |index| {
        match locate(task.shape, index, &offset) {
            inside if inside < part.len() => part.get(inside),
            _ => whole.get(index),
        }
    }))
}

fn pad(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let from = task.shape_of(0);
    let x = task.inputs[0];
    let steps = strides(from);
    let added = task.graph.sizes(task.node, 1)?;
    let filler = task.inputs.get(2).map_or(0.0, |filler| filler.get(0));
    let offset = move |axis: usize, at: usize| match at.checked_sub(added[2 * axis]) {
        Some(at) if at < from[axis] => at * steps[axis],
        _ => x.len(),
    };
    Some(Box::new(move |index| {
        match locate(task.shape, index, &offset) {
            inside if inside < x.len() => x.get(inside),
            _ => filler,
        }
    }))
}
