//! Apart from `ADD` and `MUL`, the delegate refuses an op that has one tensor as both operands.

use super::*;

pub static RULE: Rule = Rule {
    name: "same_operands",
    summary: "Gives an op that reads one tensor twice a copy as its second operand.",
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = node.inputs[0];
    require(ops::is_binary(node.op) && !matches!(node.op, "ADD" | "MUL") && node.inputs[1] == x)?;
    // `x / x` cannot become the constant 1, because zero and infinity give NaN.
    let copy = graph.copy(x)?;
    Some(vec![graph.repeat(node, &[x, copy])?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_outlasts_the_removal_of_reshapes() {
        let (mut graph, x) = with_input(FLOAT32, &[2, 3]);
        let quotient = graph.op("DIV", &[x, x], &[]);
        let square = graph.op("MUL", &[x, x], &[]);
        let new = graph.rewritten(&RULE, quotient);
        assert_eq!(new.nodes[1].inputs, [x, new.nodes[0].output()]);
        graph.nodes.remove(0);
        assert!(graph.after(&RULE, square).is_none());
    }
}
