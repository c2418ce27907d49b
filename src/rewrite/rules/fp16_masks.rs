//! Attention masks hide scores with minus infinity, or with a number that becomes that in fp16.
//! The delegate's `SOFTMAX` gives NaN for a row that starts with such scores, as a sliding window
//! or left padding produces. Multiplying such a mask by zero also gives NaN.

use super::*;

/// What a mask's constant becomes. It is close to the lowest finite fp16 number.
const MASK: f64 = -60000.0;
/// Every masked score is lower, so a row that is wholly masked stays uniform.
const LOWEST_SCORE: f64 = MASK / 2.0;

pub static RULE: Rule = Rule {
    name: "fp16_masks",
    summary: "Keeps masked attention scores finite, so that SOFTMAX does not give NaN.",
    caveat: Some("A score below -30000 now counts as masked."),
    when: When::Fp16Fails,
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let inputs = match node.op {
        _ if graph.data_type(node.output()) != FLOAT32 => return None,
        "SOFTMAX" if is_masked(graph, node.inputs[0], 8) => {
            vec![graph.apply_number("MAXIMUM", node.inputs[0], LOWEST_SCORE)?]
        }
        "MUL" => {
            let is_mask = |id: &Id| graph.scalar(*id).is_some_and(|number| number <= -1e9);
            let other = node.inputs[1 - node.inputs.iter().position(is_mask)?];
            vec![other, graph.constant(FLOAT32, &[], [MASK])?]
        }
        _ => return None,
    };
    Some(vec![graph.repeat(node, &inputs)?])
}

/// Whether a mask's constant is at most `depth` cheap ops before `x`, with no limit in between.
fn is_masked(graph: &EditableGraph, x: Id, depth: usize) -> bool {
    if let Some(values) = graph.values(x) {
        return graph.data_type(x) == FLOAT32 && values.iter().any(|value| value <= MASK);
    }
    let Some(node) = graph.producer(x).filter(|_| depth > 0) else {
        return false;
    };
    let keeps_masks = ops::is_select(node.op)
        || matches!(node.op, "ADD" | "MUL" | "MINIMUM")
        || matches!(node.op, "RESHAPE" | "SLICE" | "TILE" | "TRANSPOSE");
    let has_mask = |id: &Id| is_masked(graph, *id, depth - 1);
    keeps_masks && node.inputs.iter().any(has_mask)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attention(mask_value: f64) -> (EditableGraph<'static>, Id) {
        let mut graph = graph();
        // With two scores in a row, some rows are wholly masked.
        let scores = graph.input(FLOAT32, &[16, 2]);
        let hidden = graph.input(BOOL, &[16, 2]);
        let hidden = graph.cast(hidden, FLOAT32).unwrap();
        let mask = graph.apply_number("MUL", hidden, mask_value).unwrap();
        let masked = graph.op("ADD", &[scores, mask], &[]);
        let y = graph.op("SOFTMAX", &[masked], &[1_f32.to_bits() as i32]);
        (graph, y)
    }

    #[test]
    fn the_lowest_float_as_a_mask_works_in_fp16() {
        let (graph, y) = attention(f32::MIN.into());
        assert!(graph.run_in_fp16(y).iter().any(|value| value.is_nan()));
        let new = graph.rewritten(&RULE, y);
        let mut pairs = new.run_in_fp16(y).into_iter().zip(graph.run(y));
        assert!(pairs.all(|(found, expected)| (found - expected).abs() < 0.01));
    }

    #[test]
    fn a_mask_that_fp16_holds_stays() {
        let (graph, y) = attention(-10000.0);
        assert!(graph.after(&RULE, y).is_none());
    }
}
