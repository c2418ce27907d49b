//! The delegate stores channels in fours. Some ops go wrong if the last four is not full: `ARG_MAX`
//! may pick the filler, for instance when all the real values are negative.

use super::*;

pub static RULE: Rule = Rule {
    name: "odd_channels",
    summary: "Mends ARG_MAX, REVERSE_V2 and TOPK_V2 along a last axis whose size is not a multiple of 4.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(matches!(node.op, "ARG_MAX" | "REVERSE_V2" | "TOPK_V2"))?;
    let x = node.inputs[0];
    let mut shape = graph.shape(x);
    let last = shape.len().checked_sub(1)?;
    let size = shape[last];
    require(!size.is_multiple_of(4))?;
    if node.op == "TOPK_V2" {
        require(graph.data_type(x) == FLOAT32)?;
        shape[last] = size.next_multiple_of(4) - size;
        let filler = std::iter::repeat_n(f64::NEG_INFINITY, product(&shape));
        let filler = graph.constant(FLOAT32, &shape, filler)?;
        let filled = graph.concatenate(&[x, filler], last)?;
        return Some(graph.redirect(node, &[filled, node.inputs[1]]));
    }
    let mut axes = graph.axes(node)?;
    // A vector lies along the delegate's batch.
    require(last > 0 && axes.pop() == Some(last))?;
    if node.op == "ARG_MAX" {
        shape.push(1);
        let view = View::keeping(&shape, &[last, last + 1])?;
        let x = graph.reshape(x, &view.of(&shape))?;
        let axis = graph.integers(&[view.place(last)])?;
        return Some(vec![graph.repeat(node, &[x, axis])?]);
    }
    let backwards = graph.integers(&Vec::from_iter((0..size).rev()))?;
    let reversed = graph.gather(x, last, backwards)?;
    if axes.is_empty() {
        return Some(vec![reversed]);
    }
    Some(vec![graph.apply_list("REVERSE_V2", reversed, &axes)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_last_axis_that_leaves_a_gap_is_moved() {
        for op in ["ARG_MAX", "REVERSE_V2"] {
            for (channels, axis, changes) in [(6, 2, true), (8, 2, false), (6, 1, false)] {
                let (mut graph, x) = with_input(FLOAT32, &[2, 3, channels]);
                let y = graph.apply_list(op, x, &[axis]).unwrap();
                graph.assert_rewritten_if(changes, &RULE, y);
            }
        }
    }
}
