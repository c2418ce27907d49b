//! Ops that the delegate lacks, or whose options it ignores, spelled out with ops that it has.

use super::*;

pub static RULE: Rule = Rule {
    name: "missing_ops",
    summary: "Builds RELU_0_TO_1, LOG_SOFTMAX, L2_NORMALIZATION, L2_POOL_2D, ADD_N, ARG_MIN and rare forms of SOFTMAX, PRELU, ONE_HOT and CUMSUM from other ops.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

const LACKING: [&str; 5] = [
    "ARG_MIN",
    "L2_NORMALIZATION",
    "L2_POOL_2D",
    "LOG_SOFTMAX",
    "RELU_0_TO_1",
];

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = node.inputs[0];
    let result = match node.op {
        "ADD_N" if node.inputs.len() > 2 => {
            let mut rest = node.inputs[1..].iter();
            rest.try_fold(x, |sum, term| graph.apply("ADD", &[sum, *term]))?
        }
        "CUMSUM" if node.option(0) != 0 || node.option(1) != 0 => cumsum(graph, node)?,
        "ONE_HOT" => one_hot(graph, node)?,
        // The floats come back to this rule.
        op if LACKING.contains(&op) && graph.is_quantized(x) => {
            graph.repeat_in_floats(node, &node.inputs)?
        }
        _ => of_floats(graph, node)?,
    };
    Some(vec![result])
}

fn of_floats(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let x = node.inputs[0];
    require(graph.data_type(x) == FLOAT32)?;
    let last = [graph.rank(x).saturating_sub(1)];
    let one = 1_f32.to_bits() as i32;
    let result = match node.op {
        "RELU_0_TO_1" => {
            let above = graph.apply("RELU", &[x])?;
            graph.apply_number("MINIMUM", above, 1.0)?
        }
        "L2_POOL_2D" if node.option(5) == 0 => {
            let squares = graph.apply("SQUARE", &[x])?;
            let mean = graph.apply_with("AVERAGE_POOL_2D", &[squares], &node.options)?;
            graph.apply("SQRT", &[mean])?
        }
        "LOG_SOFTMAX" => {
            let largest = graph.reduce("REDUCE_MAX", x, &last)?;
            let shifted = graph.apply("SUB", &[x, largest])?;
            let powers = graph.apply("EXP", &[shifted])?;
            let sum = graph.reduce("SUM", powers, &last)?;
            let logarithm = graph.apply("LOG", &[sum])?;
            graph.apply("SUB", &[shifted, logarithm])?
        }
        "L2_NORMALIZATION" if node.option(0) == 0 => {
            const SHORTEST: f64 = 1e-6;
            let squares = graph.apply("SQUARE", &[x])?;
            let sum = graph.reduce("SUM", squares, &last)?;
            let length = graph.apply("SQRT", &[sum])?;
            let length = graph.apply_number("MAXIMUM", length, SHORTEST)?;
            graph.apply("DIV", &[x, length])?
        }
        "ARG_MIN" => {
            let inputs = [graph.apply("NEG", &[x])?, node.inputs[1]];
            graph.emit("ARG_MAX", &inputs, &node.options, Like(node.output()))?
        }
        "SOFTMAX" if node.option(0) != one => {
            let beta = f32::from_bits(node.option(0) as u32);
            let scaled = graph.apply_number("MUL", x, beta.into())?;
            graph.repeat_with(node, &[scaled], &[one])?
        }
        "PRELU" if !has_gpu_slopes(graph, x, node.inputs[1]) => {
            let above = graph.apply("RELU", &[x])?;
            let below = graph.apply_number("MINIMUM", x, 0.0)?;
            let below = graph.apply("MUL", &[below, node.inputs[1]])?;
            graph.apply("ADD", &[above, below])?
        }
        _ => return None,
    };
    Some(result)
}

