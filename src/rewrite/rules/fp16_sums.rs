//! A long sum passes 65504, the largest fp16 number, even if it is divided by a count right after.
//! The mean of the same values is never larger than they are.

use super::*;

pub static RULE: Rule = Rule {
    name: "fp16_sums",
    summary: "Replaces a SUM that is scaled down afterwards by a MEAN, so that fp16 cannot overflow.",
    when: When::Fp16Fails,
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(matches!(node.op, "MUL" | "DIV") && graph.data_type(node.output()) == FLOAT32)?;
    let [mut sum, mut other] = node.inputs[..].try_into().ok()?;
    if node.op == "MUL" && graph.is_constant(sum) {
        std::mem::swap(&mut sum, &mut other);
    }
    let reduction = graph.producer_if("SUM", graph.skip_reshape(sum))?.clone();
    let terms = (graph.elements(reduction.inputs[0]) / graph.elements(sum)) as f64;
    require(terms > 1.0)?;
    let other = match (node.op, graph.scalar(other)) {
        ("MUL", Some(factor)) if factor.abs() < 1.0 => {
            graph.constant(FLOAT32, &graph.shape(other), [factor * terms])?
        }
        ("DIV", Some(divisor)) if divisor.abs() > 1.0 => {
            graph.constant(FLOAT32, &graph.shape(other), [divisor / terms])?
        }
        ("DIV", None) => graph.apply_number("DIV", other, terms)?,
        _ => return None,
    };
    let mean = graph.apply_with("MEAN", &reduction.inputs, &reduction.options)?;
    let mean = graph.reshape(mean, &graph.shape(sum))?;
    Some(vec![graph.repeat(node, &[mean, other])?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_average_that_is_written_as_a_sum_stays_finite() {
        for (op, number) in [("MUL", 1.0 / 4096.0), ("DIV", 4096.0)] {
            let (mut graph, x) = with_input(FLOAT32, &[2, 4096]);
            let x = graph.apply_number("ADD", x, 20.0).unwrap();
            let sum = graph.reduce("SUM", x, &[1]).unwrap();
            let y = graph.apply_number(op, sum, number).unwrap();
            assert!(graph.run_in_fp16(y)[0].is_infinite());
            assert!((graph.rewritten(&RULE, y).run_in_fp16(y)[0] - 20.0).abs() < 0.1);
        }
    }
}
