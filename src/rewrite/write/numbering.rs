//! Where each tensor of an edited graph goes in the written list.
//!
//! Old tensors keep their numbers, since signatures, quantisation parameters and users' programs
//! refer to them. New ones fill the places of removed ones first.

use std::collections::{BTreeSet, HashMap};

use crate::model::Problem;
use crate::model::flat::Table;
use crate::model::tflite::field::node::{INPUTS, OUTPUTS};
use crate::rewrite::graph::{EditableGraph, Id, Node};
use crate::rewrite::load;

#[derive(Default)]
pub struct Numbering {
    /// For the new tensors, and for the one that stands for an omitted input.
    numbers: HashMap<Id, i32>,
}

impl Numbering {
    /// Also gives the tensor for each place. `None` is a place that no new tensor has filled.
    pub fn new(
        graph: &EditableGraph,
        old_nodes: &[Table],
    ) -> Result<(Self, Vec<Option<Id>>), Problem> {
        let mut used: BTreeSet<_> = graph.nodes.iter().flat_map(Node::tensors).collect();
        used.extend(graph.inputs.iter().chain(&graph.outputs));
        let mut removed = BTreeSet::new();
        for node in old_nodes {
            removed.extend(load::ids(*node, INPUTS, graph.omitted)?);
            removed.extend(load::ids(*node, OUTPUTS, graph.omitted)?);
        }
        removed.retain(|id| *id != graph.omitted && !used.contains(id));
        let slot = |id| (!removed.contains(&id)).then_some(id);
        let mut slots: Vec<_> = (0..graph.omitted).map(slot).collect();
        let mut numbers = HashMap::from([(graph.omitted, -1)]);
        for id in used.range(graph.omitted + 1..) {
            let slot = removed.pop_first().unwrap_or(slots.len());
            slots.resize(slots.len().max(slot + 1), None);
            slots[slot] = Some(*id);
            numbers.insert(*id, slot as i32);
        }
        Ok((Self { numbers }, slots))
    }

    pub fn of(&self, id: Id) -> i32 {
        self.numbers.get(&id).copied().unwrap_or(id as i32)
    }

    pub fn of_all(&self, ids: &[Id]) -> Vec<i32> {
        ids.iter().map(|id| self.of(*id)).collect()
    }
}
