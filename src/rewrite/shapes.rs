//! The shapes of a node's results, from its inputs.
//!
//! This is also the check that a node is well formed: a rule may index a node's inputs and axes
//! as its op defines them, because it sees only nodes whose shapes could be inferred.

use super::axes::{axes, axis, broadcast_shape, padded, product, sizes};
use super::graph::{EditableGraph, Node, is_plausible, require};
use super::{ops, slices};

type Shape = Vec<usize>;

/// `None` for an op that is unknown or malformed, or whose shapes depend on the input's values.
pub fn infer(graph: &EditableGraph, node: &Node) -> Option<Vec<Shape>> {
    require(!node.is_opaque && node.inputs.iter().all(|id| graph.tensors[*id].is_static))?;
    let shapes: Vec<_> = node.inputs.iter().map(|id| graph.shape(*id)).collect();
    let results = match node.op {
        "SLICE" if graph.is_live(*node.inputs.get(1)?) => vec![moving_slice(graph, node, &shapes)?],
        "TOPK_V2" => {
            let mut shape = shapes.first()?.clone();
            *shape.last_mut()? = *graph.sizes(node, 1)?.first()?;
            vec![shape; 2]
        }
        "CONV_3D" => vec![volume(node, &shapes)?],
        op if slices::is_slicing(op) => {
            let slices = slices::of(graph, node)?.1;
            slices.into_iter().map(|slice| slice.shape).collect()
        }
        op if ops::is_elementwise(op) => vec![elementwise(op, &shapes)?],
        _ => vec![
            layout(graph, node, &shapes)
                .or_else(|| arithmetic(graph, node, &shapes))
                .or_else(|| image(graph, node, &shapes))?,
        ],
    };
    let is_sound = results.len() == node.outputs.len();
    (is_sound && results.iter().all(|shape| is_plausible(shape))).then_some(results)
}

fn elementwise(op: &str, shapes: &[Shape]) -> Option<Shape> {
    let is_sound = match shapes {
        [_] => ops::is_unary(op),
        [_, _] if ops::is_binary(op) || op == "PRELU" => true,
        [_, _, _] if op == "SELECT_V2" => true,
        // A `SELECT` with a shorter condition picks rows, which is not broadcasting.
        [a, b, c] if op == "SELECT" => (a == b || a.is_empty()) && b == c,
        [first, rest @ ..] => op == "ADD_N" && rest.iter().all(|shape| shape == first),
        [] => false,
    };
    let mut shapes = is_sound.then_some(shapes)?.iter();
    shapes.try_fold(Vec::new(), |so_far, shape| broadcast_shape(&so_far, shape))
}

