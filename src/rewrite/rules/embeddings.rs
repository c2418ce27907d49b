//! The delegate's `EMBEDDING_LOOKUP` takes float tables only from a `.tflite` file, and blockwise
//! ones only from LiteRT-LM. It crashes on the other, and on a table that is dequantised first.

use super::*;

pub static RULE: Rule = Rule {
    name: "embeddings",
    summary: "Looks up an embedding in the way that the GPU supports for its kind of table.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "EMBEDDING_LOOKUP" && graph.data_type(node.output()) == FLOAT32)?;
    let [ids, table] = node.inputs[..].try_into().ok()?;
    let [rows, width] = graph.shape(table).try_into().ok()?;
    if let Some(packed) = graph.packed_source(table) {
        // The op can dequantise by itself, if no row has a zero point.
        let packed = graph.reshape(packed, &[rows, width])?;
        let channels = graph.channel_scales(packed)?;
        require(channels.axis == 0 && channels.zero_points.iter().all(|zero| *zero == 0))?;
        return Some(vec![graph.repeat(node, &[ids, packed])?]);
    }
    if graph.is_constant(table) && graph.data_type(table) == FLOAT32 {
        let halves = graph.input_of("DEQUANTIZE", table);
        require(graph.shares_weights || halves.is_some())?;
        let found = graph.apply_with("GATHER", &[halves.unwrap_or(table), ids], &[0])?;
        return Some(vec![graph.cast(found, FLOAT32)?]);
    }
    require(!graph.shares_weights)?;
    let table = graph.blocks_as_rows(table)?;
    let per_row = graph.shape(table)[0] / rows;
    let ids = graph.reshape(ids, &[1, 1, graph.elements(ids), 1])?;
    let firsts = graph.apply_number("MUL", ids, per_row as f64)?;
    let offsets = graph.constant(INT32, &[1, 1, 1, per_row], (0..per_row).map(|at| at as f64))?;
    let blocks = graph.apply("ADD", &[firsts, offsets])?;
    let blocks = graph.reshape(blocks, &[graph.elements(blocks)])?;
    Some(vec![graph.repeat(node, &[blocks, table])?])
}
