//! Ops that the NPU lacks for integers, or gets wrong.
//!
//! Its `DIV` rounds a negative quotient down if the divisor is a power of two, and otherwise towards
//! zero. Its `FLOOR_MOD` is wrong for some negative numbers, and its `CAST` from `UINT8` to a float
//! for most. Nothing here passes through a float, which on the NPU holds integers only up to 2048.

use super::*;
use crate::rewrite::slices::Cut;

pub static RULE: Rule = Rule {
    name: "npu_integers",
    summary: "Builds the integer ops that the NPU lacks or gets wrong, such as SIGN and FLOOR_DIV, from exact ones.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = node.inputs[0];
    require(!graph.is_quantized(x))?;
    let may_be_negative = |id: &Id| graph.range(*id).low < 0.0;
    let result = match (node.op, graph.data_type(x)) {
        ("CAST", DataType::UInt(8)) if graph.data_type(node.output()) == FLOAT32 => {
            let integers = graph.cast(x, INT32)?;
            graph.cast(integers, FLOAT32)?
        }
        ("PACK", INT32 | BOOL) => pack(graph, node)?,
        ("SIGN", INT32) => sign(graph, x)?,
        ("NEG", INT32) => graph.apply_number("MUL", x, -1.0)?,
        ("REDUCE_MAX", INT32) => reduce_in_pairs(graph, node, "MAXIMUM")?,
        ("REDUCE_MIN", INT32) => reduce_in_pairs(graph, node, "MINIMUM")?,
        ("STRIDED_SLICE", INT32) => gather_steps(graph, node)?,
        ("FLOOR_DIV", INT32) => Division::of(graph, node)?.rounded_down(graph)?,
        ("FLOOR_MOD", INT32) if node.inputs.iter().any(may_be_negative) => {
            let quotient = Division::of(graph, node)?.rounded_down(graph)?;
            let whole = graph.apply("MUL", &[quotient, node.inputs[1]])?;
            graph.apply("SUB", &[x, whole])?
        }
        ("DIV", INT32) if node.option(0) == 0 && node.inputs.iter().any(may_be_negative) => {
            Division::of(graph, node)?.towards_zero
        }
        _ => return None,
    };
    Some(vec![result])
}

fn sign(graph: &mut EditableGraph, x: Id) -> Option<Id> {
    let above = graph.apply_number("MAXIMUM", x, -1.0)?;
    graph.apply_number("MINIMUM", above, 1.0)
}

struct Division {
    dividend: Id,
    divisor: Id,
    divisor_sign: Id,
    towards_zero: Id,
}

impl Division {
    /// Only magnitudes are divided. A negative dividend's is taken one short, since the lowest
    /// integer has none, and what is left over then shows whether the quotient is one short too.
    fn of(graph: &mut EditableGraph, node: &Node) -> Option<Self> {
        let [dividend, divisor] = node.inputs[..].try_into().ok()?;
        let (divisor_sign, divisor_size) = sign_and_size(graph, divisor)?;
        let minus_one = graph.constant(INT32, &[], [-1.0])?;
        let mirrored = graph.apply("SUB", &[minus_one, dividend])?;
        let size = graph.apply("MAXIMUM", &[dividend, mirrored])?;
        let quotient_size = graph.apply("DIV", &[size, divisor_size])?;
        graph.nodes.last_mut()?.is_final = true;

        let dividend_sign = sign(graph, dividend)?;
        let quotient_sign = graph.apply("MUL", &[dividend_sign, divisor_sign])?;
        let rough = graph.apply("MUL", &[quotient_size, quotient_sign])?;
        let rest = remainder(graph, dividend, divisor, rough)?;
        let rest_size = graph.apply("MUL", &[rest, dividend_sign])?;
        let is_short = graph.emit("EQUAL", &[rest_size, divisor_size], &[], Plain(BOOL))?;
        let is_short = graph.cast(is_short, INT32)?;
        let missing = graph.apply("MUL", &[is_short, quotient_sign])?;
        Some(Self {
            dividend,
            divisor,
            divisor_sign,
            towards_zero: graph.apply("ADD", &[rough, missing])?,
        })
    }

    fn rounded_down(&self, graph: &mut EditableGraph) -> Option<Id> {
        let rest = remainder(graph, self.dividend, self.divisor, self.towards_zero)?;
        let signed_rest = graph.apply("MUL", &[rest, self.divisor_sign])?;
        let was_rounded_up = graph.compare("LESS", signed_rest, 0.0)?;
        let was_rounded_up = graph.cast(was_rounded_up, INT32)?;
        graph.apply("SUB", &[self.towards_zero, was_rounded_up])
    }
}

