//! The square of anything above 256 is infinite in fp16, and that of anything below 0.008 is lost.
//!
//! With `m` the largest magnitude in a row, `sqrt(mean(x²) + ε)` equals
//! `m · sqrt(mean((x/m)²) + (√ε/m)²)`, in which nothing exceeds 2. That holds for any input.

use super::fp16_epsilons::{SMALLEST, with_number};
use super::*;

pub static RULE: Rule = Rule {
    name: "fp16_norms",
    summary: "Scales each row of a normalisation down before it is squared, so that fp16 cannot overflow.",
    when: When::Fp16Fails,
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(matches!(node.op, "RSQRT" | "SQRT") && graph.data_type(node.output()) == FLOAT32)?;
    let peel =
        |op, x, neutral| with_number(graph, op, graph.skip_reshape(x)).unwrap_or((x, neutral));
    let (variance, epsilon) = peel("ADD", node.inputs[0], 0.0);
    let (sum, factor) = peel("MUL", variance, 1.0);
    let reduction = graph.producer(graph.skip_reshape(sum))?.clone();
    require(matches!(reduction.op, "MEAN" | "SUM"))?;
    let shape = graph.shape(reduction.inputs[0]);
    let reduced = graph.axes(&reduction)?;
    let x = squared(graph, graph.skip_reshape(reduction.inputs[0]))?;
    require(before_scaling(graph, x).is_none())?;
    let x = graph.reshape(x, &shape)?;

    let magnitudes = graph.apply("ABS", &[x])?;
    let largest = graph.reduce("REDUCE_MAX", magnitudes, &reduced)?;
    let scale = graph.apply_number("MAXIMUM", largest, epsilon.sqrt().max(SMALLEST))?;
    let scaled = graph.apply("DIV", &[x, scale])?;
    let squares = graph.apply("SQUARE", &[scaled])?;
    let mut variance = graph.reduce(reduction.op, squares, &reduced)?;
    if factor != 1.0 {
        variance = graph.apply_number("MUL", variance, factor)?;
    }
    if epsilon > 0.0 {
        let root = graph.constant(FLOAT32, &[], [epsilon.sqrt()])?;
        let root = graph.apply("DIV", &[root, scale])?;
        let epsilon = graph.apply("SQUARE", &[root])?;
        variance = graph.apply("ADD", &[variance, epsilon])?;
    }
    let root = graph.apply(node.op, &[variance])?;
    let unscale = if node.op == "SQRT" { "MUL" } else { "DIV" };
    Some(vec![graph.apply(unscale, &[root, scale])?])
}

/// The tensor that `squares` holds the squares of.
fn squared(graph: &mut EditableGraph, squares: Id) -> Option<Id> {
    let node = graph.producer(squares)?.clone();
    match (node.op, &node.inputs[..]) {
        ("SQUARE", &[x]) => Some(x),
        ("MUL", &[a, b]) if a == b && node.option(0) == 0 => Some(a),
        ("POW", &[x, power]) if graph.scalar(power) == Some(2.0) => Some(x),
        ("SQUARED_DIFFERENCE", inputs) => graph.apply("SUB", inputs),
        _ => None,
    }
}

/// If this rule has already scaled `x`, the magnitudes whose maximum it was divided by.
fn before_scaling(graph: &EditableGraph, x: Id) -> Option<Id> {
    let scale = graph.producer_if("DIV", graph.skip_reshape(x))?.inputs[1];
    let largest = graph.input_of("MAXIMUM", graph.skip_reshape(scale))?;
    graph.input_of("REDUCE_MAX", graph.skip_reshape(largest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layer_norm(magnitude: f64, epsilon: f64) -> (EditableGraph<'static>, Id) {
        let (mut graph, x) = with_input(FLOAT32, &[1, 3, 16]);
        let x = graph.apply_number("MUL", x, magnitude).unwrap();
        let mean = graph.reduce("MEAN", x, &[2]).unwrap();
        let squares = graph.op("SQUARED_DIFFERENCE", &[x, mean], &[]);
        let variance = graph.reduce("MEAN", squares, &[2]).unwrap();
        let guarded = graph.apply_number("ADD", variance, epsilon).unwrap();
        let factor = graph.op("RSQRT", &[guarded], &[]);
        let y = graph.op("MUL", &[x, factor], &[]);
        (graph, y)
    }

    #[test]
    fn large_and_small_rows_are_right_in_fp16() {
        for (magnitude, epsilon) in [(1000.0, 1e-6), (0.003, 1e-6), (0.003, 1e-12)] {
            let (graph, y) = layer_norm(magnitude, epsilon);
            let is_right = |found: Vec<f64>| {
                let mut pairs = found.iter().zip(graph.run(y));
                pairs.all(|(found, expected)| (found - expected).abs() < 0.03)
            };
            assert!(!is_right(graph.run_in_fp16(y)));
            let new = graph.rewritten(&RULE, y);
            assert!(is_right(new.run_in_fp16(y)), "{magnitude} {epsilon}");
        }
    }
}
