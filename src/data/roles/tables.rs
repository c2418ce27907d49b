//! The operands that are indices or sizes, and how many rows an index can choose from.

use crate::model::{Graph, Node, OpFamily, Tensor};
use crate::runner::wire::Rows;

/// What an operand that is an index or a size may hold.
pub enum Limit {
    /// It reads one of this many rows.
    Reads(u64),
    /// It writes one of this many rows.
    Writes(u64),
    Unknown,
}

pub fn common_rows(one: Rows, other: Rows) -> Option<Rows> {
    let first = one.first.max(other.first);
    let last = one.last.min(other.last);
    (first <= last).then_some(Rows { first, last })
}

/// `None` if that operand of `node` holds ordinary values. `column` is the coordinate that the
/// index gives, if that is known. Where several axes are possible, the shortest counts.
pub fn limit(graph: &Graph, node: &Node, operand: usize, column: Option<usize>) -> Option<Limit> {
    let input = |operand: usize| sizes(table_behind(graph, *node.inputs.get(operand)?));
    let output = || sizes(&graph.tensors[*node.outputs.first()?]);
    let coordinate = |sizes: Vec<u64>| match column {
        Some(column) => sizes.get(column).copied(),
        None => sizes.into_iter().min(),
    };
    let leading_coordinate = |mut sizes: Vec<u64>| {
        let depth = graph.tensors[node.inputs[operand]].shape.last()?.size()?;
        sizes.truncate(depth as usize);
        coordinate(sizes)
    };
    let reads = |rows: Option<u64>| rows.map_or(Limit::Unknown, Limit::Reads);
    let writes = |rows: Option<u64>| rows.map_or(Limit::Unknown, Limit::Writes);
    let first_axis = |operand| input(operand)?.first().copied();
    Some(match (node.name(), operand) {
        ("EMBEDDING_LOOKUP", 0) => reads(first_axis(1)),
        ("EmbedLayerNormalization", 0 | 1) => reads(first_axis(operand + 2)),
        ("GATHER", 1) => reads(gathered_axis(input(0), input(1), output())),
        ("Gather" | "GatherElements" | "GatherBlockQuantized", 1) => {
            reads(input(0).and_then(|sizes| size_on_axis(&sizes, node.axis.unwrap_or(0))))
        }
        ("GATHER_ND" | "GatherND", 1) => reads(input(0).and_then(leading_coordinate)),
        ("STABLEHLO_GATHER", 1) => reads(shortest_changed_axis(input(0), output())),
        ("ONE_HOT", 0) => reads(shortest_changed_axis(output(), input(0))),
        ("SLICE", 1) => reads(window_starts(input(0), output()).and_then(coordinate)),
        ("DYNAMIC_UPDATE_SLICE", 2) => {
            writes(window_starts(input(0), input(1)).and_then(coordinate))
        }
        ("STABLEHLO_DYNAMIC_SLICE", 1..) => {
            reads(window_starts(input(0), output()).and_then(|it| it.get(operand - 1).copied()))
        }
        ("STABLEHLO_DYNAMIC_UPDATE_SLICE", 2..) => {
            writes(window_starts(input(0), input(1)).and_then(|it| it.get(operand - 2).copied()))
        }
        ("SCATTER_ND", 0) => writes(output().and_then(leading_coordinate)),
        ("ScatterND", 1) => writes(input(0).and_then(leading_coordinate)),
        ("ScatterElements", 1) => {
            writes(input(0).and_then(|sizes| size_on_axis(&sizes, node.axis.unwrap_or(0))))
        }
        ("STABLEHLO_SCATTER", 1) => writes(shortest_changed_axis(input(0), input(2))),
        ("FILL" | "RANGE" | "Range" | "ConstantOfShape" | "SPARSE_TO_DENSE", _) => Limit::Unknown,
        ("RESHAPE" | "Reshape" | "TILE" | "Tile" | "BROADCAST_TO" | "Expand", 1..)
        | ("SLICE" | "STRIDED_SLICE" | "Slice" | "PAD" | "Pad" | "TOPK_V2" | "TopK", 1..)
        | ("SEGMENT_SUM" | "REVERSE_SEQUENCE" | "ReverseSequence" | "SPLIT_V", 1..) => {
            Limit::Unknown
        }
        _ => return None,
    })
}

/// ONNX files seldom give the shape of a table after it has been dequantised or cast.
fn table_behind(graph: &Graph, tensor: usize) -> &Tensor {
    let own = &graph.tensors[tensor];
    if own.is_ranked() {
        return own;
    }
    let converts = |node: &&Node| node.family == OpFamily::Conversion && node.outputs == [tensor];
    let source = graph.nodes.iter().find(converts);
    let source = source.and_then(|node| node.inputs.first());
    source.map_or(own, |&source| &graph.tensors[source])
}

fn sizes(tensor: &Tensor) -> Option<Vec<u64>> {
    tensor.shape.iter().map(|dim| dim.size()).collect()
}

/// A negative axis counts from the end.
fn size_on_axis(sizes: &[u64], axis: i64) -> Option<u64> {
    let axis = axis.checked_rem_euclid(sizes.len() as i64)?;
    Some(sizes[axis as usize])
}

/// The result of a gather has the table's shape, with that of the indices in place of one axis.
/// Their batch axes are not repeated.
fn gathered_axis(
    table: Option<Vec<u64>>,
    indices: Option<Vec<u64>>,
    result: Option<Vec<u64>>,
) -> Option<u64> {
    let table = table?;
    let indices = indices?;
    let result = result?;
    let fits = |&axis: &usize| {
        let middle = result.strip_prefix(&table[..axis]);
        let middle = middle.and_then(|rest| rest.strip_suffix(&table[axis + 1..]));
        middle.is_some_and(|middle| indices.ends_with(middle))
    };
    (0..table.len()).filter(fits).map(|axis| table[axis]).min()
}

/// The shortest axis of `whole` that `part` does not have.
fn shortest_changed_axis(whole: Option<Vec<u64>>, part: Option<Vec<u64>>) -> Option<u64> {
    let mut unmatched = whole?;
    for size in part? {
        if let Some(axis) = unmatched.iter().position(|&own| own == size) {
            unmatched.remove(axis);
        }
    }
    unmatched.into_iter().filter(|&size| size > 1).min()
}

/// For each axis of `whole`, the number of places at which `window` can begin.
fn window_starts(whole: Option<Vec<u64>>, window: Option<Vec<u64>>) -> Option<Vec<u64>> {
    let whole = whole?;
    let window = window.filter(|window| window.len() == whole.len())?;
    let starts = |(whole, window): (u64, u64)| Some(whole.checked_sub(window)? + 1);
    whole.into_iter().zip(window).map(starts).collect()
}
