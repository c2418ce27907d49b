//! Converters write a layer norm as up to twelve nodes, and an RMS norm as six. Each is a pass over
//! memory on the GPU, which has one kernel for either norm.
//!
//! With `r = 1 / sqrt(variance + ε)` for each row, these forms are known:
//! `x·r + (0 − mean·r)`, `(x − mean)·r`, and `x·r` where the variance is the mean of `x²`.
//! A division by the root may stand for the product with `r`.

use super::*;

pub static RULE: Rule = Rule {
    name: "fused_norms",
    summary: "Replaces the nodes of a layer norm or an RMS norm by one fused op.",
    caveat: Some(FUSED_OP_CAVEAT),
    when: When::Faster,
    ..Rule::new(Action::Node(rewrite))
};

/// A tensor as rows along its last axis, whatever reshapes it went through.
#[derive(Clone, Copy, PartialEq)]
struct Rows {
    source: Id,
    length: usize,
}

struct Norm {
    input: Rows,
    epsilon: f64,
    /// It subtracts each row's mean, as a layer norm does.
    is_centered: bool,
}

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(graph.data_type(node.output()) == FLOAT32 && node.option(0) == 0)?;
    let norm = match node.op {
        "ADD" => scaled_then_shifted(graph, node)?,
        "MUL" | "DIV" => scaled(graph, node)?,
        _ => return None,
    };
    let Rows { source, length } = norm.input;
    let mut shape = graph.shape(source);
    if shape.last() != Some(&length) || !(2..=GPU_RANK).contains(&shape.len()) {
        shape = vec![1, graph.elements(source) / length, length];
    }
    let x = graph.reshape(source, &shape)?;
    Some(vec![fused(graph, x, &norm)?])
}

/// `x·r + (0 − mean·r)`
fn scaled_then_shifted(graph: &EditableGraph, sum: &Node) -> Option<Norm> {
    either_order(sum).into_iter().find_map(|(scaled, shift)| {
        let product = source_if(graph, "MUL", scaled)?;
        let negation = source_if(graph, "SUB", shift)?;
        require(is_one_for_each_row(graph, shift, scaled))?;
        require(graph.scalar(negation.inputs[0]) == Some(0.0))?;
        let mean_times_factor = source_if(graph, "MUL", negation.inputs[1])?;
        either_order(product).into_iter().find_map(|(x, factor)| {
            require(is_one_for_each_row(graph, factor, x))?;
            let norm = norm_with_root(graph, source_if(graph, "RSQRT", factor)?)?;
            let input = rows(graph, x)?;
            let is_mean_and_factor = |(mean, other): (Id, Id)| {
                averaged_rows(graph, mean).and_then(|it| rows(graph, it)) == Some(input)
                    && past_reshapes(graph, other) == past_reshapes(graph, factor)
            };
            let is_shift = either_order(mean_times_factor)
                .into_iter()
                .any(is_mean_and_factor);
            let has_same_rows = rows(graph, scaled)?.length == input.length;
            (norm.is_centered && norm.input == input && is_shift && has_same_rows).then_some(norm)
        })
    })
}

/// `(x − mean)·r`, or `x·r` for an RMS norm.
fn scaled(graph: &EditableGraph, node: &Node) -> Option<Norm> {
    let (root, orders) = match node.op {
        "MUL" => ("RSQRT", &either_order(node)[..]),
        _ => ("SQRT", &either_order(node)[..1]),
    };
    orders.iter().find_map(|&(x, factor)| {
        require(is_one_for_each_row(graph, factor, x))?;
        let norm = norm_with_root(graph, source_if(graph, root, factor)?)?;
        let input = if norm.is_centered {
            before_centering(graph, x)?
        } else {
            rows(graph, x)?
        };
        (input == norm.input).then_some(norm)
    })
}

