//! With an integer constant on the left and a tensor of the result's shape on the right, the
//! delegate swaps the two. It computes `x - c` for `c - x`, and says nothing.

use super::{Action, Rule};
use crate::rewrite::graph::{Graph, INT32, Id, Node};

pub static RULE: Rule = Rule {
    cures_output: true,
    ..Rule::new(
        "operand_order",
        "Turns an integer constant into a computed tensor where the GPU would swap the operands.",
        Action::Node(rewrite),
    )
};

fn rewrite(graph: &mut Graph, node: &Node) -> Option<Vec<Id>> {
    let &[constant, x] = &node.inputs[..] else {
        return None;
    };
    #[rustfmt::skip]
    let order_matters = matches!(node.op,
        "SUB" | "DIV" | "FLOOR_DIV" | "FLOOR_MOD" | "LESS" | "LESS_EQUAL" | "GREATER" | "GREATER_EQUAL");
    let is_swapped = order_matters
        && graph.data_type(x) == INT32
        && (graph.is_constant(constant) && !graph.is_constant(x))
        && graph.elements(constant) > 1
        && graph.elements(x) == graph.elements(node.output());
    if !is_swapped {
        return None;
    }
    let zeros = graph.apply_number("MUL", x, 0.0)?;
    let computed = graph.apply("ADD", &[zeros, constant])?;
    Some(vec![graph.repeat(node, &[computed, x])?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::testing::*;

    #[test]
    fn only_the_cases_that_the_gpu_swaps_change() {
        for (data_type, constant, live, is_swapped) in [
            (INT32, [1, 4], [3, 4], true),
            (INT32, [1, 1], [3, 4], false),
            (INT32, [1, 4], [3, 1], false),
            (FLOAT32, [1, 4], [3, 4], false),
        ] {
            let mut graph = graph();
            let inputs = [
                graph.weights(data_type, &constant),
                graph.input(data_type, &live),
            ];
            let y = graph.op("SUB", &inputs, &[]);
            let healthy = if is_swapped {
                graph.rewritten(&RULE, y)
            } else {
                graph
            };
            assert!(healthy.after(&RULE, y).is_none());
        }
    }
}
