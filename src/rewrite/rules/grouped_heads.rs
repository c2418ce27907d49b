//! The CPU's `gated_delta_update` gives NaN when several value heads share one key head.

use super::*;

pub static RULE: Rule = Rule {
    name: "grouped_heads",
    summary: "Repeats the queries and keys of gated_delta_update for each value head.",
    when: When::CpuFails,
    ..Rule::new(Action::Opaque(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "CUSTOM" && node.detail.as_deref() == Some("gated_delta_update"))?;
    let [queries, keys, values, rest @ ..] = &node.inputs[..] else {
        return None;
    };
    let [batch, heads, tokens, width] = graph.shape(*keys).try_into().ok()?;
    let value_heads = *graph.shape(*values).get(1)?;
    require(graph.shape(*queries) == graph.shape(*keys) && graph.elements(*keys) > 0)?;
    require(heads < value_heads && value_heads.is_multiple_of(heads))?;
    let mut repeated = |x: Id| {
        let x = graph.reshape(x, &[1, batch * heads, tokens, width])?;
        let x = graph.tile(x, &[1, 1, value_heads / heads, 1])?;
        graph.reshape(x, &[batch, value_heads, tokens, width])
    };
    let inputs = [&[repeated(*queries)?, repeated(*keys)?, *values], rest].concat();
    Some(graph.redirect(node, &inputs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_value_heads_share_a_key_head() {
        let (mut graph, keys) = with_input(FLOAT32, &[1, 2, 1, 3]);
        let values = graph.input(FLOAT32, &[1, 4, 1, 3]);
        let y = graph.add_with(Plain(FLOAT32), &[1, 4, 1, 3], Data::Runtime);
        graph.push(Node {
            detail: Some("gated_delta_update".into()),
            ..Node::new("CUSTOM", &[keys, keys, values], y)
        });
        let mut new = graph.after(&RULE, y).unwrap();
        let repeated = new.nodes.pop().unwrap().inputs[1];
        let heads = new.run(keys);
        let (first, second) = heads.split_at(3);
        assert_eq!(new.run(repeated), [first, first, second, second].concat());
    }
}
