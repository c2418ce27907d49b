//! A constant scale after a layer, such as a vision transformer's layer scale, costs a pass over the
//! result in every run. Scaling the layer's weights and bias once does the same.
//!
//! The file grows by the new weights, since the old ones stay in it.

use super::*;

pub static RULE: Rule = Rule {
    name: "fold_scales",
    summary: "Moves a constant scale into the weights of the layer before it.",
    when: When::Faster,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "MUL" && node.option(0) == 0)?;
    require(graph.data_type(node.output()) == FLOAT32)?;
    let mut operands = either_order(node).into_iter();
    let (x, scale) = operands.find(|(_, scale)| graph.is_constant(*scale))?;
    require(has_one_reader(graph, x) && graph.elements(x) == graph.elements(node.output()))?;
    let layer = graph.producer(past_reshapes(graph, x))?.clone();
    let activation = match layer.op {
        "FULLY_CONNECTED" => layer.option(0),
        "CONV_2D" => layer.option(3),
        _ => return None,
    };
    require(activation == 0)?;

    // Both ops have their output channels first in their weights, and last in their result.
    let channels = graph.shape(layer.inputs[1])[0];
    let mut scales = Vec::from_iter(graph.values(scale)?.iter());
    if let [only] = scales[..] {
        scales = vec![only; channels];
    } else {
        let is_last = |id: Id| graph.shape(id).last() == Some(&channels);
        require(scales.len() == channels && is_last(scale) && is_last(x))?;
    }
    require(scales.iter().all(|scale| scale.is_finite()))?;
    let mut inputs = layer.inputs.clone();
    for input in inputs.iter_mut().skip(1) {
        if *input != graph.omitted {
            *input = scaled(graph, *input, &scales)?;
        }
    }
    Some(vec![graph.repeat(&layer, &inputs)?])
}

/// A copy of float weights, with each slice along their first axis scaled.
fn scaled(graph: &mut EditableGraph, weights: Id, scales: &[f64]) -> Option<Id> {
    // Weights that are stored in fp16 would double in size.
    require(graph.data_type(weights) == FLOAT32 && graph.producer(weights).is_none())?;
    let shape = graph.shape(weights);
    require(shape.first() == Some(&scales.len()))?;
    let slice_length = product(&shape[1..]);
    let values = graph.values(weights)?.iter().enumerate();
    let values = Vec::from_iter(values.map(|(at, value)| value * scales[at / slice_length]));
    graph.constant(FLOAT32, &shape, values)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scaled_layer(options: &[i32], scale_shape: &[usize]) -> (EditableGraph<'static>, Id) {
        let (mut graph, x) = with_input(FLOAT32, &[3, 4]);
        let weights = graph.weights(FLOAT32, &[3, 4]);
        let bias = graph.weights(FLOAT32, &[3]);
        let result = graph.op("FULLY_CONNECTED", &[x, weights, bias], options);
        let result = graph.reshape(result, &[1, 3, 3]).unwrap();
        let scale = graph.weights(FLOAT32, scale_shape);
        let y = graph.op("MUL", &[result, scale], &[]);
        (graph, y)
    }

    #[test]
    fn a_scale_for_each_channel_or_for_all_is_folded() {
        for shape in [&[1, 1, 3][..], &[]] {
            let (graph, y) = scaled_layer(&[], shape);
            assert_eq!(graph.rewritten(&RULE, y).ops(), ["FULLY_CONNECTED"]);
        }
    }

    #[test]
    fn a_scale_for_each_row_or_after_an_activation_stays() {
        const RELU: i32 = 1;
        for (options, shape) in [(&[][..], &[3, 1][..]), (&[RELU], &[3])] {
            let (graph, y) = scaled_layer(options, shape);
            assert!(graph.after(&RULE, y).is_none());
        }
    }
}
