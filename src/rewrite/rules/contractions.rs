//! `(a[:, None] * b[None]).sum(-1)` is a matrix product, written so that every term is stored
//! first. In a Mamba scan of production size, those terms take 1.5 GiB.

use super::*;

pub static RULE: Rule = Rule {
    name: "contractions",
    summary: "Replaces the SUM of a large product of two broadcast tensors by BATCH_MATMUL.",
    ..Rule::new(Action::Early("SUM", rewrite))
};

/// Fewer terms are left alone, unless their rank is too high for the GPU anyway.
const MANY_TERMS: usize = 1 << 22;

/// The axes of the product that are longer than 1, by the part that they play.
#[derive(Default)]
struct Axes {
    batch: Vec<usize>,
    rows: Vec<usize>,
    columns: Vec<usize>,
    summed: Vec<usize>,
}

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let terms = node.inputs[0];
    let multiply = graph.producer_if("MUL", terms)?.clone();
    require(graph.data_type(terms) == FLOAT32 && multiply.option(0) == 0)?;
    require(graph.is_read_only_by("SUM", terms) && !graph.outputs.contains(&terms))?;
    require(graph.rank(terms) > GPU_RANK || graph.elements(terms) >= MANY_TERMS)?;
    let shape = graph.shape(terms);
    let left_shape = padded(&graph.shape(multiply.inputs[0]), shape.len());
    let right_shape = padded(&graph.shape(multiply.inputs[1]), shape.len());
    let reduced = graph.axes(node)?;
    let mut axes = Axes::default();
    for axis in (0..shape.len()).filter(|at| shape[*at] > 1) {
        let is_in_left = left_shape[axis] > 1;
        let is_in_right = right_shape[axis] > 1;
        let part = if reduced.contains(&axis) {
            require(is_in_left && is_in_right)?;
            &mut axes.summed
        } else if is_in_left && is_in_right {
            &mut axes.batch
        } else if is_in_left {
            &mut axes.rows
        } else {
            &mut axes.columns
        };
        part.push(axis);
    }
    require(!axes.rows.is_empty() && !axes.columns.is_empty() && !axes.summed.is_empty())?;

    let Axes {
        batch,
        rows,
        columns,
        summed,
    } = &axes;
    let left = matrices(
        graph,
        multiply.inputs[0],
        &left_shape,
        [batch, rows, summed],
    )?;
    let right = matrices(
        graph,
        multiply.inputs[1],
        &right_shape,
        [batch, summed, columns],
    )?;
    let result = graph.apply_with("BATCH_MATMUL", &[left, right], &[0, 0])?;
    let kept = [&batch[..], rows, columns].concat();
    let sizes = Vec::from_iter(kept.iter().map(|at| shape[*at]));
    let mut order = Vec::from_iter(0..kept.len());
    order.sort_by_key(|at| kept[*at]);
    Some(vec![rank_4::transpose(graph, result, &sizes, &order)?])
}

/// `x` as a batch of matrices. Each group of its axes is merged into one.
fn matrices(
    graph: &mut EditableGraph,
    x: Id,
    shape: &[usize],
    groups: [&[usize]; 3],
) -> Option<Id> {
    let moved = rank_4::transpose(graph, x, shape, &groups.concat())?;
    let sizes = groups.map(|group| group.iter().map(|at| shape[*at]).product());
    graph.reshape(moved, &padded(&sizes, GPU_RANK))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_terms_of_a_scan_are_never_stored() {
        for (left, right, axes, is_product) in [
            ([1, 5, 1, 3, 4], [1, 1, 6, 3, 4], &[4][..], true),
            ([5, 6, 3, 1, 2], [1, 6, 3, 4, 2], &[1, 4], true),
            ([2, 5, 3, 1, 4], [2, 5, 3, 6, 1], &[1], true),
            ([2, 5, 3, 1, 4], [2, 5, 3, 6, 1], &[3], false),
            ([2, 5, 3, 6, 4], [2, 5, 3, 6, 1], &[1], false),
        ] {
            let (mut graph, a) = with_input(FLOAT32, &left);
            let b = graph.input(FLOAT32, &right);
            let terms = graph.op("MUL", &[a, b], &[]);
            let y = graph.apply_list("SUM", terms, axes).unwrap();
            graph.assert_rewritten_if(is_product, &RULE, y);
            if let Some(new) = graph.after(&RULE, y) {
                let mut tensors = new.nodes.iter().flat_map(Node::tensors);
                assert!(tensors.all(|id| new.elements(id) < graph.elements(terms)));
            }
        }
    }
}
