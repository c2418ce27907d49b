//! The other rules leave reshapes behind, and each one is a copy on the GPU.

use super::*;

pub static RULE: Rule = Rule {
    name: "cancel_reshapes",
    summary: "Merges reshapes that follow each other, and removes those that change nothing.",
    ..Rule::new(Action::Tidy(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "RESHAPE")?;
    let x = node.inputs[0];
    let y = node.output();
    let is_idle = graph.shape(x) == graph.shape(y) && !graph.outputs.contains(&y);
    Some(vec![graph.before_reshape(x).or(is_idle.then_some(x))?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::apply::sweep;

    #[test]
    fn reshapes_that_cancel_go_but_are_no_reason_to_rewrite() {
        let (mut graph, x) = with_input(FLOAT32, &[2, 3]);
        let reshape = |x, shape| graph.apply_list("RESHAPE", x, shape).unwrap();
        let back = [&[6][..], &[3, 2], &[2, 3]].into_iter().fold(x, reshape);
        let y = graph.op("TANH", &[back], &[]);
        assert!(graph.after(&RULE, y).is_none());
        graph.outputs = vec![y];
        sweep(&mut graph, &[&RULE], &[]);
        assert_eq!((graph.nodes.len(), graph.nodes[0].inputs[0]), (1, x));
    }
}
