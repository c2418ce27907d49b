//! `softmax(q·kᵀ·scale + mask)·v` is two matrix products and a softmax, between transposes that
//! bring the heads to the front and back again. The fused op takes `[batch, tokens, heads, size]`
//! as it is, so those transposes go too.

use super::cancel_transposes::transpose;
use super::*;

pub static RULE: Rule = Rule {
    name: "fused_attention",
    summary: "Replaces the matrix products, softmax and transposes of an attention layer by one fused op.",
    caveat: Some(FUSED_OP_CAVEAT),
    when: When::Faster,
    ..Rule::new(Action::Node(rewrite))
};

const SWAP_TOKENS_AND_HEADS: [usize; 4] = [0, 2, 1, 3];
/// The option of a `SOFTMAX` that leaves its input unscaled.
const PLAIN_SOFTMAX: i32 = 1_f32.to_bits() as i32;

/// `node` is the transpose that puts the heads back behind the tokens.
fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "TRANSPOSE" && graph.data_type(node.output()) == FLOAT32)?;
    require(graph.permutation(node)? == SWAP_TOKENS_AND_HEADS)?;
    let [batch, heads, tokens, size] = graph.shape(node.inputs[0]).try_into().ok()?;
    let mixing = sole_source(graph, "BATCH_MATMUL", node.inputs[0])?.clone();
    require(mixing.option(0) == 0)?;
    let softmax = sole_source(graph, "SOFTMAX", mixing.inputs[0])?;
    require(softmax.option(0) == PLAIN_SOFTMAX)?;
    let keys = *graph.shape(softmax.output()).last()?;
    let scores_shape = [batch, heads, tokens, keys];
    let (unmasked, mask) = without_mask(graph, softmax.inputs[0], &scores_shape)?;
    let (scores, scale) = without_scale(graph, unmasked);
    let scoring = sole_source(graph, "BATCH_MATMUL", scores)?.clone();
    require(scoring.option(0) == 0)?;

    // Each operand holds one matrix for each head, so that nothing is broadcast over the heads.
    let is_stack = |graph: &EditableGraph, x: Id, matrix: [usize; 2]| {
        let is_live = graph.data_type(x) == FLOAT32 && !graph.is_constant(x);
        is_live
            && graph.shape(x).ends_with(&matrix)
            && graph.elements(x) == batch * heads * product(&matrix)
    };
    require(is_stack(graph, mixing.inputs[0], [tokens, keys]))?;
    let mut operand = |x: Id, rows: usize, is_transposed: bool| {
        let (matrix, order) = if is_transposed {
            ([size, rows], [0, 3, 1, 2])
        } else {
            ([rows, size], SWAP_TOKENS_AND_HEADS)
        };
        require(is_stack(graph, x, matrix))?;
        let x = graph.reshape(x, &[batch, heads, matrix[0], matrix[1]])?;
        transpose(graph, x, &order)
    };
    let mut inputs = vec![
        operand(scoring.inputs[0], tokens, false)?,
        operand(scoring.inputs[1], keys, scoring.option(1) == 0)?,
        operand(mixing.inputs[1], keys, mixing.option(1) != 0)?,
    ];
    if let Some(mask) = mask {
        inputs.push(graph.reshape(mask, &padded(&graph.shape(mask), 4))?);
    }
    Some(vec![fused(graph, &inputs, scale)?])
}

/// Like [`source_if`], for a result that nothing else needs.
fn sole_source<'a>(graph: &'a EditableGraph, op: &str, x: Id) -> Option<&'a Node> {
    require(has_one_reader(graph, x))?;
    source_if(graph, op, x)
}

/// The scores before a mask is added to them, and that mask.
fn without_mask(graph: &EditableGraph, x: Id, shape: &[usize; 4]) -> Option<(Id, Option<Id>)> {
    let Some(sum) = sole_source(graph, "ADD", x) else {
        return Some((x, None));
    };
    require(padded(&graph.shape(sum.output()), 4) == shape)?;
    either_order(sum).into_iter().find_map(|(scores, mask)| {
        sole_source(graph, "BATCH_MATMUL", without_scale(graph, scores).0)?;
        let is_whole = graph.elements(scores) == product(shape);
        let covers_keys = graph.shape(mask).last() == shape.last();
        (is_whole && covers_keys).then_some((scores, Some(mask)))
    })
}

