//! Ops that the delegate has for floats, but not for integers or booleans.

use super::*;

pub static RULE: Rule = Rule {
    name: "integer_ops",
    summary: "Replaces integer ops that the GPU lacks by other integer ops, or by float ones.",
    caveat: Some(
        "An integer that passes through a float is exact up to 2048 in fp16, and up to 16 million in fp32.",
    ),
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = *node.inputs.get(usize::from(node.op == "SPLIT"))?;
    let result = match (node.op, graph.data_type(x)) {
        // The delegate accepts a quantised `UNPACK`, and then crashes.
        ("UNPACK", _) if graph.is_quantized(x) => return graph.slice_like(node),
        _ if graph.is_quantized(x) => return None,
        ("SPLIT" | "SPLIT_V" | "UNPACK", INT32 | BOOL) => return graph.slice_like(node),
        ("TILE", BOOL) => graph.tile(x, &graph.sizes(node, 1)?)?,
        ("SQUARED_DIFFERENCE", INT32) => {
            let difference = graph.apply("SUB", &node.inputs)?;
            graph.apply("MUL", &[difference, difference])?
        }
        ("ARG_MAX" | "ARG_MIN", INT32 | BOOL) => {
            let x = graph.cast(x, FLOAT32)?;
            graph.repeat(node, &[x, node.inputs[1]])?
        }
        ("CUMSUM" | "MIRROR_PAD", INT32) => {
            let x = graph.cast(x, FLOAT32)?;
            let result = graph.apply_with(node.op, &[x, node.inputs[1]], &node.options)?;
            graph.cast(result, INT32)?
        }
        _ => return None,
    };
    Some(vec![result])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_positions_goes_through_floats() {
        let mut graph = graph();
        let x = graph.input(INT32, &[1, 9]);
        let axis = graph.numbers(&[], &[1]);
        let y = graph.op("CUMSUM", &[x, axis], &[]);
        assert_eq!(graph.rewritten(&RULE, y).ops(), ["CAST", "CUMSUM", "CAST"]);
    }

    #[test]
    fn a_squared_difference_stays_in_integers() {
        let mut graph = graph();
        let inputs = [graph.input(INT32, &[4, 3]), graph.input(INT32, &[3])];
        let y = graph.op("SQUARED_DIFFERENCE", &inputs, &[]);
        assert_eq!(graph.rewritten(&RULE, y).ops(), ["SUB", "MUL"]);
    }
}
