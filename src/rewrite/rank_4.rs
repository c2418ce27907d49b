//! The same op on views of rank 4. This fixes tensors of a rank that is too high, and also those of
//! a lower rank whose axes the delegate mistakes.

use super::axes::{GPU_RANK, View, axis, padded};
use super::emit::ResultType::Like;
use super::graph::{EditableGraph, FLOAT32, INT32, Id, Node, require};
use super::{ops, slices};

pub fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = node.inputs[0];
    let shape = graph.shape(x);
    let result = match node.op {
        op if slices::is_slicing(op) => return graph.slice_like(node),
        op if ops::is_elementwise(op) => elementwise(graph, node)?,
        op if ops::is_reduction(op) => reduce(graph, node)?,
        op if ops::is_pad(op) => pad(graph, node)?,
        "TRANSPOSE" => transpose(graph, x, &shape, &graph.permutation(node)?)?,
        "CONCATENATION" | "PACK" => join(graph, node)?,
        "TILE" => graph.tile(x, &graph.sizes(node, 1)?)?,
        "SOFTMAX" | "LOG_SOFTMAX" | "L2_NORMALIZATION" => {
            graph.along(x, &[shape.len() - 1], |graph, x, _| {
                graph.repeat(node, &[x])
            })?
        }
        "CUMSUM" if node.option(0) == 0 && shape[graph.axis(node)?] == 1 => x,
        "CUMSUM" | "REVERSE_V2" | "ARG_MAX" | "ARG_MIN" => {
            let mut result = x;
            for along in graph.axes(node)? {
                let view = View::keeping(&shape, &[along])?;
                let viewed = graph.reshape(result, &view.of(&shape))?;
                let place = match node.op {
                    "CUMSUM" => graph.scalar_axis(view.place(along))?,
                    _ => graph.integers(&[view.place(along)])?,
                };
                result = graph.repeat(node, &[viewed, place])?;
            }
            result
        }
        "FULLY_CONNECTED" => {
            let depth = graph.shape(node.inputs[1])[1];
            let rows = if shape.last() == Some(&depth) {
                shape
            } else {
                vec![graph.elements(x) / depth, depth]
            };
            let x = graph.reshape(x, &View::keeping(&rows, &[rows.len() - 1])?.of(&rows))?;
            graph.repeat(node, &[&[x], &node.inputs[1..]].concat())?
        }
        _ => return None,
    };
    Some(vec![result])
}

/// Merges neighbouring axes along which the operands broadcast alike.
fn elementwise(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let shape = graph.shape(node.output());
    let mut operands = node.inputs.clone();
    let full_rank = |graph: &EditableGraph, id: Id| padded(&graph.shape(id), shape.len());
    let mut by_size: Vec<_> = (0..operands.len()).collect();
    by_size.sort_by_key(|at| graph.elements(operands[*at]));
    let view = loop {
        let shapes: Vec<_> = operands.iter().map(|id| full_rank(graph, *id)).collect();
        let pattern =
            |axis: usize| Some(Vec::from_iter(shapes.iter().map(|shape| shape[axis] == 1)));
        if let Some(view) = View::new(&shape, pattern) {
            break view;
        }
        // The pattern alternates too often, so an operand is expanded. With two operands that
        // may not be enough, since the other one can alternate by itself.
        let largest = by_size.pop()?;
        operands[largest] = graph.broadcast(operands[largest], &shape)?;
    };
    let mut viewed = Vec::new();
    for (at, id) in operands.iter().enumerate() {
        let is_number = graph.rank(*id) == 0 && graph.is_constant(*id);
        let earlier = operands[..at].iter().position(|earlier| earlier == id);
        viewed.push(match earlier {
            Some(earlier) => viewed[earlier],
            None if is_number => *id,
            None => graph.reshape(*id, &view.of(&full_rank(graph, *id)))?,
        });
    }
    match node.op {
        "SELECT" => graph.emit("SELECT_V2", &viewed, &[], Like(node.output())),
        _ => graph.repeat(node, &viewed),
    }
}

