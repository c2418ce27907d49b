//! The quantiser stores any constant operand of a `BATCH_MATMUL` with one scale per column, which
//! the CPU's kernel reads only on the right, and only beside floats. Elsewhere its results are all
//! zero, or NaN.

use super::*;

pub static RULE: Rule = Rule {
    name: "matmul_scales",
    summary: "Runs a BATCH_MATMUL in floats where the CPU's kernel misreads a constant's scales.",
    when: When::CpuFails,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "BATCH_MATMUL")?;
    let has_several_scales = |input: usize| graph.tensors[node.inputs[input]].has_several_scales();
    require(has_several_scales(0) || (has_several_scales(1) && graph.is_quantized(node.output())))?;
    Some(vec![graph.repeat_in_floats(node, &node.inputs)?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::graph::Scales;

    #[test]
    fn each_column_gets_its_own_scale() {
        let (mut graph, x) = with_input(DataType::Int(8), &[3, 2]);
        graph.tensors[x].quantization = Some(Quantization::PerTensor {
            scale: 0.5,
            zero_point: 0,
        });
        let weights = graph
            .constant(DataType::Int(8), &[2, 2], [1.0, 2.0, 3.0, -4.0])
            .unwrap();
        graph.tensors[weights].quantization = Some(Quantization::PerChannel);
        graph.tensors[weights].scales = Scales::Made {
            scales: [1.0, 0.25].into(),
            axis: 1,
        };
        let y = graph.op("BATCH_MATMUL", &[x, weights], &[]);
        let new = graph.after(&RULE, y).unwrap();
        assert_eq!(new.ops(), ["DEQUANTIZE", "BATCH_MATMUL", "QUANTIZE"]);
        let floats = new.values(new.nodes[1].inputs[1]).unwrap();
        assert_eq!(Vec::from_iter(floats.iter()), [1.0, 0.5, 3.0, -1.0]);
    }
}