/// Ops that move or make values.
fn layout(graph: &EditableGraph, node: &Node, shapes: &[Shape]) -> Option<Shape> {
    let list = |input| graph.list(node, input);
    let options = || Vec::from_iter(node.options.iter().copied().map(i64::from));
    let mut shape = shapes.first()?.clone();
    let rank = shape.len();
    match (node.op, shapes) {
        ("DENSIFY" | "ZEROS_LIKE", [_]) => {}
        ("DYNAMIC_UPDATE_SLICE", [whole, part, starts]) => {
            let fits = part.iter().zip(whole).all(|(part, whole)| part <= whole);
            require(fits && part.len() == rank && *starts == [rank])?;
        }
        ("SPACE_TO_BATCH_ND" | "BATCH_TO_SPACE_ND", [_, _, _]) => {
            let blocks = graph.sizes(node, 1)?;
            let margins = graph.sizes(node, 2)?;
            require(blocks.len() + 2 == rank && margins.len() == 2 * blocks.len())?;
            let divided =
                |size: usize, by: usize| size.is_multiple_of(by).then_some(size.checked_div(by)?);
            for (at, (block, margins)) in blocks.iter().zip(margins.chunks(2)).enumerate() {
                let margin = margins[0] + margins[1];
                if node.op == "SPACE_TO_BATCH_ND" {
                    shape[0] = shape[0].checked_mul(*block)?;
                    shape[at + 1] = divided(shape[at + 1] + margin, *block)?;
                } else {
                    shape[0] = divided(shape[0], *block)?;
                    shape[at + 1] = (shape[at + 1] * block).checked_sub(margin)?;
                }
            }
        }
        ("REVERSE_V2", [_, _]) => drop(graph.axes(node)?),
        ("SHAPE", [_]) => shape = vec![rank],
        ("RANK", [_]) => shape.clear(),
        ("FILL", [_, value]) if value.is_empty() => shape = graph.sizes(node, 0)?,
        ("BROADCAST_ARGS", [a, b]) => shape = vec![*a.first()?.max(b.first()?)],
        ("RANGE", [_, _, _]) => {
            let number = |input: usize| graph.values(node.inputs[input])?.iter().next();
            let count = ((number(1)? - number(0)?) / number(2)?).ceil();
            shape = vec![(count >= 0.0).then_some(count as usize)?];
        }
        ("RESHAPE", [_, listed]) if listed.len() == 1 => shape = reshaped(&shape, list(1)?)?,
        ("RESHAPE", [_] | [_, _]) => shape = reshaped(&shape, options())?,
        ("EXPAND_DIMS", [_, _]) => shape.insert(axis(*list(1)?.first()?, rank + 1)?, 1),
        ("SQUEEZE", [input]) => {
            let listed = axes(&options(), rank)?;
            let stays = |at: &usize| input[*at] != 1 || !(listed.is_empty() || listed.contains(at));
            shape = (0..rank).filter(stays).map(|at| input[at]).collect();
        }
        ("BROADCAST_TO", [input, _]) => {
            shape = graph.sizes(node, 1)?;
            broadcast_shape(input, &shape).filter(|both| *both == shape)?;
        }
        ("TRANSPOSE", [input, _]) => {
            let order = graph.permutation(node)?;
            require(order.len() == rank && graph.axes(node)?.len() == rank)?;
            shape = order.iter().map(|at| input[*at]).collect();
        }
        ("TILE", [input, _]) => {
            let times = graph.sizes(node, 1).filter(|times| times.len() == rank)?;
            shape = input.iter().zip(times).map(|(size, n)| size * n).collect();
        }
        ("PAD" | "MIRROR_PAD" | "PADV2", [_, _] | [_, _, _]) => {
            let added = graph.sizes(node, 1)?;
            require(added.len() == 2 * rank)?;
            for (size, added) in shape.iter_mut().zip(added.chunks(2)) {
                *size += added[0] + added[1];
            }
        }
        ("PACK", _) if shapes.iter().all(|other| *other == shape) => {
            shape.insert(axis(node.option(1), rank + 1)?, shapes.len());
        }
        ("CONCATENATION", [_, rest @ ..]) => {
            let along = axis(node.option(0), rank)?;
            for other in rest {
                let agrees = |at| at == along || other[at] == shape[at];
                let added = (other.len() == rank && (0..rank).all(agrees)).then(|| other[along])?;
                shape[along] += added;
            }
        }
        ("GATHER", [input, indices]) => {
            let along = axis(node.option(0), rank)?;
            let batch = usize::try_from(node.option(1)).ok()?;
            require(batch <= along && indices.get(..batch)? == &input[..batch])?;
            shape = [&input[..along], &indices[batch..], &input[along + 1..]].concat();
        }
        ("GATHER_ND", [input, indices]) => {
            let (depth, outer) = indices.split_last()?;
            shape = [outer, input.get(*depth..)?].concat();
        }
        ("EMBEDDING_LOOKUP", [_, table]) if rank == 1 => shape.extend(table.get(1..)?),
        ("ONE_HOT", [_, _, on, off]) if on.is_empty() && off.is_empty() => {
            let depth = *graph.sizes(node, 1)?.first()?;
            shape.insert(axis(node.option(0), rank + 1)?, depth);
        }
        _ => return None,
    }
    Some(shape)
}

/// A `SLICE` whose start is computed.
fn moving_slice(graph: &EditableGraph, node: &Node, shapes: &[Shape]) -> Option<Shape> {
    let counts = graph.sizes(node, 2)?;
    let fits = counts
        .iter()
        .zip(&shapes[0])
        .all(|(count, size)| count <= size);
    (fits && counts.len() == shapes[0].len() && shapes[1] == [counts.len()]).then_some(counts)
}

fn reshaped(from: &[usize], mut to: Vec<i64>) -> Option<Shape> {
    let open = to.iter().position(|size| *size == -1);
    if let Some(open) = open {
        to[open] = 1;
    }
    let mut to = sizes(to).filter(|to| is_plausible(to))?;
    if let Some(open) = open {
        to[open] = product(from).checked_div(product(&to))?;
    }
    (product(&to) == product(from)).then_some(to)
}

