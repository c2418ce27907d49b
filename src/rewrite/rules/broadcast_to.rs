//! The delegate has no `BROADCAST_TO`, but it has `TILE`.

use super::*;

pub static RULE: Rule = Rule {
    name: "broadcast_to",
    summary: "Replaces BROADCAST_TO by TILE.",
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "BROADCAST_TO")?;
    let shape = graph.shape(node.output());
    Some(vec![graph.broadcast(node.inputs[0], &shape)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_rank_is_tiled_at_rank_4() {
        for (data_type, from, to, expected) in [
            (FLOAT32, &[3, 1][..], &[2, 3, 4][..], "TILE"),
            (FLOAT32, &[1, 2, 1, 5, 3], &[1, 2, 2, 5, 3], "TILE"),
            (
                INT32,
                &[2, 1, 2, 1, 2, 1],
                &[3, 2, 3, 2, 3, 2, 3],
                "TILE TILE",
            ),
            (BOOL, &[3, 1], &[3, 3], "CAST TILE CAST"),
            (FLOAT32, &[3], &[1, 3], ""),
        ] {
            let (mut graph, x) = with_input(data_type, from);
            let y = graph.apply_list("BROADCAST_TO", x, to).unwrap();
            let new = graph.rewritten(&RULE, y);
            assert_eq!(new.ops().join(" "), expected);
            assert!(new.highest_inner_rank() <= 4);
        }
    }
}
