//! Picks out the placement lines of a log that are about the cell.

use crate::model::{Format, Model};
use crate::parse::{Claim, Coverage, Facts, Provider, Refusals, Split};
use crate::parse::{is_composite_body, is_language_step};
use crate::record::Accelerator::{self, Cpu, External, Gpu, Hexagon, Nnapi, Npu};
use crate::record::{Conditions, Runtime};

pub struct Scope<'a> {
    pub facts: &'a Facts,
    pub model: Option<&'a Model>,
    /// The one that was asked for.
    pub accelerator: Accelerator,
    /// False if the cell ran one signature, and its subgraph is known.
    pub is_whole_model: bool,
    /// Every delegate's lines about the cell.
    pub claims: Vec<&'a Claim>,
    /// Those of the requested accelerator's delegate.
    pub own: Vec<&'a Claim>,
    /// Every delegate's lines about a signature, and not about a composite op's body or a helper model.
    pub of_signatures: Vec<&'a Claim>,
    pub refusals: Vec<&'a Refusals>,
    /// The summary line about the requested accelerator.
    pub coverage: Option<&'a Coverage>,
}

impl<'a> Scope<'a> {
    pub fn new(facts: &'a Facts, conditions: &Conditions, model: Option<&'a Model>) -> Self {
        let accelerator = conditions.accelerator;
        let signature = conditions.signature.as_deref();
        let tflite = model.filter(|model| model.format() == Format::Tflite);
        // The signature's subgraph is known by its index in the model, or else by its name in the log.
        let index = tflite
            .zip(signature)
            .and_then(|(model, name)| Some(model.graph_of(model.signature(Some(name))?).index));
        let name = signature.filter(|name| facts.subgraph_names().any(|logged| logged == *name));
        let is_whole_model = index.is_none() && name.is_none();
        let is_about_cell = |claim: &&Claim| match index {
            Some(index) => claim.index.is_none_or(|claimed| claimed as usize == index),
            None => is_whole_model || claim.name.as_deref() == name,
        };
        let claims = Vec::from_iter(facts.claims.iter().filter(is_about_cell));
        let mut own = claims.clone();
        own.retain(|claim| {
            claim
                .accelerator()
                .is_some_and(|it| serves(it, accelerator))
        });
        // A list that names no subgraph may be about any, so it is kept unless the cell's has a line.
        let is_list_about_cell = |list: &&Refusals| match facts.claim_of(list) {
            Some(claim) => is_about_cell(&claim),
            None => is_whole_model || own.is_empty(),
        };
        // The program's summary comes last, and knows best.
        let mut summaries = facts.coverage.iter().rev();
        Self {
            facts,
            model,
            accelerator,
            is_whole_model,
            of_signatures: of_signatures(&claims, facts, accelerator, model),
            refusals: facts.refusals.iter().filter(is_list_about_cell).collect(),
            coverage: summaries.find(|summary| serves(summary.accelerator, accelerator)),
            claims,
            own,
        }
    }

    pub fn is_own(&self, claim: &Claim) -> bool {
        (claim.accelerator()).is_some_and(|delegate| serves(delegate, self.accelerator))
    }

    pub fn is_own_provider(&self, provider: &Provider) -> bool {
        serves(provider.accelerator, self.accelerator)
    }

    /// The lines in which the requested accelerator's delegate took at least one node.
    pub fn working(&self) -> impl Iterator<Item = &&'a Claim> {
        self.own.iter().filter(|claim| claim.delegated > 0)
    }

    /// The last line of each list of refused ops.
    pub fn splits(&self) -> impl Iterator<Item = &'a Split> {
        self.refusals.iter().filter_map(|list| list.split.as_ref())
    }
}

/// NNAPI and Hexagon are ways to an NPU, and an external delegate may use any accelerator.
pub fn serves(delegate: Accelerator, requested: Accelerator) -> bool {
    match (requested, delegate) {
        (Npu, Nnapi | Hexagon | External) | (Gpu, External) => true,
        (External, _) => delegate != Cpu,
        _ => requested == delegate,
    }
}

fn of_signatures<'a>(
    claims: &[&'a Claim],
    facts: &Facts,
    accelerator: Accelerator,
    model: Option<&Model>,
) -> Vec<&'a Claim> {
    let tflite = model.filter(|model| model.format() == Format::Tflite);
    let is_bundle = match model {
        Some(_) => tflite.is_none(),
        None => facts.runtime == Some(Runtime::LitertLm),
    };
    let is_declared = |name: &str| facts.signatures.iter().any(|declared| declared == name);
    let has_steps = facts.subgraph_names().any(is_language_step);
    let has_declared = facts.subgraph_names().any(is_declared);
    let is_signature = |claim: &&Claim| {
        if let Some((model, index)) = tflite.zip(claim.index) {
            let mut graphs = model.signatures().iter().map(|entry| model.graph_of(entry));
            return graphs.any(|graph| graph.index == index as usize);
        }
        if let Some(name) = claim.name.as_deref() {
            if is_composite_body(name) {
                return false;
            }
            if has_steps && (is_bundle || !has_declared) {
                return is_language_step(name);
            }
            if has_declared && !is_bundle {
                return is_declared(name);
            }
        }
        // In a bundle, a graph that is not named as a step is on the CPU only as a helper.
        if is_bundle && accelerator != Cpu {
            return !has_steps && !claim.is_on_cpu();
        }
        true
    };
    claims.iter().copied().filter(is_signature).collect()
}
