//! Which of a log's placement lines are about the cell, and which of those about its signatures.

use crate::model::{Format, Model};
use crate::parse::{Claim, Facts, Refusals, is_composite_body, is_language_step};
use crate::record::{Accelerator, Conditions, Runtime};

pub struct Scope<'a> {
    pub facts: &'a Facts,
    pub accelerator: Accelerator,
    /// The lines about the cell, each with whether it is about a signature rather than about a
    /// composite op's body or a helper model.
    claims: Vec<(&'a Claim, bool)>,
    /// The one subgraph that the cell ran, where it is known: its name and index.
    only: Option<(&'a str, Option<usize>)>,
}

impl<'a> Scope<'a> {
    pub fn new(facts: &'a Facts, conditions: &'a Conditions, model: Option<&'a Model>) -> Self {
        let tflite = model.filter(|model| model.format() == Format::Tflite);
        let only = conditions.signature.as_deref().and_then(|name| {
            let graph = tflite.and_then(|model| Some(model.graph_of(model.signature(Some(name))?)));
            let named = facts
                .claims
                .iter()
                .any(|claim| claim.name.as_deref() == Some(name));
            (graph.is_some() || named).then_some((name, graph.map(|graph| graph.index)))
        });
        let mut scope = Self {
            facts,
            accelerator: conditions.accelerator,
            claims: Vec::new(),
            only,
        };

        let names = || {
            facts
                .claims
                .iter()
                .filter_map(|claim| claim.name.as_deref())
        };
        let is_declared = |name: &str| facts.signatures.iter().any(|declared| declared == name);
        let is_bundle = model.map_or(facts.runtime == Some(Runtime::LitertLm), |_| {
            tflite.is_none()
        });
        let has_steps = names().any(is_language_step);
        let has_declared = names().any(is_declared);
        let is_signature = |claim: &Claim| match (tflite, claim.index, claim.name.as_deref()) {
            (Some(model), Some(index), _) => {
                let mut graphs = model.signatures().iter().map(|entry| model.graph_of(entry));
                graphs.any(|graph| graph.index == index as usize)
            }
            (.., Some(name)) if is_composite_body(name) => false,
            (.., Some(name)) if has_steps && (is_bundle || !has_declared) => is_language_step(name),
            (.., Some(name)) if has_declared && !is_bundle => is_declared(name),
            // In a bundle, a graph that is not named as a step is on the CPU only as a helper.
            _ if is_bundle && accelerated(conditions.accelerator) => {
                !has_steps && !claim.is_on_cpu()
            }
            _ => true,
        };
        let claims = facts.claims.iter().filter(|claim| scope.holds(claim));
        scope.claims = claims.map(|claim| (claim, is_signature(claim))).collect();
        scope
    }

    fn holds(&self, claim: &Claim) -> bool {
        match self.only {
            Some((_, Some(index))) => claim.index.is_none_or(|claimed| claimed as usize == index),
            Some((name, None)) => claim.name.as_deref() == Some(name),
            None => true,
        }
    }

    pub fn is_whole_model(&self) -> bool {
        self.only.is_none()
    }

    /// The lines of the requested accelerator's delegate.
    pub fn own(&self) -> impl Iterator<Item = &'a Claim> {
        self.all().filter(|claim| self.is_own(claim))
    }

    /// Those of them that took at least one node.
    pub fn working(&self) -> impl Iterator<Item = &'a Claim> {
        self.own().filter(|claim| claim.delegated > 0)
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Claim> {
        self.claims.iter().map(|(claim, _)| *claim)
    }

    pub fn of_signatures(&self) -> impl Iterator<Item = &'a Claim> {
        self.claims
            .iter()
            .filter(|(_, is_signature)| *is_signature)
            .map(|(claim, _)| *claim)
    }

    pub fn is_own(&self, claim: &Claim) -> bool {
        claim
            .accelerator()
            .is_some_and(|taker| serves(taker, self.accelerator))
    }

    /// A list that names no subgraph may be about any, so it is kept unless the cell's has its own.
    pub fn refusals(&self) -> impl Iterator<Item = &'a Refusals> {
        let named_alone = self.only.is_some() && self.own().next().is_some();
        self.facts
            .refusals
            .iter()
            .filter(move |list| match list.claim {
                Some(position) => self
                    .facts
                    .claims
                    .get(position)
                    .is_some_and(|claim| self.holds(claim)),
                None => !named_alone,
            })
    }
}

/// NNAPI and Hexagon are ways to an NPU, and an external delegate may use any accelerator.
pub fn serves(taker: Accelerator, requested: Accelerator) -> bool {
    use Accelerator::{Cpu, External, Gpu, Hexagon, Nnapi, Npu};
    match (requested, taker) {
        (Npu, Nnapi | Hexagon | External) | (Gpu, External) => true,
        (External, taker) => taker != Cpu,
        _ => requested == taker,
    }
}

pub fn accelerated(accelerator: Accelerator) -> bool {
    accelerator != Accelerator::Cpu
}