/// A constant's are computed here, so that no node is left without a live input.
fn sign_and_size(graph: &mut EditableGraph, x: Id) -> Option<(Id, Id)> {
    let Some(values) = graph.values(x) else {
        let sign = sign(graph, x)?;
        return Some((sign, graph.apply("MUL", &[x, sign])?));
    };
    let values = Vec::from_iter(values.iter());
    let shape = graph.shape(x);
    let signs = graph.constant(INT32, &shape, values.iter().map(|it| it.clamp(-1.0, 1.0)))?;
    let sizes = graph.constant(INT32, &shape, values.iter().map(|it| it.abs()))?;
    Some((signs, sizes))
}

fn remainder(graph: &mut EditableGraph, dividend: Id, divisor: Id, quotient: Id) -> Option<Id> {
    let whole = graph.apply("MUL", &[quotient, divisor])?;
    graph.apply("SUB", &[dividend, whole])
}

fn pack(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let shape = graph.shape(node.output());
    let along = axis(node.option(1), shape.len())?;
    let part = [1, product(&shape[..along]), 1, product(&shape[along + 1..])];
    let parts = node.inputs.iter().map(|id| graph.reshape(*id, &part));
    let parts = parts.collect::<Option<Vec<_>>>()?;
    graph.concatenate(&parts, 2)
}

/// Halves each axis until one value is left. The halves of an odd size share their middle.
fn reduce_in_pairs(graph: &mut EditableGraph, node: &Node, op: &'static str) -> Option<Id> {
    let mut x = node.inputs[0];
    for axis in graph.axes(node)? {
        while let size @ 2.. = graph.shape(x)[axis] {
            let half = size.div_ceil(2);
            let first = graph.slice_along(x, axis, Cut::new(0, half))?;
            let second = graph.slice_along(x, axis, Cut::new(size - half, half))?;
            x = graph.apply(op, &[first, second])?;
        }
    }
    Some(x)
}

/// The compiler accepts steps through integers, and then may have no kernel for them.
fn gather_steps(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let (mut x, slices) = slices::of(graph, node)?;
    let cuts = &slices.first()?.cuts;
    require(cuts.iter().any(|cut| cut.step != 1))?;
    for (axis, cut) in cuts.iter().enumerate() {
        x = if cut.step == 1 {
            graph.slice_along(x, axis, *cut)?
        } else {
            let places = Vec::from_iter((0..cut.count).map(|at| cut.position(at)));
            let places = graph.integers(&places)?;
            graph.gather(x, axis, places)?
        };
    }
    Some(x)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A graph, and a live tensor whose values run from -20 to 23.
    fn signed_values() -> (EditableGraph<'static>, Id) {
        let (mut graph, x) = with_input(INT32, &[6, 7]);
        let offsets = graph.numbers(&[6, 7], &Vec::from_iter(-20..22));
        let values = graph.op("ADD", &[x, offsets], &[]);
        (graph, values)
    }

    #[test]
    fn divisions_round_as_their_ops_say_for_any_signs() {
        for op in ["DIV", "FLOOR_DIV", "FLOOR_MOD"] {
            let (mut graph, x) = signed_values();
            let divisors = graph.numbers(&[7], &[8, -8, 7, -7, 1, -1, 100]);
            let y = graph.op(op, &[x, divisors], &[]);
            let ops = graph.rewritten(&RULE, y).ops();
            assert!(!ops.iter().any(|op| op.starts_with("FLOOR")), "{ops:?}");
        }
    }

    #[test]
    fn the_other_ops_keep_their_results() {
        let (mut graph, x) = signed_values();
        let both_axes = graph.numbers(&[2], &[0, 1]);
        let last_axis = graph.numbers(&[1], &[1]);
        let starts = graph.numbers(&[2], &[1, 0]);
        let ends = graph.numbers(&[2], &[5, 7]);
        let steps = graph.numbers(&[2], &[1, 3]);
        for (op, inputs, options) in [
            ("SIGN", &[x][..], &[][..]),
            ("NEG", &[x], &[]),
            ("PACK", &[x, x, x], &[3, 1]),
            ("REDUCE_MAX", &[x, last_axis], &[0]),
            ("REDUCE_MIN", &[x, both_axes], &[1]),
            ("STRIDED_SLICE", &[x, starts, ends, steps], &[0]),
        ] {
            let mut graph = graph.clone();
            let y = graph.op(op, inputs, options);
            assert!(!graph.rewritten(&RULE, y).ops().contains(&op));
        }
    }
}
