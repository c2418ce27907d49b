//! The launches that find the first node whose result differs from the CPU's.
//!
//! A small prefix turns the model that is already on the device into one that outputs the results
//! of many nodes, so its weights are not sent again.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::event::Event;
use super::launch::LaunchSpec;
use super::reference::Launcher;
use crate::audit::quality::trace::Trace;
use crate::audit::quality::{Mismatch, Tolerance};
use crate::data::Outputs;
use crate::model::Format;
use crate::plan::HostFile;
use crate::record::Parity;
use crate::rewrite;

/// Each round takes two launches.
const MAX_ROUNDS: usize = 3;

pub enum Found {
    /// The error jumps at one node.
    Node,
    GradualError,
    /// Says why.
    Nothing(String),
}

/// Adds the first wrong node and the error along the graph to `parity`.
pub fn search(
    launcher: Launcher,
    mismatch: &Mismatch,
    tolerance: Tolerance,
    parity: &mut Parity,
) -> Result<Found> {
    let Launcher {
        held, cell, engine, ..
    } = launcher;
    let (model, case) = (&cell.subject.model, launcher.case());
    if model.format() != Format::Tflite || engine.capabilities().files_on_host {
        return Ok(Found::Nothing(
            "the search needs a .tflite model on the built-in runner".to_owned(),
        ));
    }
    let signature =
        (model.signature(case.signature.as_deref())).context("the model has no signature")?;
    let graph = model.graph_of(signature);
    let is_wrong = |port: &&crate::model::Port| mismatch.outputs.contains(&port.name);
    let wrong_tensors = Vec::from_iter(
        signature
            .outputs
            .iter()
            .filter(is_wrong)
            .map(|port| port.tensor),
    );
    let mut trace = Trace::new(graph, &wrong_tensors, tolerance);
    held.emit(Event::Note {
        cell,
        text: &format!(
            "the output differs from the CPU's; searching for the first wrong node in at most {} launches (--no-search skips this)",
            2 * MAX_ROUNDS
        ),
    });

    let mut inputs = BTreeMap::new();
    for (name, converted) in &case.samples.inputs {
        let path = held.new_file("bin");
        converted.copy_sample(mismatch.worst_sample, &path)?;
        inputs.insert(name.clone(), HostFile::of(&path)?);
    }
    let mut obstacle = None;
    for round in 1..=MAX_ROUNDS {
        let tensors = trace.next_round();
        if tensors.is_empty() {
            break;
        }
        let path = held.new_file("prefix");
        match rewrite::expose(model.path(), graph.index, &tensors) {
            Ok(prefix) => std::fs::write(&path, prefix)?,
            Err(error) => return Ok(Found::Nothing(error.to_string())),
        }
        let prefix = HostFile::of(&path)?;
        let mut sides = Vec::new();
        for conditions in [&cell.conditions, &launcher.cpu_conditions()] {
            let on = conditions.accelerator;
            let step = format!("search for the wrong node, round {round} on {on}");
            let spec = LaunchSpec {
                model_prefix: Some(&prefix),
                inputs: &inputs,
                samples: 1,
                ..launcher.spec(&step, conditions)
            };
            let launch = spec.run(held)?;
            match launch.outputs_file.filter(|_| launch.audit.runs) {
                Some(file) => sides.push(Outputs::new(launch.reading.report.outputs, 1, file)),
                None => {
                    let error = launch.audit.error.unwrap_or_default();
                    obstacle = Some(format!(
                        "with the results of its nodes as outputs, the model does not run: {error}"
                    ));
                    break;
                }
            }
        }
        let [on_accelerator, on_cpu] = sides.as_slice() else {
            break;
        };
        trace.add(on_accelerator, on_cpu)?;
    }
    parity.error_along_graph = trace.errors();
    parity.first_divergence = trace.first_wrong_node();
    Ok(match (&parity.first_divergence, obstacle) {
        (Some(_), _) if trace.is_gradual() => Found::GradualError,
(Some(_), _) => Found::Node,
        (None, Some(obstacle)) => Found::Nothing(obstacle),
        (None, None) => Found::Nothing("with the results of its nodes as outputs, the model agrees with the CPU, so suspect fused ops or the copying of its inputs and outputs".to_owned()),
    })
}
