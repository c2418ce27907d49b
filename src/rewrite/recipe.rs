//! What to do to a model.

use std::collections::BTreeMap;

use super::change::NodeAt;
use super::ops::OpVersions;
use super::rule::Rule;

/// Sizes for resizable inputs, by the input's name.
pub type Shapes = BTreeMap<String, Vec<usize>>;

#[derive(Clone, Default)]
pub struct Recipe {
    /// In any order.
    pub rules: Vec<&'static Rule>,
    /// Those of the rules that may also change nodes whose values the graph does not prove.
    pub assumed: Vec<&'static Rule>,
    /// A resizable input that is not named keeps the size that the file stores.
    pub shapes: Shapes,
    /// Nodes of the original to keep off the accelerator.
    pub on_cpu: Vec<NodeAt>,
    pub op_versions: OpVersions,
}
