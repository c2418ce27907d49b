//! Forms of convolution that the delegate accepts, and gets wrong.

use super::*;

pub static RULE: Rule = Rule {
    name: "convolutions",
    summary: "Takes the stride out of a quantised 1×1 convolution, and regroups grouped and depthwise ones.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

/// The delegate works on this many channels at a time.
const LANES: usize = 4;

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let result = match node.op {
        "CONV_2D" => regrouped(graph, node).or_else(|| without_stride(graph, node))?,
        "DEPTHWISE_CONV_2D" => without_multiplier(graph, node)?,
        _ => return None,
    };
    Some(vec![result])
}

fn is_pointwise(graph: &EditableGraph, node: &Node) -> bool {
    graph.shape(node.inputs[1])[1..3] == [1, 1]
}

/// A 1×1 convolution with quantised weights runs as a `FULLY_CONNECTED`, which has no stride.
fn without_stride(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let mut inputs = node.inputs.clone();
    require(graph.is_packed(inputs[1]) && is_pointwise(graph, node))?;
    require(node.option(1) > 1 || node.option(2) > 1)?;
    let result = graph.shape(node.output());
    let mut cuts = slices::whole(&graph.shape(inputs[0]));
    let mut options = node.options.clone();
    // The options give the stride of the width first.
    for (axis, field) in [(1, 2), (2, 1)] {
        cuts[axis] = Cut {
            start: 0,
            step: options[field].into(),
            count: result[axis],
        };
        options[field] = 1;
    }
    inputs[0] = graph.slice(inputs[0], &cuts)?;
    graph.repeat_with(node, &inputs, &options)
}

/// Groups work only if their sizes are multiples of 4, and with weights that are neither computed
/// nor run as a `FULLY_CONNECTED`. Neighbouring groups are merged, with zeros between them.
fn regrouped(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let mut inputs = node.inputs.clone();
    let [units, height, width, depth] = graph.shape(inputs[1]).try_into().ok()?;
    let channels = graph.shape(inputs[0])[3];
    let groups = channels / depth;
    require(groups > 1 && channels.is_multiple_of(depth) && units.is_multiple_of(groups))?;
    let group_units = units / groups;
    let is_depthwise = depth == 1 && group_units == 1;
    let fits = |merged: &usize| {
        groups.is_multiple_of(*merged)
            && (merged * depth).is_multiple_of(LANES)
            && (merged * group_units).is_multiple_of(LANES)
    };
    let merged = if is_depthwise {
        1
    } else {
        (1..=LANES).find(fits).unwrap_or(groups)
    };
    let is_dense = graph.is_packed(inputs[1]) && is_pointwise(graph, node);
    require(merged > 1 || is_dense || graph.is_live(inputs[1]))?;

    let shape = [units, height, width, merged * depth];
    graph.work_limit.afford(&shape)?;
    let stored = graph.float_constant(inputs[1])?;
    let stored = graph.values(stored)?;
    let weight = |at: usize| {
        let pixel = at / shape[3];
        let group = pixel / (height * width) / group_units;
        let is_own = at % shape[3] / depth == group % merged;
        if is_own {
            stored.get(pixel * depth + at % depth)
        } else {
            0.0
        }
    };
    let weights = Vec::from_iter((0..product(&shape)).map(weight));
    inputs[1] = graph.constant(FLOAT32, &shape, weights)?;
    graph.repeat_in_floats(node, &inputs)
}

/// A channel multiplier works only with a constant filter larger than 1×1. Repeating each channel
/// of the input does the same.
fn without_multiplier(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let mut inputs = node.inputs.clone();
    let units = graph.shape(inputs[1])[3];
    let multiplier = units / graph.shape(inputs[0])[3];
    require(multiplier > 1 && (is_pointwise(graph, node) || graph.is_live(inputs[1])))?;
    let channels = graph.integers(&Vec::from_iter((0..units).map(|at| at / multiplier)))?;
    inputs[0] = graph.gather(inputs[0], 3, channels)?;
    let mut options = node.options.clone();
    options[3] = 1;
    graph.repeat_with(node, &inputs, &options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_merged_until_their_sizes_are_multiples_of_4() {
        for (channels, depth, units, merged_depth) in
            [(8, 2, 16, 4), (6, 2, 9, 6), (8, 4, 8, 4), (8, 1, 8, 1)]
        {
            let (mut graph, x) = with_input(FLOAT32, &[1, 4, 5, channels]);
            let filter = graph.weights(FLOAT32, &[units, 3, 2, depth]);
            let bias = graph.weights(FLOAT32, &[units]);
            let y = graph.op("CONV_2D", &[x, filter, bias], &[0, 2, 1, 1, 1, 1]);
            graph.assert_rewritten_if(merged_depth != depth, &RULE, y);
            if let Some(new) = graph.after(&RULE, y) {
                assert_eq!(new.shape(new.nodes[0].inputs[1])[3], merged_depth);
            }
        }
    }
}
