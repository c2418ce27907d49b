//! Attention masks hide scores with minus infinity, or with a number that becomes that in fp16.
//! The delegate's `SOFTMAX` gives NaN for a row that starts with such scores, as a sliding window
//! or left padding produces. Multiplying such a mask by zero also gives NaN.

use super::*;

/// A constant this low is a mask. It is close to the lowest finite fp16 number.
const MASK: f64 = -60000.0;
/// Adding a score to a constant this low leaves it as it is, so all masked scores are equal.
const ABSORBING: f64 = -1e30;
/// How many cheap ops may lie between a mask's constant and its softmax.
const DEPTH: usize = 8;
/// The exponential of anything lower is zero, in fp32 too.
const LOWEST_SCORE: f64 = -1000.0;

pub static RULE: Rule = Rule {
    name: "fp16_masks",
    summary: "Keeps masked attention scores finite, so that SOFTMAX does not give NaN.",
    when: When::Fp16Fails,
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(graph.data_type(node.output()) == FLOAT32)?;
    let result = match node.op {
        "SOFTMAX" if has_one_absorbing_mask(graph, node.inputs[0], DEPTH) => limited(graph, node)?,
        "SOFTMAX" if is_masked(graph, node.inputs[0], DEPTH) => softmax(graph, node)?,
        "MUL" if !graph.is_read_only_by("SELECT_V2", node.output()) => product(graph, node)?,
        _ => return None,
    };
    Some(vec![result])
}

/// Masked scores that are all equal stay so at the limit, and keep their weight: zero, or an equal
/// share of a row that is wholly masked.
fn limited(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    require(f32::from_bits(node.option(0) as u32) >= 1.0)?;
    let scores = graph.apply_number("MAXIMUM", node.inputs[0], MASK)?;
    graph.repeat(node, &[scores])
}

/// Scores are taken relative to the highest of their row, so that a limit changes no result.
/// This takes more nodes, and on NVIDIA's GPUs the `REDUCE_MAX` is wrong beside minus infinity.
fn softmax(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    require(f32::from_bits(node.option(0) as u32) >= 1.0)?;
    let x = node.inputs[0];
    let highest = graph.reduce("REDUCE_MAX", x, &[graph.rank(x) - 1])?;
    let relative = graph.apply("SUB", &[x, highest])?;
    let limited = graph.apply_number("MAXIMUM", relative, LOWEST_SCORE)?;
    // In a row that is wholly masked, that difference is NaN.
    let is_lower = graph.emit("LESS", &[x, highest], &[], Plain(BOOL))?;
    let zero = graph.constant(FLOAT32, &[], [0.0])?;
    let scores = graph.emit("SELECT_V2", &[is_lower, limited, zero], &[], Like(x))?;
    graph.repeat(node, &[scores])
}

/// Zero times the mask's constant has to stay zero.
fn product(graph: &mut EditableGraph, node: &Node) -> Option<Id> {
    let is_mask = |id: &Id| graph.scalar(*id).is_some_and(|number| number < MASK);
    let flags = node.inputs[1 - node.inputs.iter().position(is_mask)?];
    let masks = graph.repeat(node, &node.inputs)?;
    graph.readers.insert(masks, vec!["SELECT_V2"]);
    let zero = graph.constant(FLOAT32, &[], [0.0])?;
    let is_kept = graph.emit("EQUAL", &[flags, zero], &[], Plain(BOOL))?;
    graph.emit("SELECT_V2", &[is_kept, zero, masks], &[], Like(masks))
}

/// Whether a mask's constant is at most `depth` cheap ops before `x`, with no limit in between.
fn is_masked(graph: &EditableGraph, x: Id, depth: usize) -> bool {
    if let Some(values) = graph.values(x) {
        return graph.data_type(x) == FLOAT32 && values.iter().any(|value| value <= MASK);
    }
    let Some(node) = graph.producer(x) else {
        return false;
    };
    let keeps_masks = ops::is_select(node.op)
        || matches!(
            node.op,
            "ADD" | "MUL" | "MINIMUM" | "CONCATENATION" | "PADV2"
        )
        || ops::only_moves_values(node.op);
    let has_mask = |id: &Id| is_masked(graph, *id, depth - 1);
    depth > 0 && keeps_masks && node.inputs.iter().any(has_mask)
}

/// Whether exactly one mask reaches `x`, and gives all the scores that it hides the same value.
fn has_one_absorbing_mask(graph: &EditableGraph, x: Id, depth: usize) -> bool {
    if !is_masked(graph, x, depth) {
        return false;
    }
    if let Some(values) = graph.values(x) {
        let mut masked = values.iter().filter(|value| *value <= MASK);
        let first = masked.next().unwrap_or(0.0);
        return first <= ABSORBING && masked.all(|value| value == first);
    }
    let inputs = graph.producer(x).into_iter().flat_map(|node| &node.inputs);
    let masked = Vec::from_iter(inputs.filter(|input| is_masked(graph, **input, depth - 1)));
    matches!(masked[..], [&only] if has_one_absorbing_mask(graph, only, depth - 1))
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
    fn one_absorbing_mask_needs_only_a_limit_and_any_other_the_highest_score() {
        for (mask_value, needs_highest) in [(f32::MIN.into(), false), (-1e5, true)] {
            let (graph, y) = attention(mask_value);
            let new = graph.rewritten(&RULE, y);
            assert_eq!(
                new.nodes.iter().any(|node| node.op == "REDUCE_MAX"),
                needs_highest
            );
        }
    }

    #[test]
    fn scores_that_are_all_very_low_keep_their_weights() {
        let (mut graph, scores) = with_input(FLOAT32, &[4, 3]);
        let mask = graph.constant(FLOAT32, &[3], [-40000.0, -40000.0, -1e30]);
        let masked = graph.op("ADD", &[scores, mask.unwrap()], &[]);
        let y = graph.op("SOFTMAX", &[masked], &[1_f32.to_bits() as i32]);
        graph.rewritten(&RULE, y);
    }

    #[test]
    fn a_mask_that_fp16_holds_stays() {
        let (graph, y) = attention(-10000.0);
        assert!(graph.after(&RULE, y).is_none());
    }
}
