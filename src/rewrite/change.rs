//! What the rules did.

use std::collections::{BTreeMap, BTreeSet};

use super::rule::{Holds, Rule};

/// A node of the original model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeAt {
    /// An index into the model's graphs.
    pub graph: usize,
    pub node: usize,
}

/// One use of a rule in one graph.
#[derive(Clone, Copy)]
pub struct RuleUse {
    pub rule: &'static Rule,
    /// An op, a kind of port, or a kind of section.
    pub subject: &'static str,
    pub node: Option<usize>,
    pub is_proved: bool,
}

impl RuleUse {
    /// A use that is about no node.
    pub fn on(subject: &'static str, rule: &'static Rule) -> Self {
        Self {
            rule,
            subject,
            node: None,
            is_proved: true,
        }
    }
}

/// What one rule did to a whole model.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub rule: &'static Rule,
    /// How many nodes of each op it rewrote, or how many ports.
    pub ops: BTreeMap<String, usize>,
    pub nodes: BTreeSet<NodeAt>,
    /// How many of those rewrites hold only for values that the graph does not prove.
    pub unproven: usize,
}

impl Change {
    /// Sums up a rule's uses, each given with its graph. `None` if it has none.
    pub(super) fn of(rule: &'static Rule, uses: &[(usize, RuleUse)]) -> Option<Self> {
        let mut change = Self {
            rule,
            ops: BTreeMap::new(),
            nodes: BTreeSet::new(),
            unproven: 0,
        };
        for &(graph, used) in uses.iter().filter(|(_, used)| used.rule == rule) {
            *change.ops.entry(used.subject.to_owned()).or_default() += 1;
            change
                .nodes
                .extend(used.node.map(|node| NodeAt { graph, node }));
            change.unproven += usize::from(!used.is_proved);
        }
        (!change.ops.is_empty()).then_some(change)
    }

    /// What a user of the new model has to know, in one sentence.
    pub fn caveat(&self) -> Option<&'static str> {
        match self.rule.holds {
            Holds::ForSomeValues(values) if self.unproven > 0 => Some(values),
            _ => self.rule.caveat,
        }
    }
}
