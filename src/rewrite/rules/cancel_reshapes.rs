//! The other rules leave reshapes behind, and each one is a copy on the GPU.

use super::{Action, Rule};
use crate::rewrite::graph::{Graph, Id, Node};

pub static RULE: Rule = Rule::new(
    "cancel_reshapes",
    "Merges reshapes that follow each other, and removes those that change nothing.",
    Action::Tidy(rewrite),
);

fn rewrite(graph: &mut Graph, node: &Node) -> Option<Vec<Id>> {
    if node.op != "RESHAPE" {
        return None;
    }
    let (x, y) = (node.inputs[0], node.output());
    let is_idle = graph.shape(x) == graph.shape(y) && !graph.outputs.contains(&y);
    Some(vec![graph.before_reshape(x).or(is_idle.then_some(x))?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::apply::{Counts, sweep};
    use crate::rewrite::testing::*;

    #[test]
    fn reshapes_that_cancel_go_but_are_no_reason_to_rewrite() {
        let mut graph = graph();
        let x = graph.input(FLOAT32, &[2, 3]);
        let shapes = [&[6][..], &[3, 2], &[2, 3]];
        let back = shapes
            .iter()
            .fold(x, |x, shape| graph.copy(x, shape).unwrap());
        let y = graph.op("TANH", &[back], &[]);
        assert!(graph.after(&RULE, y).is_none());
        graph.outputs = vec![y];
        sweep(&mut graph, &[&RULE], &mut Counts::new());
        assert_eq!((graph.nodes.len(), graph.nodes[0].inputs[0]), (1, x));
    }
}