fn without_scale(graph: &EditableGraph, x: Id) -> (Id, f64) {
    let operands = sole_source(graph, "MUL", x)
        .into_iter()
        .flat_map(either_order);
    let mut scaled = operands.filter_map(|(scores, scale)| Some((scores, graph.scalar(scale)?)));
    scaled.next().unwrap_or((x, 1.0))
}

/// `inputs` are the queries, keys and values, and perhaps a mask.
fn fused(graph: &mut EditableGraph, inputs: &[Id], scale: f64) -> Option<Id> {
    let mut attributes = flexbuffers::Builder::default();
    let mut map = attributes.start_map();
    map.push("scale", scale as f32);
    map.end_map();
    let name = "odml.scaled_dot_product_attention";
    graph.composite(name, attributes.take_buffer(), inputs, |body, inputs| {
        let queries = body.apply_list("TRANSPOSE", inputs[0], &SWAP_TOKENS_AND_HEADS)?;
        let keys = body.apply_list("TRANSPOSE", inputs[1], &[0, 2, 3, 1])?;
        let values = body.apply_list("TRANSPOSE", inputs[2], &SWAP_TOKENS_AND_HEADS)?;
        let scores = body.apply("BATCH_MATMUL", &[queries, keys])?;
        let mut scores = body.apply_number("MUL", scores, scale)?;
        if let Some(&mask) = inputs.get(3) {
            scores = body.apply("ADD", &[scores, mask])?;
        }
        let weights = body.apply_with("SOFTMAX", &[scores], &[PLAIN_SOFTMAX])?;
        let mixed = body.apply("BATCH_MATMUL", &[weights, values])?;
        body.apply_list("TRANSPOSE", mixed, &SWAP_TOKENS_AND_HEADS)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the graph, its result and its attention weights.
    fn attention() -> (EditableGraph<'static>, Id, Id) {
        let mut graph = graph();
        let mut operand = |order: &[usize], shape: &[usize]| {
            let x = graph.input(FLOAT32, &[1, 5, 2, 4]);
            let x = graph.apply_list("TRANSPOSE", x, order).unwrap();
            graph.reshape(x, shape).unwrap()
        };
        let queries = operand(&SWAP_TOKENS_AND_HEADS, &[2, 5, 4]);
        let keys = operand(&[0, 2, 3, 1], &[2, 4, 5]);
        let values = operand(&SWAP_TOKENS_AND_HEADS, &[2, 5, 4]);
        let scores = graph.op("BATCH_MATMUL", &[queries, keys], &[]);
        let mask = graph.input(FLOAT32, &[1, 1, 5, 5]);
        let masked = graph.op("ADD", &[scores, mask], &[]);
        let weights = graph.op("SOFTMAX", &[masked], &[PLAIN_SOFTMAX]);
        let mixed = graph.op("BATCH_MATMUL", &[weights, values], &[]);
        let y = graph.apply_list("TRANSPOSE", mixed, &SWAP_TOKENS_AND_HEADS);
        (graph, y.unwrap(), weights)
    }

    #[test]
    fn a_layer_becomes_one_node_without_its_transposes() {
        let (graph, y, _) = attention();
        let new = graph.after(&RULE, y).unwrap();
        assert_eq!(new.ops(), ["STABLEHLO_COMPOSITE"]);
        assert_eq!(new.nodes[0].inputs, graph.inputs);
    }

    #[test]
    fn weights_that_are_read_elsewhere_would_be_computed_twice() {
        let (mut graph, y, weights) = attention();
        let total = graph.reduce("SUM", weights, &[1, 2, 3]).unwrap();
        let y = graph.op("ADD", &[y, total], &[]);
        assert!(graph.after(&RULE, y).is_none());
    }
}
