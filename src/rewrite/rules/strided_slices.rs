//! The delegate takes a `STRIDED_SLICE` only if it goes forwards, names every axis, keeps them all,
//! and stays inside the tensor.

use super::*;

pub static RULE: Rule = Rule {
    name: "strided_slices",
    summary: "Replaces slices that drop, add, skip or reverse axes by plain ones.",
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "STRIDED_SLICE")?;
    let shape = graph.shape(node.inputs[0]);
    let is_outside = |input: usize| {
        let positions = graph.list(node, input).unwrap_or_default();
        let is_given = |axis: &usize| node.option(input - 1) >> axis & 1 == 0;
        let mut given = (0..positions.len().min(shape.len())).filter(is_given);
        given.any(|axis| positions[axis].unsigned_abs() > shape[axis] as u64)
    };
    let steps = graph.list(node, 3)?;
    let is_refused = (2..5).any(|mask| node.option(mask) != 0)
        || steps.len() != shape.len()
        || steps.iter().any(|step| *step < 0)
        || is_outside(1)
        || is_outside(2);
    is_refused.then(|| graph.slice_like(node))?
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Slices the numbers 0 to 11, in 3 rows of 4.
    fn slice(lists: [&[i32]; 3], masks: [i32; 5]) -> (EditableGraph<'static>, Id) {
        let mut graph = graph();
        let x = graph.numbers(&[3, 4], &Vec::from_iter(0..12));
        let x = graph.op("ABS", &[x], &[]);
        let [begins, ends, steps] = lists.map(|list| graph.numbers(&[list.len()], list));
        let y = graph.op("STRIDED_SLICE", &[x, begins, ends, steps], &masks);
        (graph, y)
    }

    #[test]
    fn results_are_those_of_numpy() {
        let result = |lists, masks| {
            let (graph, y) = slice(lists, masks);
            let new = graph.rewritten(&RULE, y);
            (new.shape(y), new.run(y))
        };
        // x[-1]
        let found = result([&[-1], &[0], &[1]], [0, 0, 0, 0, 1]);
        assert_eq!(found, (vec![4], vec![8.0, 9.0, 10.0, 11.0]));
        // x[..., 1]
        let found = result([&[0, 1], &[0, 2], &[1, 1]], [0, 0, 1, 0, 2]);
        assert_eq!(found, (vec![3], vec![1.0, 5.0, 9.0]));
        // x[1, None, ::-2]
        let found = result([&[1, 0, 0], &[2, 0, 0], &[1, 1, -2]], [4, 4, 0, 2, 1]);
        assert_eq!(found, (vec![1, 2], vec![7.0, 5.0]));
        // x[2:, 1:99:2]
        let found = result([&[2, 1], &[0, 99], &[1, 2]], [0, 1, 0, 0, 0]);
        assert_eq!(found, (vec![1, 2], vec![9.0, 11.0]));
    }

    #[test]
    fn a_plain_one_stays() {
        let (graph, y) = slice([&[0, -3], &[99, 4], &[1, 2]], [0, 1, 0, 0, 0]);
        assert!(graph.after(&RULE, y).is_none());
    }
}
