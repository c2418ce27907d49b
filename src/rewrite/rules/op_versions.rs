//! A converter gives all nodes of an op the version that the most demanding one needs. One `SUB` of
//! rank 5 or of INT64 thus makes the delegate refuse every `SUB` in the model.

use super::*;

pub static RULE: Rule = Rule {
    name: "op_versions",
    summary: "Lowers a node's version to one that the GPU accepts, if the node needs nothing newer.",
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let types = [FLOAT32, INT32, BOOL, DataType::Int(8)];
    let is_ordinary = |id| graph.rank(id) <= GPU_RANK && types.contains(&graph.data_type(id));
    require(node.version > graph.op_versions.newest(node.op) && node.tensors().all(is_ordinary))?;
    Some(vec![graph.repeat(node, &node.inputs)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_node_that_needs_nothing_newer_is_lowered() {
        for (data_type, expected) in [(FLOAT32, Some(2)), (DataType::Int(16), None)] {
            let mut graph = graph();
            let inputs = [data_type; 2].map(|data_type| graph.input(data_type, &[2, 3]));
            let y = graph.op("SUB", &inputs, &[]);
            graph.nodes[0].version = 3;
            graph.op_versions = ops::OpVersions(&[(2, &["SUB"])]);
            let version = graph.after(&RULE, y).map(|new| new.nodes[0].version);
            assert_eq!(version, expected);
        }
    }
}
