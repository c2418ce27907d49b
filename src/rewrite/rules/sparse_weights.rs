//! The delegate refuses `DENSIFY`, and then misreads the weights that come out of it.

use super::*;
use crate::model::flat::{Scalar, Table};
use crate::model::tflite::field::sparse_level::{DENSE_SIZE, FORMAT, INDICES_TAG, SEGMENTS_TAG};
use crate::model::tflite::field::sparsity;

pub static RULE: Rule = Rule {
    name: "sparse_weights",
    summary: "Stores sparse weights in full, which makes the file larger.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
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

fn dense(graph: &mut EditableGraph, sparse: Id, like: Id) -> Option<Id> {
    let Data::Sparse(stored, table) = graph.tensors[sparse].data else {
        return None;
    };
    let shape = graph.shape(sparse);
    let bits = graph.data_type(sparse).bits()? as usize;
    require(bits.is_multiple_of(8) && graph.data_type(sparse) == graph.data_type(like))?;
    graph.work_limit.afford(&shape)?;
    let positions = positions(&stored_axes(table, &shape)?, graph.elements(sparse))?;
    let width = bits / 8;
    require(positions.len() * width == stored.len())?;
    let mut bytes = vec![0; graph.elements(sparse) * width];
    for (position, value) in positions.into_iter().zip(stored.chunks(width)) {
        let place = bytes.get_mut(position * width..(position + 1) * width)?;
        place.copy_from_slice(value);
    }
    Some(graph.add_with(Like(like), &shape, Data::made(bytes)))
}

/// One axis in the order of storage. An axis that is split into blocks makes two.
struct StoredAxis {
    size: usize,
    /// How far one step along it leads in the dense tensor.
    stride: usize,
    /// For a compressed axis: where each parent's entries start, and the entries' coordinates.
    compressed: Option<(Vec<usize>, Vec<usize>)>,
}

fn stored_axes(table: Table, shape: &[usize]) -> Option<Vec<StoredAxis>> {
    let list = |field| numbers::<u32>(table, field);
    let order = list(sparsity::TRAVERSAL_ORDER)?;
    let blocked = list(sparsity::BLOCK_MAP)?;
    let stored = table.tables(sparsity::LEVELS).ok()?;
    let mut sizes = shape.to_vec();
    let mut steps = strides(shape);
    for (block, axis) in blocked.into_iter().enumerate() {
        let level = order.iter().position(|at| *at == shape.len() + block)?;
        let size: u32 = stored.get(level)?.number(DENSE_SIZE).ok()?;
        let size = size as usize;
        sizes.get(axis).filter(|whole| whole.is_multiple_of(size))?;
        sizes.push(size);
        steps.push(steps[axis]);
        sizes[axis] /= size;
        steps[axis] *= size;
    }
    let level = |(axis, level): (&usize, &Table)| {
        let compressed = match level.number::<u8>(FORMAT).ok()? {
            0 => None,
            1 => Some((
                indices(*level, SEGMENTS_TAG)?,
                indices(*level, INDICES_TAG)?,
            )),
            _ => return None,
        };
        Some(StoredAxis {
            size: *sizes.get(*axis)?,
            stride: steps[*axis],
            compressed,
        })
    };
    require(order.len() == sizes.len() && stored.len() == sizes.len())?;
    order.iter().zip(&stored).map(level).collect()
}

/// Reads a list whose integer type is given by the field `tag`.
fn indices(level: Table, tag: usize) -> Option<Vec<usize>> {
    let list = level.table(tag + 1).ok()??;
    match level.number::<u8>(tag).ok()? {
        1 => numbers::<u32>(list, 0),
        2 => numbers::<u16>(list, 0),
        3 => numbers::<u8>(list, 0),
        _ => None,
    }
}

fn numbers<T: Scalar + Into<u32>>(table: Table, field: usize) -> Option<Vec<usize>> {
    let numbers = table.numbers::<T>(field).ok()?;
    Some(numbers.map(|number| number.into() as usize).collect())
}

/// The position in the dense tensor of each stored value.
fn positions(axes: &[StoredAxis], most: usize) -> Option<Vec<usize>> {
    axes.iter().try_fold(vec![0], |parents, axis| {
        let mut children = Vec::new();
        for (parent, start) in parents.into_iter().enumerate() {
            let place = |at: usize| start + at * axis.stride;
            match &axis.compressed {
                None => children.extend((0..axis.size).map(place)),
                Some((segments, coordinates)) => {
                    let listed =
                        coordinates.get(*segments.get(parent)?..*segments.get(parent + 1)?)?;
                    require(listed.iter().all(|at| *at < axis.size))?;
                    children.extend(listed.iter().copied().map(place));
                }
            }
            require(children.len() <= most)?;
        }
        Some(children)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks_of_two(coordinates: Vec<usize>) -> [StoredAxis; 3] {
        let axis = |size, stride, compressed| StoredAxis {
            size,
            stride,
            compressed,
        };
        [
            axis(3, 4, None),
            axis(2, 2, Some((vec![0, 1, 1, 3], coordinates))),
            axis(2, 1, None),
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
