//! Ops that the delegate has for floats, but not for integers or booleans.
//!
//! An integer goes through a float only where the graph proves that fp16 holds it.

use super::*;

pub static RULE: Rule = Rule {
    name: "integer_ops",
    summary: "Builds integer and boolean ops that the GPU lacks from ops that it has.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = *node.inputs.get(usize::from(node.op == "SPLIT"))?;
    if graph.is_quantized(x) {
        // The delegate accepts a quantised `UNPACK`, and may then crash.
        require(node.op == "UNPACK")?;
        return graph.slice_like(node);
    }
    let result = match (node.op, graph.data_type(x)) {
        ("SPLIT" | "SPLIT_V" | "UNPACK", INT32 | BOOL) => return graph.slice_like(node),
        ("TILE", BOOL) => graph.tile(x, &graph.sizes(node, 1)?)?,
        ("SQUARED_DIFFERENCE", INT32) => {
            let difference = graph.apply("SUB", &node.inputs)?;
            graph.apply("MUL", &[difference, difference])?
        }
        ("ARG_MAX" | "ARG_MIN", BOOL) => {
            let x = graph.cast(x, FLOAT32)?;
            graph.repeat(node, &[x, node.inputs[1]])?
        }
        ("ARG_MIN", INT32) => {
            // Unlike `-x`, this reverses the order of all integers without overflow.
            let minus_one = graph.constant(INT32, &[], [-1.0])?;
            let reversed = graph.apply("SUB", &[minus_one, x])?;
            let inputs = [reversed, node.inputs[1]];
            graph.emit("ARG_MAX", &inputs, &node.options, Like(node.output()))?
        }
        ("CUMSUM", INT32) if graph.range_of_results(node).is_within(Range::WHOLE_IN_FP16) => {
            let x = graph.cast(x, FLOAT32)?;
            let result = graph.apply_with(node.op, &[x, node.inputs[1]], &node.options)?;
            graph.cast(result, INT32)?
        }
        ("CUMSUM", INT32) => running_sums(graph, node)?,
        _ => return None,
    };
    Some(vec![result])
}

/// Adds the values shifted by 1, then those sums shifted by 2, by 4, and so on.
fn running_sums(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let is_exclusive = node.option(0) != 0;
    let is_reversed = node.option(1) != 0;
    graph.along(node.inputs[0], &[graph.axis(node)?], |graph, x, placed| {
        let axis = placed[0].1;
        let size = graph.shape(x)[axis];
        let mut sums = x;
        for distance in (0..size.next_power_of_two().ilog2()).map(|step| 1 << step) {
            let mut shape = graph.shape(x);
            shape[axis] = distance;
            let zeros = graph.constant(INT32, &shape, std::iter::repeat_n(0.0, product(&shape)))?;
            let start = if is_reversed { distance } else { 0 };
            let rest = graph.slice_along(sums, axis, Cut::new(start, size - distance))?;
            let parts = if is_reversed {
                [rest, zeros]
            } else {
                [zeros, rest]
            };
            let shifted = graph.concatenate(&parts, axis)?;
            sums = graph.apply("ADD", &[sums, shifted])?;
        }
        if is_exclusive {
            graph.apply("SUB", &[sums, x])
        } else {
            Some(sums)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_goes_through_floats_only_if_fp16_holds_it() {
        for (data_type, length, is_small) in
            [(BOOL, 9, true), (BOOL, 2049, false), (INT32, 9, false)]
        {
            for options in [[0, 0], [1, 1]] {
                let (mut graph, x) = with_input(data_type, &[1, length]);
                let x = graph.cast(x, INT32).unwrap();
                let axis = graph.numbers(&[], &[1]);
                let y = graph.op("CUMSUM", &[x, axis], &options);
                let ops = graph.after(&RULE, y).unwrap().ops();
                assert_eq!(ops.contains(&"CUMSUM"), is_small);
                if length < 100 {
                    graph.rewritten(&RULE, y);
                }
            }
        }
    }

    #[test]
    fn a_squared_difference_stays_in_integers() {
        let mut graph = graph();
        let inputs = [graph.input(INT32, &[4, 3]), graph.input(INT32, &[3])];
        let y = graph.op("SQUARED_DIFFERENCE", &inputs, &[]);
        assert_eq!(graph.rewritten(&RULE, y).ops(), ["SUB", "MUL"]);
    }
}
