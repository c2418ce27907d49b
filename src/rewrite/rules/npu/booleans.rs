//! The NPU's `CAST` to `BOOL` keeps only the lowest byte of the whole part, so 0.5 and 256 become
//! false. It has no kernels that pick or reorder booleans.

use super::*;

pub static RULE: Rule = Rule {
    name: "npu_booleans",
    summary: "Makes booleans by comparing with zero, and moves them around as integers.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(graph.data_type(node.output()) == BOOL)?;
    let mut inputs = node.inputs.clone();
    let numbers = match (node.op, graph.data_type(inputs[0])) {
        ("CAST", FLOAT32 | INT32) => inputs[0],
        ("GATHER" | "REVERSE_V2" | "SLICE" | "STRIDED_SLICE", BOOL) => {
            inputs[0] = graph.cast(inputs[0], INT32)?;
            graph.apply_with(node.op, &inputs, &node.options)?
        }
        _ => return None,
    };
    Some(vec![graph.compare("NOT_EQUAL", numbers, 0.0)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cast_becomes_a_comparison() {
        for data_type in [FLOAT32, INT32] {
            let (mut graph, x) = with_input(data_type, &[2, 9]);
            let y = graph.cast(x, BOOL).unwrap();
            assert_eq!(graph.rewritten(&RULE, y).ops(), ["NOT_EQUAL"]);
        }
    }

    #[test]
    fn booleans_are_gathered_as_integers() {
        let (mut graph, x) = with_input(BOOL, &[2, 9]);
        let places = graph.numbers(&[3], &[8, 0, 4]);
        let y = graph.op("GATHER", &[x, places], &[1]);
        assert_eq!(
            graph.rewritten(&RULE, y).ops(),
            ["CAST", "GATHER", "NOT_EQUAL"]
        );
    }
}