/// Ops that compute along axes.
fn arithmetic(graph: &EditableGraph, node: &Node, shapes: &[Shape]) -> Option<Shape> {
    let mut shape = shapes.first()?.clone();
    let rank = shape.len();
    match (node.op, shapes) {
        ("SOFTMAX" | "LOG_SOFTMAX" | "L2_NORMALIZATION", [_]) if rank > 0 => {}
        ("CUMSUM", [_, _]) if graph.axis(node).is_some() => {}
        ("ARG_MAX" | "ARG_MIN", [_, _]) => drop(shape.remove(graph.axis(node)?)),
        (op, [input, _]) if ops::is_reduction(op) => {
            let reduced = graph.axes(node)?;
            let size = |at| {
                if reduced.contains(&at) {
                    (node.option(0) != 0).then_some(1)
                } else {
                    Some(input[at])
                }
            };
            shape = (0..rank).filter_map(size).collect();
        }
        ("FULLY_CONNECTED", [input, weights, ..]) => {
            let [units, depth] = weights[..].try_into().ok()?;
            let keeps_rank = node.option(2) != 0;
            if !keeps_rank {
                shape = reshaped(input, vec![-1, depth as i64])?;
            }
            *shape.last_mut().filter(|last| **last == depth)? = units;
        }
        ("BATCH_MATMUL", [left, right]) => {
            let (left_batch, [rows, depth]) = matrices(left, node.option(0))?;
            let (right_batch, [other_depth, columns]) = matrices(right, node.option(1))?;
            require(depth == other_depth)?;
            shape = broadcast_shape(left_batch, right_batch)?;
            shape.extend([rows, columns]);
        }
        _ => return None,
    }
    Some(shape)
}

/// The leading axes of an operand of `BATCH_MATMUL`, and its rows and columns as they are used.
pub fn matrices(shape: &[usize], transposed: i32) -> Option<(&[usize], [usize; 2])> {
    let (batch, &[a, b]) = shape.split_last_chunk()?;
    Some((batch, if transposed == 0 { [a, b] } else { [b, a] }))
}

/// How many places a window of `size` takes along an axis of `length`.
fn windows(node: &Node, length: usize, size: usize, stride: usize) -> Option<usize> {
    match node.option(0) {
        ops::SAME_PADDING => Some(length.div_ceil(stride)),
        _ => Some((length + 1).checked_sub(size)?.div_ceil(stride)),
    }
}

/// A `CONV_3D`, whose filter is depth, height, width, input channels and output channels.
fn volume(node: &Node, shapes: &[Shape]) -> Option<Shape> {
    let input: [usize; 5] = shapes.first()?[..].try_into().ok()?;
    let filter: [usize; 5] = shapes.get(1)?[..].try_into().ok()?;
    require(filter[3] == input[4])?;
    let option = |field| usize::try_from(node.option(field)).ok().filter(|n| *n > 0);
    let mut shape = vec![input[0]];
    // The strides are listed as depth, width and height, and the dilations four fields later.
    for (axis, field) in [1, 3, 2].into_iter().enumerate() {
        let size = filter[axis].checked_sub(1)? * option(field + 4)? + 1;
        shape.push(windows(node, input[axis + 1], size, option(field)?)?);
    }
    shape.push(filter[4]);
    Some(shape)
}

/// Ops on images: batch, height, width and channels.
fn image(graph: &EditableGraph, node: &Node, shapes: &[Shape]) -> Option<Shape> {
    if node.op == "TRANSPOSE_CONV" {
        return graph.sizes(node, 0);
    }
    let [batch, height, width, channels] = shapes.first()?[..].try_into().ok()?;
    let option = |field| usize::try_from(node.option(field)).ok().filter(|n| *n > 0);
    // Options list the width before the height.
    let slide = |filter: [usize; 2], channels| {
        let height = windows(node, height, filter[0], option(2)?)?;
        let width = windows(node, width, filter[1], option(1)?)?;
        Some(vec![batch, height, width, channels])
    };
    let filter = padded(shapes.get(1).map_or(&[], Vec::as_slice), 4);
    let dilated = |field: usize| {
        let spread = |size: usize, field| Some(size.checked_sub(1)? * option(field)? + 1);
        Some([spread(filter[1], field + 1)?, spread(filter[2], field)?])
    };
    match (node.op, shapes.len()) {
        ("CONV_2D", 2..) if shapes[1].len() == 4 => slide(dilated(4)?, filter[0]),
        ("DEPTHWISE_CONV_2D", 2..) if shapes[1].len() == 4 => slide(dilated(5)?, filter[3]),
        ("AVERAGE_POOL_2D" | "L2_POOL_2D" | "MAX_POOL_2D", 1) => {
            slide([option(4)?, option(3)?], channels)
        }
        ("RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR", 2) => {
            let [height, width] = graph.sizes(node, 1)?.try_into().ok()?;
            Some(vec![batch, height, width, channels])
        }
        ("DEPTH_TO_SPACE", 1) => {
            option(0).map(|n| vec![batch, height * n, width * n, channels / n / n])
        }
        ("SPACE_TO_DEPTH", 1) => {
            let n = option(0)?;
            let channels = channels.checked_mul(n * n)?;
            Some(vec![batch, height / n, width / n, channels])
        }
        _ => None,
    }
}