/// The norm whose variance and epsilon go into this root.
fn norm_with_root(graph: &EditableGraph, root: &Node) -> Option<Norm> {
    let sum = source_if(graph, "ADD", root.inputs[0])?;
    either_order(sum)
        .into_iter()
        .find_map(|(variance, epsilon)| {
            let epsilon = graph.scalar(epsilon).filter(|epsilon| *epsilon >= 0.0)?;
            let squares = averaged_rows(graph, variance)?;
            let square = graph.producer(past_reshapes(graph, squares))?;
            let (input, is_centered) = match (square.op, &square.inputs[..]) {
                ("SQUARED_DIFFERENCE", &[x, mean]) => (rows_with_mean(graph, x, mean)?, true),
                _ => {
                    let base = base_of_square(graph, square)?;
                    match before_centering(graph, base) {
                        Some(input) => (input, true),
                        None => (rows(graph, base)?, false),
                    }
                }
            };
            require(rows(graph, squares)?.length == input.length)?;
            Some(Norm {
                input,
                epsilon,
                is_centered,
            })
        })
}

fn base_of_square(graph: &EditableGraph, node: &Node) -> Option<Id> {
    match (node.op, &node.inputs[..]) {
        ("SQUARE", &[x]) => Some(x),
        ("MUL", &[x, other]) if x == other && node.option(0) == 0 => Some(x),
        ("POW", &[x, power]) if graph.scalar(power) == Some(2.0) => Some(x),
        _ => None,
    }
}

/// The rows from which `centered` was made by subtracting their means.
fn before_centering(graph: &EditableGraph, centered: Id) -> Option<Rows> {
    let difference = source_if(graph, "SUB", centered)?;
    let input = rows_with_mean(graph, difference.inputs[0], difference.inputs[1])?;
    (rows(graph, centered)?.length == input.length).then_some(input)
}

/// The rows of `x`, if `mean` holds their means.
fn rows_with_mean(graph: &EditableGraph, x: Id, mean: Id) -> Option<Rows> {
    require(is_one_for_each_row(graph, mean, x))?;
    let input = rows(graph, x)?;
    (rows(graph, averaged_rows(graph, mean)?)? == input).then_some(input)
}

/// The tensor whose rows `means` are the means of. A mean may be a sum times `1/n`.
fn averaged_rows(graph: &EditableGraph, means: Id) -> Option<Id> {
    if let Some(mean) = source_if(graph, "MEAN", means) {
        return reduced_rows(graph, mean);
    }
    let product = source_if(graph, "MUL", means)?;
    either_order(product).into_iter().find_map(|(sum, factor)| {
        let x = reduced_rows(graph, source_if(graph, "SUM", sum)?)?;
        let whole = graph.scalar(factor)? * rows(graph, x)?.length as f64;
        ((whole - 1.0).abs() < 1e-6).then_some(x)
    })
}

/// The input of a reduction of the last axis, and of no other that is longer than 1.
fn reduced_rows(graph: &EditableGraph, reduction: &Node) -> Option<Id> {
    let x = reduction.inputs[0];
    let shape = graph.shape(x);
    let mut axes = graph.axes(reduction)?;
    axes.retain(|axis| shape[*axis] > 1);
    (axes == [shape.len().checked_sub(1)?]).then_some(x)
}

fn rows(graph: &EditableGraph, x: Id) -> Option<Rows> {
    Some(Rows {
        source: past_reshapes(graph, x),
        length: *graph.shape(x).last()?,
    })
}

/// Whether `values` broadcasts over `x` with one value for each row.
fn is_one_for_each_row(graph: &EditableGraph, values: Id, x: Id) -> bool {
    let rank = graph.rank(values).max(graph.rank(x));
    let mut expected = padded(&graph.shape(x), rank);
    if let Some(last) = expected.last_mut() {
        *last = 1;
    }
    padded(&graph.shape(values), rank) == expected
}

