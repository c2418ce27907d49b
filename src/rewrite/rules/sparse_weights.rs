//! The delegate refuses `DENSIFY`, and then misreads the weights that come out of it.

use super::{Action, Rule};
use crate::model::flat::Table;
use crate::model::tflite::field::{sparse_level, sparsity};
use crate::rewrite::axes::strides;
use crate::rewrite::emit::Kind;
use crate::rewrite::graph::{Data, Graph, Id, Node};

pub static RULE: Rule = Rule {
    cures_output: true,
    ..Rule::new(
        "sparse_weights",
        "Stores sparse weights in full, which makes the file larger.",
        Action::Node(rewrite),
    )
};

fn rewrite(graph: &mut Graph, node: &Node) -> Option<Vec<Id>> {
    let result = match node.op {
        "DENSIFY" => dense(graph, node.inputs[0], node.output())?,
        "FULLY_CONNECTED" => {
            let mut inputs = node.inputs.clone();
            inputs[1] = dense(graph, inputs[1], inputs[1])?;
            graph.repeat(node, &inputs)?
        }
        _ => return None,
    };
    Some(vec![result])
}

fn dense(graph: &mut Graph, sparse: Id, like: Id) -> Option<Id> {
    let Data::Sparse(stored, table) = graph.tensors[sparse].data else {
        return None;
    };
    let shape = graph.shape(sparse);
    let width = graph
        .data_type(sparse)
        .bits()
        .filter(|bits| bits % 8 == 0)? as usize
        / 8;
    graph.afford(&shape)?;
    let positions = positions(&levels(table, &shape)?, graph.elements(sparse))?;
    if positions.len() * width != stored.len() || graph.data_type(sparse) != graph.data_type(like) {
        return None;
    }
    let mut bytes = vec![0; graph.elements(sparse) * width];
    for (position, value) in positions.into_iter().zip(stored.chunks(width)) {
        bytes
            .get_mut(position * width..(position + 1) * width)?
            .copy_from_slice(value);
    }
    Some(graph.constant_from(Kind::Like(like), &shape, bytes))
}

/// One axis in the order of storage. An axis that is split into blocks makes two.
struct Level {
    size: usize,
    /// How far one step along it leads in the dense tensor.
    stride: usize,
    /// For a compressed axis: where each parent's entries start, and the entries' coordinates.
    compressed: Option<(Vec<usize>, Vec<usize>)>,
}

fn levels(table: Table, shape: &[usize]) -> Option<Vec<Level>> {
    let list = |field| {
        Some(
            table
                .numbers::<u32>(field)
                .ok()?
                .map(|at| at as usize)
                .collect::<Vec<_>>(),
        )
    };
    let (order, blocked) = (list(sparsity::TRAVERSAL_ORDER)?, list(sparsity::BLOCK_MAP)?);
    let stored = table.each(sparsity::LEVELS, Ok).ok()?;
    let (mut sizes, mut steps) = (shape.to_vec(), strides(shape));
    for (block, axis) in blocked.into_iter().enumerate() {
        let level = order.iter().position(|at| *at == shape.len() + block)?;
        let size = stored
            .get(level)?
            .number::<u32>(sparse_level::DENSE_SIZE)
            .ok()? as usize;
        sizes.get(axis).filter(|whole| whole.is_multiple_of(size))?;
        sizes.push(size);
        steps.push(steps[axis]);
        sizes[axis] /= size;
        steps[axis] *= size;
    }
    let level = |(axis, level): (&usize, &Table)| {
        let compressed = match level.number::<u8>(sparse_level::FORMAT).ok()? {
            0 => None,
            1 => Some((
                indices(*level, sparse_level::SEGMENTS_TAG)?,
                indices(*level, sparse_level::INDICES_TAG)?,
            )),
            _ => return None,
        };
        let (size, stride) = (*sizes.get(*axis)?, steps[*axis]);
        Some(Level {
            size,
            stride,
            compressed,
        })
    };
    (order.len() == sizes.len() && stored.len() == sizes.len()).then_some(())?;
    order.iter().zip(&stored).map(level).collect()
}

/// Reads a list whose integer type is given by the field `tag`.
fn indices(level: Table, tag: usize) -> Option<Vec<usize>> {
    let list = level.table(tag + 1).ok()??;
    Some(match level.number::<u8>(tag).ok()? {
        1 => list.numbers::<u32>(0).ok()?.map(|at| at as usize).collect(),
        2 => list.numbers::<u16>(0).ok()?.map(usize::from).collect(),
        3 => list.numbers::<u8>(0).ok()?.map(usize::from).collect(),
        _ => return None,
    })
}

/// The position in the dense tensor of each stored value.
fn positions(levels: &[Level], most: usize) -> Option<Vec<usize>> {
    levels.iter().try_fold(vec![0], |parents, level| {
        let mut children = Vec::new();
        for (parent, start) in parents.into_iter().enumerate() {
            let place = |at: usize| start + at * level.stride;
            match &level.compressed {
                None => children.extend((0..level.size).map(place)),
                Some((segments, coordinates)) => {
                    let listed =
                        coordinates.get(*segments.get(parent)?..*segments.get(parent + 1)?)?;
                    listed.iter().all(|at| *at < level.size).then_some(())?;
                    children.extend(listed.iter().copied().map(place));
                }
            }
            (children.len() <= most).then_some(())?;
        }
        Some(children)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks_of_two(coordinates: Vec<usize>) -> [Level; 3] {
        let level = |size, stride, compressed| Level {
            size,
            stride,
            compressed,
        };
        [
            level(3, 4, None),
            level(2, 2, Some((vec![0, 1, 1, 3], coordinates))),
            level(2, 1, None),
        ]
    }

    #[test]
    fn values_in_blocks_find_their_places() {
        let found = positions(&blocks_of_two(vec![1, 0, 1]), 12);
        assert_eq!(found.unwrap(), [2, 3, 8, 9, 10, 11]);
    }

    #[test]
    fn a_coordinate_outside_the_tensor_is_refused() {
        assert!(positions(&blocks_of_two(vec![2, 0, 1]), 12).is_none());
    }
}
