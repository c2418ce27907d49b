//! An epsilon such as 1e-12 is zero in fp16, so it no longer keeps infinity out of the model.
//!
//! Raising the epsilon would change every result a little. A limit on the result changes only
//! those that fp16 could not have held anyway, which the graph can seldom rule out.

use super::*;

/// The smallest normal fp16 number. Many GPUs treat anything below it as zero.
pub const SMALLEST: f64 = 1.0 / 16384.0;

pub static RULE: Rule = Rule {
    name: "fp16_epsilons",
    summary: "Keeps results finite where an epsilon is too small for fp16.",
    holds: Holds::ForSomeValues(
        "A divisor or a standard deviation below 0.00006 now counts as 0.00006.",
    ),
    when: When::Fp16Fails,
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let guarded = *node.inputs.get(usize::from(node.op == "DIV"))?;
    let is_read_by = |op| graph.is_read_only_by(op, node.output());
    let (limit, bound) = match node.op {
        "RSQRT" if !is_read_by("MINIMUM") => ("MINIMUM", 1.0 / SMALLEST),
        "LOG" if !is_read_by("MAXIMUM") => ("MAXIMUM", tiny_epsilon(graph, guarded)?.ln()),
        "DIV" => {
            tiny_epsilon(graph, graph.input_of("SQRT", guarded).unwrap_or(guarded))?;
            let lowest = graph.range(guarded).low;
            require((0.0..SMALLEST).contains(&lowest))?;
            graph.assume_unless(false);
            let divisor = graph.apply_number("MAXIMUM", guarded, SMALLEST)?;
            return Some(vec![graph.repeat(node, &[node.inputs[0], divisor])?]);
        }
        _ => return None,
    };
    let epsilon = tiny_epsilon(graph, guarded)?;
    let lowest = graph.range(guarded).low;
    graph.assume_unless(match node.op {
        "LOG" => lowest >= epsilon,
        _ => lowest >= SMALLEST * SMALLEST,
    });
    let result = graph.repeat(node, &node.inputs)?;
    graph.readers.insert(result, vec![limit]);
    Some(vec![graph.apply_number(limit, result, bound)?])
}

/// The other operand and the number, if `x` comes from an `op` with a positive number.
pub fn with_number(graph: &EditableGraph, op: &str, x: Id) -> Option<(Id, f64)> {
    let node = graph.producer_if(op, x)?;
    let a = node.inputs[0];
    let b = node.inputs[1];
    let pair = |other, constant| Some((other, graph.scalar(constant)?));
    let (other, number) = pair(a, b).or(pair(b, a))?;
    require(node.option(0) == 0 && number > 0.0 && graph.data_type(x) == FLOAT32)?;
    Some((other, number))
}

fn tiny_epsilon(graph: &EditableGraph, x: Id) -> Option<f64> {
    let x = graph.skip_reshape(x);
    let (_, epsilon) = with_number(graph, "ADD", x).or_else(|| with_number(graph, "MAXIMUM", x))?;
    (epsilon < SMALLEST).then_some(epsilon)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_stay_finite_in_fp16() {
        for op in ["RSQRT", "LOG", "DIV"] {
            let (mut graph, x) = with_input(FLOAT32, &[1, 16]);
            let x = graph.op("RELU", &[x], &[]);
            let guarded = graph.apply_number("ADD", x, 1e-12).unwrap();
            let y = match op {
                "DIV" => graph.op(op, &[x, guarded], &[]),
                _ => {
                    let result = graph.op(op, &[guarded], &[]);
                    graph.op("MUL", &[x, result], &[])
                }
            };
            assert!(graph.run_in_fp16(y).iter().any(|value| value.is_nan()));
            let new = graph.rewritten(&RULE, y);
            let is_finite = new.run_in_fp16(y).into_iter().all(f64::is_finite);
            assert!(is_finite, "{op}");
            // Only the limit on a logarithm is one that the values cannot pass anyway.
            let is_proved = graph.proved(&RULE, y).nodes.len() > graph.nodes.len();
            assert_eq!(is_proved, op == "LOG");
        }
    }

    #[test]
    fn a_divisor_that_may_be_negative_stays() {
        let (mut graph, x) = with_input(FLOAT32, &[1, 16]);
        let guarded = graph.apply_number("ADD", x, 1e-12).unwrap();
        let y = graph.op("DIV", &[x, guarded], &[]);
        assert!(graph.after(&RULE, y).is_none());
    }
}
