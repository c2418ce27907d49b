//! The NPU may pad the channels of a computed tensor with zeros, whatever value `PADV2` asks for.
//! EfficientViT pads with ones, and divides by the result.

use super::*;

pub static RULE: Rule = Rule {
    name: "npu_pad_values",
    summary: "Replaces a PADV2 of the last axis by CONCATENATION, unless it pads with zeros.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "PADV2" && graph.scalar(*node.inputs.get(2)?)? != 0.0)?;
    require(graph.shape(node.inputs[0]).last() != graph.shape(node.output()).last())?;
    Some(vec![pads::as_concatenation(graph, node)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_channels_that_are_padded_with_a_value_change() {
        for (added, value, changes) in [
            ([0, 1, 2, 1], 1.0, true),
            ([0, 0, 0, 1], 0.0, false),
            ([1, 1, 0, 0], 1.0, false),
        ] {
            let (mut graph, x) = with_input(FLOAT32, &[3, 4]);
            let added = graph.numbers(&[2, 2], &added);
            let value = graph.constant(FLOAT32, &[], [value]).unwrap();
            let y = graph.op("PADV2", &[x, added, value], &[]);
            graph.assert_rewritten_if(changes, &RULE, y);
        }
    }
}
