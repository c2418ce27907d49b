//! A converter puts transposes around each op that wants its channels last, and a model's own often
//! follows. Two in a row are one, and none at all if the second undoes the first.

use super::*;

pub static RULE: Rule = Rule {
    name: "cancel_transposes",
    summary: "Merges transposes that follow each other, and removes those that cancel.",
    when: When::Faster,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "TRANSPOSE")?;
    let x = node.inputs[0];
    let (source, order) = merged(graph, x, &graph.permutation(node)?)?;
    if moves_nothing(&graph.shape(source), &order) {
        return Some(vec![source]);
    }
    // If the first transpose is needed anyway, merging saves nothing.
    require(has_one_reader(graph, x))?;
    Some(vec![graph.apply_list("TRANSPOSE", source, &order)?])
}

/// Transposes `x`, merged with a transpose that it comes from.
pub fn transpose(graph: &mut EditableGraph, x: Id, order: &[usize]) -> Option<Id> {
    let shape = graph.shape(x);
    let shape = Vec::from_iter(order.iter().map(|axis| shape[*axis]));
    let (mut result, order) = merged(graph, x, order).unwrap_or((x, order.to_vec()));
    if !moves_nothing(&graph.shape(result), &order) {
        result = graph.apply_list("TRANSPOSE", result, &order)?;
    }
    graph.reshape(result, &shape)
}

/// If `x` comes from a transpose, that one's input, and the one order that does the work of both.
/// A reshape between the two may merge axes, but not split one.
fn merged(graph: &EditableGraph, x: Id, second_order: &[usize]) -> Option<(Id, Vec<usize>)> {
    let first = source_if(graph, "TRANSPOSE", x)?;
    let source = first.inputs[0];
    require(graph.is_same_kind(source, x))?;
    let sizes = graph.shape(source);
    let (mut order, longer): (Vec<_>, Vec<_>) = graph
        .permutation(first)?
        .into_iter()
        .partition(|axis| sizes[*axis] == 1);
    // For each axis of `x`, the axes of the source that it is made of.
    let mut parts = Vec::new();
    let mut longer = longer.into_iter();
    for size in graph.shape(x) {
        let mut axes = Vec::new();
        let mut covered = 1;
        while covered < size {
            let axis = longer.next()?;
            covered *= sizes[axis];
            axes.push(axis);
        }
        require(covered == size)?;
        parts.push(axes);
    }
    order.extend(second_order.iter().flat_map(|axis| &parts[*axis]));
    Some((source, order))
}

/// Whether a transpose leaves every value in its place, so that a reshape does as much.
fn moves_nothing(shape: &[usize], order: &[usize]) -> bool {
    order.iter().filter(|axis| shape[**axis] > 1).is_sorted()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `[1, 2, 3, 4]` with its channels first, then as `shape`, then in this `order`.
    fn chain(shape: &[usize], order: &[usize]) -> (EditableGraph<'static>, Id) {
        let (mut graph, x) = with_input(FLOAT32, &[1, 2, 3, 4]);
        let planes = graph.apply_list("TRANSPOSE", x, &[0, 3, 1, 2]).unwrap();
        let reshaped = graph.reshape(planes, shape).unwrap();
        let moved = graph.apply_list("TRANSPOSE", reshaped, order).unwrap();
        let y = graph.op("TANH", &[moved], &[]);
        (graph, y)
    }

    #[test]
    fn transposes_cancel_or_merge_across_a_reshape() {
        let (graph, y) = chain(&[1, 4, 6], &[0, 2, 1]);
        assert_eq!(graph.rewritten(&RULE, y).ops(), ["TANH"]);
        let (graph, y) = chain(&[8, 3], &[1, 0]);
        assert_eq!(graph.rewritten(&RULE, y).ops(), ["TRANSPOSE", "TANH"]);
    }

    #[test]
    fn a_reshape_that_splits_an_axis_keeps_them_apart() {
        let (graph, y) = chain(&[2, 12], &[1, 0]);
        assert!(graph.after(&RULE, y).is_none());
    }
}
