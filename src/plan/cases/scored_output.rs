//! Chooses the output whose top class is compared with the labels.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use crate::audit::quality::{OutputKind, output_kinds};
use crate::data::{ClassFolder, PortSpec, match_ports};
use crate::model::{Graph, OpFamily};
use crate::plan::inputs::Inputs;
use crate::record::display::counted;

/// An output that can name a class.
struct Candidate<'a> {
    port: &'a PortSpec,
    tensor: usize,
    /// `None` for an output that is itself the number of a class.
    class_count: Option<usize>,
}

/// The name of the output. `classes` are those of the samples.
pub fn choose(inputs: Inputs, classes: &[u32], folders: &[ClassFolder]) -> Result<String> {
    let model = &inputs.subject.model;
    let signature = inputs.signature;
    let ports = PortSpec::outputs(model, signature);
    let named = named_by_user(inputs, &ports)?;
    let kinds = output_kinds(model, Some(&signature.name));
    let highest = classes.iter().copied().max().unwrap_or(0) as usize;

    let mut candidates = Vec::new();
    for (port, output) in ports.iter().zip(&signature.outputs) {
        if named.is_none_or(|named| named.name == port.name) {
            let kind = kinds.get(&port.name).copied().unwrap_or_default();
            candidates.extend(Candidate::of(port, output.tensor, kind, highest));
        }
    }
    if candidates.is_empty() {
        let shapes = list(ports.iter());
        let which = named.map_or("no output is".to_owned(), |it| {
            format!("{} is not", it.name)
        });
        bail!(
            "its classes go up to {highest}, counted from 0, but {which} a row of {} or more scores: the outputs are {shapes}",
            highest.max(1) + 1
        );
    }
    // Only the order of named folders gives their classes, so none may be missing or too many.
    if !folders.iter().all(ClassFolder::is_named_by_number) {
        let outputs = list(candidates.iter().map(|it| it.port));
        candidates.retain(|it| it.class_count.is_none_or(|count| count == folders.len()));
        ensure!(
            !candidates.is_empty(),
            "it has {} ({}), but the model has another number of classes in {outputs}; give every class a folder, even an empty one, or name each folder by the number of its class",
            counted(folders.len(), "sub-folder"),
            ClassFolder::mapping(folders)
        );
    }
    let likeliest = likeliest(&candidates, model.graph_of(signature), highest + 1);
    match likeliest.as_slice() {
        [only] => Ok(only.port.name.clone()),
        _ => bail!(
            "they could be for any of the outputs {}; choose one with --scores",
            list(candidates.iter().map(|it| it.port))
        ),
    }
}

/// The output of `--scores`, which may have that name only in a model that this one is compared with.
fn named_by_user<'a>(inputs: Inputs, ports: &'a [PortSpec]) -> Result<Option<&'a PortSpec>> {
    let Some(name) = &inputs.subject.entry.scores else {
        return Ok(None);
    };
    for peer in [inputs].into_iter().chain(inputs.in_peers()) {
        let theirs = PortSpec::outputs(&peer.subject.model, peer.signature);
        if let Some(position) = theirs.iter().position(|port| port.name == *name)
            && let Some(ours) = match_ports(&theirs, ports)
        {
            return Ok(Some(&ports[ours[position]]));
        }
    }
    bail!(
        "it has no output {name:?} for --scores; its outputs are {}",
        list(ports.iter())
    )
}

impl<'a> Candidate<'a> {
    fn of(port: &'a PortSpec, tensor: usize, kind: OutputKind, highest: usize) -> Option<Self> {
        let values = port.values();
        let class_count = if values != 1 {
            let is_row = port.default_shape().last() == Some(&values);
            let is_scores = matches!(kind, OutputKind::Continuous | OutputKind::Probability);
            Some((is_row && is_scores).then_some(values)?)
        } else if port.encoding.is_real() {
            // The probability of class 1.
            Some((kind == OutputKind::Probability).then_some(2)?)
        } else {
            None
        };
        let names_every_class = class_count.is_none_or(|count| count > highest);
        names_every_class.then_some(Self {
            port,
            tensor,
            class_count,
        })
    }
}

/// Leaves out the features from which another candidate is computed, and the softmax or the top
/// class of another. Of the rest, one that has exactly as many classes as the labels wins.
fn likeliest<'a>(
    candidates: &'a [Candidate],
    graph: &Graph,
    class_count: usize,
) -> Vec<&'a Candidate<'a>> {
    let mut left_out = HashSet::new();
    for candidate in candidates {
        let results = Results::of(candidate.tensor, graph);
        let others = candidates.iter().filter(|it| it.tensor != candidate.tensor);
        for other in others {
            if results.through_weights.contains(&other.tensor) {
                left_out.insert(candidate.tensor);
            } else if results.all.contains(&other.tensor) {
                left_out.insert(other.tensor);
            }
        }
    }
    // A tensor may be an output under two names.
    let kept = Vec::from_iter(candidates.iter().filter(|it| left_out.insert(it.tensor)));
    let is_exact = |candidate: &&Candidate| candidate.class_count == Some(class_count);
    let exact = Vec::from_iter(kept.iter().copied().filter(is_exact));
    // If only an output that was left out has the labels' size, the evidence disagrees.
    if candidates.iter().any(|it| is_exact(&it)) {
        exact
    } else {
        kept
    }
}

/// The tensors that are computed from one tensor.
#[derive(Default)]
struct Results {
    all: HashSet<usize>,
    /// Those that have a matrix product or a convolution on the way.
    through_weights: HashSet<usize>,
}

impl Results {
    fn of(tensor: usize, graph: &Graph) -> Self {
        let mut results = Self::default();
        results.all.insert(tensor);
        for node in &graph.nodes {
            let reads =
                |tensors: &HashSet<usize>| node.inputs.iter().any(|it| tensors.contains(it));
            if !reads(&results.all) {
                continue;
            }
            let is_weighted = matches!(node.family, OpFamily::MatMul | OpFamily::Convolution);
            if is_weighted || reads(&results.through_weights) {
                results.through_weights.extend(&node.outputs);
            }
            results.all.extend(&node.outputs);
        }
        results
    }
}

/// `logits (1x10), embedding (1x64)`
fn list<'a>(ports: impl Iterator<Item = &'a PortSpec>) -> String {
    Vec::from_iter(ports.map(|port| format!("{} ({port})", port.name))).join(", ")
}
