//! What a rule is.

use super::graph::{EditableGraph, Id, Node};
use crate::model::bundle::ListedSection;

/// Each rule is a `static`, and is equal only to itself.
#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    /// What it does, in one sentence.
    pub summary: &'static str,
    pub holds: Holds,
    /// What changes for a program that calls the model.
    pub caveat: Option<&'static str>,
    pub when: When,
    /// It fixes something that an accelerator accepts, but computes wrongly.
    pub cures_output: bool,
    pub(super) action: Action,
}

/// For which inputs the rewritten model computes what the original does, apart from rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Always,
    /// The sentence says which values. Unless a recipe assumes them, the rule changes only the nodes
    /// for which the graph proves them.
    ForSomeValues(&'static str),
}

/// When a rule should be chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Always,
    /// Only if the output is wrong in fp16, since the rule costs time.
    Fp16Fails,
    /// It repairs a model that is broken on the CPU too, so the original gives nothing to compare.
    CpuFails,
    /// It only gains speed, and is worth keeping only where a device shows that.
    Faster,
    OnRequest,
}

type Rewrite = fn(&mut EditableGraph, &Node) -> Option<Vec<Id>>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Node(Rewrite),
    /// Is offered the nodes of this op before any other rule has changed the nodes around them.
    Early(&'static str, Rewrite),
    /// Is offered the nodes that are not understood, and has to check their shapes itself.
    Opaque(Rewrite),
    /// The recipe names the nodes.
    KeepOnCpu,
    /// Runs only in a graph that another rule has changed.
    Tidy(Rewrite),
    /// Changes the graph's ports, and returns the kind of each port that it changed.
    Ports(fn(&mut EditableGraph) -> Vec<&'static str>),
    /// The loop itself fixes shapes, since it needs them before any rule sees a node.
    FixShapes,
    /// Gives new bytes for a section of a bundle that is not a model.
    Section(fn(&ListedSection) -> Option<Vec<u8>>),
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Rule {
    /// The usual settings. A rule adds its name and its summary.
    pub(super) const fn new(action: Action) -> Self {
        Self {
            name: "",
            summary: "",
            holds: Holds::Always,
            caveat: None,
            when: When::Always,
            cures_output: false,
            action,
        }
    }

    /// It helps other rules, and changes no model by itself.
    pub fn only_supports(&self) -> bool {
        matches!(self.action, Action::Tidy(_) | Action::FixShapes)
    }

    pub fn fixes_shapes(&self) -> bool {
        matches!(self.action, Action::FixShapes)
    }

    pub(super) fn changes_ports(&self) -> bool {
        matches!(self.action, Action::Ports(_) | Action::FixShapes)
    }
}