fn reduce(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let x = node.inputs[0];
    let reduced = graph.axes(node)?;
    let shape = graph.shape(x);
    let is_reduced = |at: usize| reduced.contains(&at);
    let reduce = |graph: &mut EditableGraph, x, places: Vec<usize>| {
        let places = graph.integers(&places)?;
        graph.repeat_with(node, &[x, places], &[1])
    };
    if let Some(view) = View::new(&shape, |at| Some(is_reduced(at))) {
        let reduced_size = |at| if is_reduced(at) { shape[at] } else { 1 };
        let sizes = view.of(&Vec::from_iter((0..shape.len()).map(reduced_size)));
        let places: Vec<_> = (0..GPU_RANK).filter(|at| sizes[*at] > 1).collect();
        if places.is_empty() {
            return Some(x);
        }
        let x = graph.reshape(x, &view.of(&shape))?;
        return reduce(graph, x, places);
    }
    // It takes several steps, so the results between them must not be rounded.
    match node.op {
        "MEAN" => require(graph.data_type(x) == FLOAT32)?,
        "SUM" | "REDUCE_PROD" => require(!graph.is_quantized(x))?,
        _ => {}
    }
    graph.along(x, &reduced, |graph, x, placed| {
        reduce(graph, x, placed.iter().map(|(_, place)| *place).collect())
    })
}

fn pad(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let added = graph.list(node, 1)?;
    let grows = |axis: &usize| added[2 * axis] + added[2 * axis + 1] > 0;
    let grown: Vec<_> = (0..added.len() / 2).filter(grows).collect();
    graph.along(node.inputs[0], &grown, |graph, x, placed| {
        let mut viewed = [0.0; 2 * GPU_RANK];
        for (axis, place) in placed {
            viewed[2 * place] = added[2 * axis] as f64;
            viewed[2 * place + 1] = added[2 * axis + 1] as f64;
        }
        let viewed = graph.constant(INT32, &[GPU_RANK, 2], viewed)?;
        graph.repeat(node, &[&[x, viewed], &node.inputs[2..]].concat())
    })
}

fn join(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let is_pack = node.op == "PACK";
    let mut shape = graph.shape(node.output());
    let along = axis(node.option(usize::from(is_pack)), shape.len())?;
    let view = View::keeping(&shape, &[along])?;
    let part = |id: &Id| {
        shape[along] = if is_pack { 1 } else { graph.shape(*id)[along] };
        graph.reshape(*id, &view.of(&shape))
    };
    let parts: Vec<_> = node.inputs.iter().map(part).collect::<Option<_>>()?;
    let activation = if is_pack { 0 } else { node.option(1) };
    let options = [view.place(along) as i32, activation];
    graph.emit("CONCATENATION", &parts, &options, Like(node.output()))
}

/// Transposes `x` as if it had `shape`. The result has the right values in some shape.
///
/// Brings the axes into place from the front. Each step moves one run of axes forwards, until at
/// most four runs are left to order.
pub fn transpose(
    graph: &mut EditableGraph,
    mut x: Id,
    shape: &[usize],
    order: &[usize],
) -> Option<Id> {
    let mut wanted = order.to_vec();
    wanted.retain(|at| shape[*at] > 1);
    let mut current = wanted.clone();
    current.sort_unstable();
    let size = |axes: &[usize]| axes.iter().map(|at| shape[*at]).product::<usize>();
    while current != wanted {
        let goal = |axis: usize| wanted.iter().take_while(|at| **at != axis).count();
        let runs: Vec<_> = current.chunk_by(|a, b| goal(*a) + 1 == goal(*b)).collect();
        let (mut parts, mut order): (Vec<Vec<usize>>, Vec<usize>);
        if runs.len() <= GPU_RANK {
            parts = vec![Vec::new(); GPU_RANK - runs.len()];
            parts.extend(runs.iter().map(|run| run.to_vec()));
            order = (0..GPU_RANK).collect();
            order.sort_by_key(|part| parts[*part].first().map(|axis| goal(*axis)));
        } else {
            let placed = usize::from(goal(runs[0][0]) == 0);
            let end = runs.len();
            let next = (placed..end).min_by_key(|run| goal(runs[*run][0]))?;
            let ranges = [0..placed, placed..next, next..next + 1, next + 1..end];
            parts = ranges.map(|range| runs[range].concat()).into();
            order = vec![0, 2, 1, 3];
        }
        x = graph.reshape(x, &Vec::from_iter(parts.iter().map(|part| size(part))))?;
        x = graph.apply_list("TRANSPOSE", x, &order)?;
        current = order.iter().flat_map(|part| parts[*part].clone()).collect();
    }
    Some(x)
}