/// The delegate's own takes only the last axis of a vector or a matrix, and only floats.
fn one_hot(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let [x, _, on, off] = node.inputs[..].try_into().ok()?;
    let is_taken = node.option(0) == -1 && graph.rank(x) <= 2 && graph.data_type(on) == FLOAT32;
    require(!is_taken && graph.data_type(x) == INT32)?;
    let shape = graph.shape(node.output());
    let along = axis(node.option(0), shape.len())?;
    let x = graph.reshape(
        x,
        &[1, product(&shape[..along]), 1, product(&shape[along + 1..])],
    )?;
    let depth = shape[along];
    let classes = graph.constant(INT32, &[1, 1, depth, 1], (0..depth).map(|at| at as f64))?;
    let is_on = graph.emit("EQUAL", &[x, classes], &[], Plain(BOOL))?;
    graph.emit("SELECT_V2", &[is_on, on, off], &[], Like(node.output()))
}

/// The delegate wants a constant slope for each channel, or for each element of an image.
fn has_gpu_slopes(graph: &EditableGraph, x: Id, slopes: Id) -> bool {
    let shape = graph.shape(x);
    let count = graph.elements(slopes);
    let is_per_channel = shape.last() == Some(&count) && graph.shape(slopes).last() == Some(&count);
    let is_per_element = shape.len() == 4 && count == product(&shape[1..]);
    graph.is_constant(slopes) && shape.len() > 1 && (is_per_channel || is_per_element)
}

/// The delegate ignores `exclusive` and `reverse`, and says nothing.
fn cumsum(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let is_exclusive = node.option(0) != 0;
    let is_reversed = node.option(1) != 0;
    let along = graph.axis(node)?;
    graph.along(node.inputs[0], &[along], |graph, mut x, placed| {
        let place = placed[0].1;
        let shape = graph.shape(x);
        let axis = graph.integers(&[place])?;
        if is_reversed {
            x = graph.apply("REVERSE_V2", &[x, axis])?;
        }
        if is_exclusive {
            // Shifting by one is exact, where subtracting `x` from the sums would not be.
            let added = (0..8).map(|at| f64::from(at == 2 * place));
            let added = graph.constant(INT32, &[4, 2], added)?;
            let padded = graph.apply("PAD", &[x, added])?;
            x = graph.slice(padded, &slices::whole(&shape))?;
        }
        let scalar = graph.scalar_axis(place)?;
        let sums = graph.repeat_with(node, &[x, scalar], &[0, 0])?;
        if is_reversed {
            graph.apply("REVERSE_V2", &[sums, axis])
        } else {
            Some(sums)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pairs of values before and after `op`, on one row.
    fn row_through(op: &'static str) -> Vec<(f64, f64)> {
        let (mut graph, x) = with_input(FLOAT32, &[1, 5]);
        let y = graph.op(op, &[x], &[]);
        let new = graph.after(&RULE, y).unwrap();
        new.run(x).into_iter().zip(new.run(y)).collect()
    }

    #[test]
    fn log_softmax_and_l2_normalization_follow_their_definitions() {
        let row = row_through("LOG_SOFTMAX");
        let sum: f64 = row.iter().map(|(x, _)| x.exp()).sum();
        assert!(row.iter().all(|(x, y)| (x - sum.ln() - y).abs() < 1e-5));
        let row = row_through("L2_NORMALIZATION");
        let length = row.iter().map(|(x, _)| x * x).sum::<f64>().sqrt();
        assert!(row.iter().all(|(x, y)| (x / length - y).abs() < 1e-5));
    }

    #[test]
    fn options_that_the_gpu_lacks_become_ops() {
        let (mut graph, x) = with_input(FLOAT32, &[3, 5]);
        let axis = graph.numbers(&[], &[0]);
        let slope = graph.weights(FLOAT32, &[1]);
        let ops_for = |op, inputs: &[Id], options: &[i32]| {
            let mut graph = graph.clone();
            let y = graph.op(op, inputs, options);
            graph.rewritten(&RULE, y).ops().join(" ")
        };
        let beta = 2_f32.to_bits() as i32;
        assert_eq!(ops_for("SOFTMAX", &[x], &[beta]), "MUL SOFTMAX");
        assert_eq!(ops_for("ADD_N", &[x, x, x], &[]), "ADD ADD");
        assert_eq!(ops_for("PRELU", &[x, slope], &[]), "RELU MINIMUM MUL ADD");
        let ops = ops_for("CUMSUM", &[x, axis], &[1, 1]);
        assert_eq!(ops, "REVERSE_V2 PAD SLICE CUMSUM REVERSE_V2");
    }
}
