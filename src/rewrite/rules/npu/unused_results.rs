//! LiteRT's plugin makes every result that nothing reads an output of its partition, such as the
//! values of a `TOPK_V2` whose indices alone are wanted. The model has no buffer for that output, so
//! the partition compiles and cannot run.

use super::*;

pub static RULE: Rule = Rule {
    name: "npu_unused_results",
    summary: "Leaves no result of a TOPK_V2, SPLIT or UNPACK unread.",
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let is_read = |id: &Id| graph.readers.contains_key(id) || graph.outputs.contains(id);
    let read = node.outputs.iter().position(is_read)?;
    let unread = node.outputs.iter().position(|id| !is_read(id))?;
    if slices::is_slicing(node.op) {
        // Each result gets a node of its own, and those that nothing reads are dropped.
        return graph.slice_like(node);
    }
    require(node.op == "TOPK_V2")?;
    let copy = |id: &Id| graph.add_with(Like(*id), &graph.shape(*id), Data::Runtime);
    let mut results = Vec::from_iter(node.outputs.iter().map(copy));
    graph.push(Node {
        outputs: results.clone(),
        is_final: true,
        ..node.clone()
    });
    // Both branches are the same, so the condition reads the other result and decides nothing.
    let condition = graph.emit("EQUAL", &[results[unread]; 2], &[], Plain(BOOL))?;
    let kept = results[read];
    results[read] = graph.emit("SELECT_V2", &[condition, kept, kept], &[], Like(kept))?;
    Some(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_result_of_a_top_k_is_read_afterwards() {
        for wanted in [0, 1] {
            let (mut graph, x) = with_input(FLOAT32, &[2, 9]);
            let count = graph.numbers(&[], &[3]);
            let results =
                [FLOAT32, INT32].map(|it| graph.add_with(Plain(it), &[2, 3], Data::Runtime));
            graph.push(Node {
                outputs: results.to_vec(),
                ..Node::new("TOPK_V2", &[x, count], results[0])
            });
            let new = graph.after(&RULE, results[wanted]).unwrap();
            assert_eq!(new.ops(), ["TOPK_V2", "EQUAL", "SELECT_V2"]);
            let [top_k, equal, select] = &new.nodes[..] else {
                unreachable!()
            };
            assert_eq!(equal.inputs, [top_k.outputs[1 - wanted]; 2]);
            assert_eq!(select.inputs[1..], [top_k.outputs[wanted]; 2]);
        }
    }
}
