//! Finds the nodes that a compiled model still holds. The compiler's log names only some of them.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use crate::model::{Graph, Model, Node};
use crate::parse::LEFT_ON_CPU;

/// Adds a line to the log for each such node. The error ends "the NPU's compiler …".
pub fn write_lines(source: &Path, compiled: &Path, log: &mut dyn Write) -> Result<(), String> {
    let unreadable = |error| format!("left no model that can be read: {error}");
    let compiled = Model::open(compiled).map_err(unreadable)?;
    if compiled.nodes().all(Node::is_npu_blob) {
        return Ok(());
    }
    let source = Model::open(source).map_err(unreadable)?;
    for signature in source.signatures() {
        let Some(twin) = compiled.signature(Some(&signature.name)) else {
            continue;
        };
        let graph = source.graph_of(signature);
        for node in remaining(graph, compiled.graph_of(twin)) {
            // A log that cannot be written shows as a placement that is not known.
            let _ = writeln!(log, "{LEFT_ON_CPU}{node} of subgraph {}", graph.index);
        }
    }
    Ok(())
}

/// The numbers in `source` of the nodes in `compiled`. Only a tensor's name survives compiling, so
/// a node whose result shares its name with another's is left out.
fn remaining(source: &Graph, compiled: &Graph) -> Vec<usize> {
    let mut by_result = HashMap::<_, Vec<usize>>::new();
    for (number, node) in source.nodes.iter().enumerate() {
        by_result
            .entry(identity(source, node))
            .or_default()
            .push(number);
    }
    let left = compiled.nodes.iter().filter(|node| !node.is_npu_blob());
    let twins = left.filter_map(|node| by_result.get(&identity(compiled, node)));
    let unique = twins.filter(|numbers| numbers.len() == 1);
    unique.map(|numbers| numbers[0]).collect()
}

fn identity<'a>(graph: &'a Graph, node: &'a Node) -> (&'a str, Option<&'a str>) {
    let result = node.outputs.first();
    (&node.op, result.map(|at| graph.tensors[*at].name.as_str()))
}
