//! With an integer constant on the left and a tensor of the result's shape on the right, the
//! delegate swaps the two. It computes `x - c` for `c - x`, and says nothing.

use super::*;

pub static RULE: Rule = Rule {
    name: "operand_order",
    summary: "Turns an integer constant into a computed tensor where the GPU would swap the operands.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let order_matters = matches!(node.op, "SUB" | "DIV" | "FLOOR_DIV" | "FLOOR_MOD")
        || matches!(node.op, "LESS" | "LESS_EQUAL" | "GREATER" | "GREATER_EQUAL");
    require(order_matters)?;
    let constant = node.inputs[0];
    let x = node.inputs[1];
    require(graph.data_type(x) == INT32 && graph.is_constant(constant) && !graph.is_constant(x))?;
    require(graph.elements(constant) > 1 && graph.elements(x) == graph.elements(node.output()))?;
    let zeros = graph.apply_number("MUL", x, 0.0)?;
    let computed = graph.apply("ADD", &[zeros, constant])?;
    Some(vec![graph.repeat(node, &[computed, x])?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_cases_that_the_gpu_swaps_change() {
        for (data_type, constant, live, is_swapped) in [
            (INT32, [1, 4], [3, 4], true),
            (INT32, [1, 1], [3, 4], false),
            (INT32, [1, 4], [3, 1], false),
            (FLOAT32, [1, 4], [3, 4], false),
        ] {
            let (mut graph, x) = with_input(data_type, &live);
            let weights = graph.weights(data_type, &constant);
            let y = graph.op("SUB", &[weights, x], &[]);
            graph.assert_rewritten_if(is_swapped, &RULE, y);
        }
    }
}
