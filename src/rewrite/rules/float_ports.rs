//! Android's OpenCL delegate does not fill a quantised output port, but it does fill a float one.

use super::*;

pub static RULE: Rule = Rule {
    name: "float_ports",
    summary: "Gives a quantised model float32 inputs and outputs, and converts them inside the model.",
    caveat: Some("Your program must now use float32 for these inputs and outputs."),
    when: When::OnRequest,
    ..Rule::new(Action::Ports(rewrite))
};

fn rewrite(graph: &mut EditableGraph) -> Vec<&'static str> {
    let mut changed = Vec::new();
    for port in graph.inputs.clone() {
        if let Some(inner) = move_inside(graph, port) {
            let quantize = graph.convert("QUANTIZE", port, inner);
            graph.nodes.insert(0, quantize);
            changed.push("input");
        }
    }
    for port in graph.outputs.clone() {
        if let Some(inner) = move_inside(graph, port) {
            graph.nodes.push(graph.convert("DEQUANTIZE", inner, port));
            changed.push("output");
        }
    }
    changed
}

/// Makes a quantised port a float one, and returns the quantised tensor that the nodes now use.
fn move_inside(graph: &mut EditableGraph, port: Id) -> Option<Id> {
    let tensor = graph.tensors[port].clone();
    let is_8_bit = matches!(tensor.data_type, DataType::Int(8) | DataType::UInt(8));
    require(is_8_bit && tensor.has_one_scale() && matches!(tensor.data, Data::Runtime))?;
    let inner = graph.add(tensor);
    for node in &mut graph.nodes {
        let uses = node.inputs.iter_mut().chain(&mut node.outputs);
        uses.filter(|id| **id == port).for_each(|id| *id = inner);
    }
    let port = &mut graph.tensors[port];
    port.data_type = FLOAT32;
    port.quantization = None;
    port.is_edited = true;
    Some(inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_keep_their_numbers_and_the_inside_stays_quantized() {
        let (mut graph, x) = with_input(DataType::Int(8), &[1, 4]);
        let scale = 0.5;
        let zero_point = 3;
        graph.tensors[x].quantization = Some(Quantization::PerTensor { scale, zero_point });
        let y = graph.op("RELU", &[x], &[]);
        let new = graph.after(&RULE, y).unwrap();
        assert_eq!(new.ops(), ["QUANTIZE", "RELU", "DEQUANTIZE"]);
        assert_eq!((new.nodes[0].inputs[0], new.nodes[2].output()), (x, y));
        assert_eq!([x, y].map(|port| new.data_type(port)), [FLOAT32; 2]);
        assert!(new.is_quantized(new.nodes[1].inputs[0]) && !new.is_quantized(x));
    }

    #[test]
    fn token_numbers_are_not_quantized_values() {
        let (mut graph, x) = with_input(DataType::Int(8), &[1, 4]);
        let y = graph.cast(x, FLOAT32).unwrap();
        assert!(graph.after(&RULE, y).is_none());
    }
}
