//! The delegate has no `EXPAND_DIMS` or `SQUEEZE`, though both leave the values where they are.
//! It refuses to transpose a vector, and a `SPLIT` into one part makes it abort.

use super::*;

pub static RULE: Rule = Rule {
    name: "reshape_ops",
    summary: "Replaces EXPAND_DIMS, SQUEEZE and other ops that move no value by RESHAPE.",
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    match node.op {
        "EXPAND_DIMS" | "SQUEEZE" => Some(vec![node.inputs[0]]),
        "TRANSPOSE" if graph.rank(node.output()) < 2 => Some(vec![node.inputs[0]]),
        "SPLIT" if node.outputs.len() == 1 => Some(vec![node.inputs[1]]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_in_a_row_become_one_reshape() {
        let mut graph = graph();
        let x = graph.input(FLOAT32, &[1, 3, 2]);
        let last = graph.numbers(&[], &[-1]);
        let expanded = graph.op("EXPAND_DIMS", &[x, last], &[]);
        let y = graph.op("SQUEEZE", &[expanded], &[0]);
        let new = graph.rewritten(&RULE, y);
        assert_eq!((new.nodes.len(), new.nodes[0].op), (1, "RESHAPE"));
        assert_eq!(new.shape(y), [3, 2, 1]);
    }
}
