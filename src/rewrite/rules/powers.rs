//! The delegate's `POW` goes through a logarithm, which gives NaN for a negative base. Only squares
//! and cubes are multiplied out. It has no `POW` of integers.

use super::*;

pub static RULE: Rule = Rule {
    name: "powers",
    summary: "Multiplies out a POW with a whole exponent, where the base may be negative.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

const HIGHEST_EXPONENT: f64 = 64.0;

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "POW")?;
    let x = node.inputs[0];
    let exponents = graph.values(node.inputs[1])?;
    require(exponents.len() == 1)?;
    let exponent = exponents.get(0);
    require(exponent.fract() == 0.0 && (1.0..=HIGHEST_EXPONENT).contains(&exponent.abs()))?;
    match graph.data_type(x) {
        FLOAT32 => require(exponent != 2.0 && exponent != 3.0 && graph.range(x).low < 0.0)?,
        INT32 => require(exponent > 0.0)?,
        _ => return None,
    }
    let times = exponent.abs() as u32;
    let mut power = x;
    for bit in (0..times.ilog2()).rev() {
        power = graph.apply("MUL", &[power, power])?;
        if times >> bit & 1 == 1 {
            power = graph.apply("MUL", &[power, x])?;
        }
    }
    if exponent < 0.0 {
        let one = graph.constant(FLOAT32, &[], [1.0])?;
        power = graph.apply("DIV", &[one, power])?;
    }
    Some(vec![power])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_exponents_that_the_gpu_lacks_are_multiplied_out() {
        for (exponent, changes) in [
            (4.0, true),
            (7.0, true),
            (-2.0, true),
            (2.0, false),
            (0.5, false),
        ] {
            let (mut graph, x) = with_input(FLOAT32, &[1, 9]);
            let y = graph.apply_number("POW", x, exponent).unwrap();
            graph.assert_rewritten_if(changes, &RULE, y);
        }
    }
}