fn fused(graph: &mut EditableGraph, x: Id, norm: &Norm) -> Option<Id> {
    const LAYER_NORM: i32 = 1;
    let length = norm.input.length;
    let last_axis = graph.rank(x) - 1;
    let mut attributes = flexbuffers::Builder::default();
    let mut map = attributes.start_map();
    map.push("epsilon", norm.epsilon as f32);
    // The model's own scale and bias stay where they are. Converters often fold them into the next layer.
    let mut inputs = vec![x, graph.constant(FLOAT32, &[length], vec![1.0; length])?];
    let mut name = "odml.rms_norm";
    if norm.is_centered {
        name = "odml.group_norm";
        map.push("sub_type", LAYER_NORM);
        map.push("num_groups", 1_i32);
        map.push("channel_axis", last_axis as i32);
        inputs.push(graph.constant(FLOAT32, &[length], vec![0.0; length])?);
    }
    map.end_map();
    graph.composite(name, attributes.take_buffer(), &inputs, |body, inputs| {
        let mut x = inputs[0];
        if norm.is_centered {
            let mean = body.reduce("MEAN", x, &[last_axis])?;
            x = body.apply("SUB", &[x, mean])?;
        }
        let squares = body.apply("SQUARE", &[x])?;
        let variance = body.reduce("MEAN", squares, &[last_axis])?;
        let guarded = body.apply_number("ADD", variance, norm.epsilon)?;
        let factor = body.apply("RSQRT", &[guarded])?;
        let normalized = body.apply("MUL", &[x, factor])?;
        let scaled = body.apply("MUL", &[normalized, inputs[1]])?;
        match inputs.get(2) {
            Some(&bias) => body.apply("ADD", &[scaled, bias]),
            None => Some(scaled),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A layer norm along `axis` of a square input, as litert-torch writes it.
    fn layer_norm(axis: usize, mean_shape: &[usize]) -> (EditableGraph<'static>, Id) {
        let (mut graph, x) = with_input(FLOAT32, &[1, 4, 4]);
        let mean = graph.reduce("MEAN", x, &[0, axis]).unwrap();
        let mean = graph.reshape(mean, mean_shape).unwrap();
        let squares = graph.op("SQUARED_DIFFERENCE", &[x, mean], &[]);
        let variance = graph.reduce("MEAN", squares, &[0, axis]).unwrap();
        let guarded = graph.apply_number("ADD", variance, 1e-5).unwrap();
        let factor = graph.op("RSQRT", &[guarded], &[]);
        let factor = graph.reshape(factor, mean_shape).unwrap();
        let product = graph.op("MUL", &[factor, mean], &[]);
        let zero = graph.constant(FLOAT32, &[], [0.0]).unwrap();
        let shift = graph.op("SUB", &[zero, product], &[]);
        let scaled = graph.op("MUL", &[x, factor], &[]);
        let y = graph.op("ADD", &[scaled, shift], &[]);
        (graph, y)
    }

    #[test]
    fn a_layer_norm_of_the_last_axis_becomes_one_node() {
        let (graph, y) = layer_norm(2, &[1, 4, 1]);
        assert_eq!(
            graph.after(&RULE, y).unwrap().ops(),
            ["STABLEHLO_COMPOSITE"]
        );
    }

    #[test]
    fn statistics_along_or_across_another_axis_are_left_alone() {
        for (axis, mean_shape) in [(1, [1, 1, 4]), (1, [1, 4, 1]), (2, [1, 1, 4])] {
            let (graph, y) = layer_norm(axis, &mean_shape);
            assert!(graph.after(&RULE, y).is_none());
        }
    }

    #[test]
    fn an_rms_norm_must_scale_the_tensor_that_it_measured() {
        for is_same in [true, false] {
            let (mut graph, x) = with_input(FLOAT32, &[3, 8]);
            let other = graph.input(FLOAT32, &[3, 8]);
            let squares = graph.op("SQUARE", &[x], &[]);
            let variance = graph.reduce("MEAN", squares, &[1]).unwrap();
            let guarded = graph.apply_number("ADD", variance, 1e-6).unwrap();
            let root = graph.op("SQRT", &[guarded], &[]);
            let y = graph.op("DIV", &[if is_same { x } else { other }, root], &[]);
            assert_eq!(graph.after(&RULE, y).is_some(), is_same);
        }
    }
}
