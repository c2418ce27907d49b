//! The delegate has no `CONV_3D`. With the frames as the batch, and the frames under the filter
//! side by side as channels, it is a `CONV_2D`.

use super::*;

pub static RULE: Rule = Rule {
    name: "conv_3d",
    summary: "Replaces CONV_3D by CONV_2D over neighbouring frames.",
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "CONV_3D" && graph.data_type(node.inputs[0]) == FLOAT32)?;
    let [batch, frames, height, width, channels] = graph.shape(node.inputs[0]).try_into().ok()?;
    let [taps, rows, columns, _, units] = graph.shape(node.inputs[1]).try_into().ok()?;
    let results = graph.shape(node.output())[1];
    let stride = node.option(1) as usize;
    let dilation = node.option(5) as usize;

    let mut x = graph.reshape(node.inputs[0], &[batch, frames, height * width, channels])?;
    let missing = ((results - 1) * stride + (taps - 1) * dilation + 1).saturating_sub(frames);
    if missing > 0 {
        x = graph.pad(
            x,
            &[[0, 0], [missing / 2, missing - missing / 2], [0, 0], [0, 0]],
        )?;
    }
    let tap = |tap: usize| {
        let cut = Cut {
            start: tap * dilation,
            step: stride as i64,
            count: results,
        };
        graph.slice_along(x, 1, cut)
    };
    let parts: Vec<_> = (0..taps).map(tap).collect::<Option<_>>()?;
    let x = graph.concatenate(&parts, 3)?;
    let x = graph.reshape(x, &[batch * results, height, width, taps * channels])?;

    let stored = graph.float_constant(node.inputs[1])?;
    let stored = graph.values(stored)?;
    let depth = taps * channels;
    let weight = |at: usize| {
        let unit = at / depth / (rows * columns);
        let pixel = at / depth % (rows * columns);
        let tap = at % depth / channels;
        stored.get(((tap * rows * columns + pixel) * channels + at % channels) * units + unit)
    };
    let weights = Vec::from_iter((0..stored.len()).map(weight));
    let weights = graph.constant(FLOAT32, &[units, rows, columns, depth], weights)?;
    let bias = graph.bias_of(node)?;
    // The options of `CONV_2D` are the same, without the stride and the dilation of the frames.
    let options = [0, 2, 3, 4, 6, 7].map(|field| node.option(field));
    Some(vec![graph.apply_with(
        "CONV_2D",
        &[x, weights, bias],
        &options,
    )?])
}
