//! On WebGPU the shader of `odml.qkv_norm_rope` does not compile, and its results stay zero.

use super::*;

pub static RULE: Rule = Rule {
    name: "fused_rope",
    summary: "Replaces the composite odml.qkv_norm_rope by the ops of its body.",
    cures_output: true,
    ..Rule::new(Action::Opaque(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.detail.as_deref() == Some("odml.qkv_norm_rope"))?;
    composites::inline(graph, node)
}
