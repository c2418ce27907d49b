//! The delegate has no `BROADCAST_TO`, but it has `TILE`.

use super::{Action, Rule};
use crate::rewrite::graph::{Graph, Id, Node};

pub static RULE: Rule = Rule::new(
    "broadcast_to",
    "Replaces BROADCAST_TO by TILE.",
    Action::Node(rewrite),
);

fn rewrite(graph: &mut Graph, node: &Node) -> Option<Vec<Id>> {
    if node.op != "BROADCAST_TO" {
        return None;
    }
    let shape = graph.shape(node.output());
    Some(vec![graph.broadcast(node.inputs[0], &shape)?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::testing::*;

    #[test]
    fn any_rank_is_tiled_at_rank_4() {
        for (data_type, from, to, expected) in [
            (FLOAT32, &[3, 1][..], &[2, 3, 4][..], &["TILE"][..]),
            (FLOAT32, &[1, 2, 1, 5, 3], &[1, 2, 2, 5, 3], &["TILE"]),
            (
                INT32,
                &[2, 1, 2, 1, 2, 1],
                &[3, 2, 3, 2, 3, 2, 3],
                &["TILE", "TILE"],
            ),
            (BOOL, &[3, 1], &[3, 3], &["CAST", "TILE", "CAST"]),
            (FLOAT32, &[3], &[1, 3], &[]),
        ] {
            let mut graph = graph();
            let (x, shape) = (graph.input(data_type, from), graph.integers(to).unwrap());
            let y = graph.op("BROADCAST_TO", &[x, shape], &[]);
            let new = graph.rewritten(&RULE, y);
            assert_eq!(new.ops(), expected);
            assert!(new.highest_inner_rank() <= 4);
        }
    }
}
