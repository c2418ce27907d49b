//! The delegate gathers only along one axis, and only with a flat list of indices.

use super::*;
use crate::rewrite::axes::rows;

pub static RULE: Rule = Rule {
    name: "gather",
    summary: "Replaces GATHER_ND and other lookups by a RESHAPE, a SLICE, or a GATHER with flat indices.",
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let mut table = *node.inputs.first()?;
    let mut indices = *node.inputs.get(1)?;
    // Each `depth` indices together pick a place among that many axes, from `first` on.
    let (first, depth) = match node.op {
        "GATHER_ND" => (0, *graph.shape(indices).last()?),
        "GATHER" if node.option(1) != 0 => return Some(vec![gather_in_batches(graph, node)?]),
        "GATHER" if graph.rank(indices) != 1 || graph.rank(table) > GPU_RANK => {
            (axis(node.option(0), graph.rank(table))?, 1)
        }
        "EMBEDDING_LOOKUP" => {
            (table, indices) = (indices, table);
            let is_taken = graph.is_constant(table)
                && graph.rank(table) == 2
                && graph.data_type(table) != INT32;
            require(!is_taken && !graph.is_quantized(table))?;
            (0, 1)
        }
        _ => return None,
    };
    let shape = graph.shape(table);
    let picked = &shape[first..first + depth];
    let parts = [&shape[..first], picked, &shape[first + depth..]];
    let table = graph.reshape(table, &parts.map(product))?;
    let Some(values) = graph.values(indices) else {
        let rows = computed_rows(graph, indices, picked)?;
        return Some(vec![graph.gather(table, 1, rows)?]);
    };
    let rows = rows(values, picked)?;
    if rows.iter().copied().eq(rows[0]..rows[0] + rows.len()) {
        return Some(vec![graph.slice_along(
            table,
            1,
            Cut::new(rows[0], rows.len()),
        )?]);
    }
    let rows = graph.integers(&rows)?;
    Some(vec![graph.gather(table, 1, rows)?])
}

/// Like [`rows`], for indices that are known only at run time.
fn computed_rows(graph: &mut EditableGraph, indices: Id, picked: &[usize]) -> Option<Id> {
    let depth = picked.len();
    let indices = graph.cast(indices, INT32)?;
    if depth == 1 {
        return Some(indices);
    }
    let indices = graph.reshape(indices, &[1, 1, graph.elements(indices) / depth, depth])?;
    let steps = strides(picked).into_iter().map(|step| step as f64);
    let steps = graph.constant(INT32, &[1, 1, 1, depth], steps)?;
    let scaled = graph.apply("MUL", &[indices, steps])?;
    graph.reduce("SUM", scaled, &[3])
}

/// Each batch has indices of its own, which become indices into all batches together.
fn gather_in_batches(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let shape = graph.shape(node.inputs[0]);
    let along = axis(node.option(0), shape.len())?;
    require(along == node.option(1) as usize)?;
    let batches = product(&shape[..along]);
    let width = product(&shape[along + 1..]);
    let indices = graph.cast(node.inputs[1], INT32)?;
    let indices = graph.reshape(indices, &[1, 1, batches, graph.elements(indices) / batches])?;
    let starts = (0..batches).map(|batch| (batch * shape[along]) as f64);
    let starts = graph.constant(INT32, &[1, 1, batches, 1], starts)?;
    let rows = graph.apply("ADD", &[indices, starts])?;
    let table = graph.reshape(node.inputs[0], &[1, batches * shape[along], width])?;
    graph.gather(table, 1, rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constant_indices_take_the_cheapest_op() {
        for (pairs, expected) in [
            (&[0, 0, 0, 1, 1, 0, 1, 1][..], &[][..]),
            (&[0, 1, 1, 0], &["SLICE"]),
            (&[1, 1, 0, 0, 1, 1], &["GATHER"]),
        ] {
            let (mut graph, x) = with_input(FLOAT32, &[2, 2, 3]);
            let indices = graph.numbers(&[1, 1, 1, pairs.len() / 2, 2], pairs);
            let y = graph.op("GATHER_ND", &[x, indices], &[]);
            assert_eq!(graph.rewritten(&RULE, y).ops(), expected);
        }
    }

    #[test]
    fn computed_indices_are_merged_in_the_graph() {
        let (mut graph, x) = with_input(FLOAT32, &[3, 4, 5, 2]);
        let indices = graph.input(INT32, &[2, 6, 3]);
        let y = graph.op("GATHER_ND", &[x, indices], &[]);
        assert_eq!(graph.rewritten(&RULE, y).ops(), ["MUL", "SUM", "GATHER"]);
    }

    #[test]
    fn a_gather_changes_only_if_its_indices_are_not_flat() {
        for (shape, changes) in [(&[2, 4][..], true), (&[], true), (&[4], false)] {
            let mut graph = graph();
            let x = graph.input(FLOAT32, &[2, 3, 5]);
            let indices = graph.input(INT32, shape);
            let y = graph.op("GATHER", &[x, indices], &[1]);
            if changes {
                assert_eq!(graph.rewritten(&RULE, y).ops(), ["GATHER"])
            } else {
                assert!(graph.after(&RULE, y).is_none())
            }
        }
    }
}
