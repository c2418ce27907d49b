//! The parts of a target's description.

use crate::model::{DataType, Graph, Model, Node};
use crate::record::{Accelerator, CauseKind};
use crate::rewrite::{self, Change, OpVersions, Recipe, Rule, When};

/// What one accelerator takes, and which rules help it.
pub struct Target {
    /// It follows "the" in a sentence: `GPU`.
    pub name: &'static str,
    pub accelerator: Accelerator,
    pub highest_rank: usize,
    /// Types that it cannot compute with. A constant may still have them.
    pub refused_types: &'static [DataType],
    pub op_versions: OpVersions,
    pub partitions: Partitions,
    /// A line of a log gets the first of these that has any of its words.
    pub refusals: &'static [&'static KnownRefusal],
    pub wrong_kernels: &'static [WrongKernel],
    /// Words of the errors that the graph itself causes, so that a rewrite may cure them.
    pub graph_errors: &'static [&'static str],
    /// In any order.
    pub rules: &'static [&'static Rule],
}

/// How much a target runs of a graph of which it refuses some nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Partitions {
    LargestOnly,
    All,
}

/// Refusals that mean the same. Each is a `static`, and is equal only to itself.
pub struct KnownRefusal {
    /// Any one of these in the accelerator's own reason selects this.
    pub words: &'static [&'static str],
    pub kind: CauseKind,
    /// `None` where the accelerator's own words say it best.
    pub reason: Option<&'static str>,
    /// What to do by hand. It starts in lower case.
    pub remedy: &'static str,
    /// Whether a node is likely to be refused for this, where the graph can show that.
    pub predicts: Option<fn(&Target, &Graph, &Node) -> bool>,
    pub cures: &'static [Cure],
}

/// A rule that cures a refusal in any graph, so that a log alone is reason to suggest it.
pub struct Cure {
    pub rule: &'static Rule,
    /// The refused line must hold one of these.
    pub words: &'static [&'static str],
}

/// Nodes that the accelerator accepts, and then gets wrong or crashes on.
pub struct WrongKernel {
    /// One sentence.
    pub cause: &'static str,
    /// Whether a node may have the fault. With a rule, this can be a quick test that says too
    /// much: the nodes that the rule then changes are those that have it.
    pub suspects: fn(&Graph, &Node) -> bool,
    pub rule: Option<&'static Rule>,
}

impl PartialEq for KnownRefusal {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Target {
    pub fn exceeds_rank(&self, graph: &Graph, node: &Node) -> bool {
        let mut tensors = graph.tensors_of(node);
        tensors.any(|tensor| tensor.rank() > self.highest_rank)
    }

    pub fn lacks_type(&self, graph: &Graph, node: &Node) -> bool {
        let mut tensors = graph.tensors_of(node);
        tensors
            .any(|tensor| !tensor.is_constant() && self.refused_types.contains(&tensor.data_type))
    }

    /// Whether the graph shows that the node is likely to meet this refusal.
    pub fn predicts(&self, refusal: &KnownRefusal, graph: &Graph, node: &Node) -> bool {
        refusal.predicts.is_some_and(|test| test(self, graph, node))
    }

    /// The refusal that the accelerator's own words stand for.
    pub fn refusal_saying(&self, reason: &str) -> Option<&'static KnownRefusal> {
        let mut refusals = self.refusals.iter().copied();
        refusals.find(|refusal| refusal.words.iter().any(|words| reason.contains(words)))
    }

    /// The known fault that may explain why a node's result was wrong.
    pub fn wrong_kernel(&self, graph: &Graph, node: &Node) -> Option<&'static WrongKernel> {
        let mut kernels = self.wrong_kernels.iter();
        kernels.find(|kernel| (kernel.suspects)(graph, node))
    }

    /// Applies `rules` within this target's limits.
    pub fn recipe(&self, rules: &[&'static Rule]) -> Recipe {
        Recipe {
            rules: rules.to_vec(),
            op_versions: self.op_versions,
            ..Recipe::default()
        }
    }

    /// What this target's rules would change. It opens the model's file, and writes nothing.
    pub fn possible_changes(&self, model: &Model) -> Vec<Change> {
        rewrite::possible_changes(model, &self.recipe(self.rules))
    }

    /// The same for only the usual rules, which is quicker.
    pub fn usual_changes(&self, model: &Model) -> Vec<Change> {
        let mut rules = self.rules.to_vec();
        rules.retain(|rule| rule.when != When::Fp16Fails);
        rewrite::possible_changes(model, &self.recipe(&rules))
    }
}
