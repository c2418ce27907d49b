//! The launches that find the first node whose result differs from the CPU's.
//!
//! A small prefix turns the model that is already on the device into one that outputs the results
//! of many nodes, so its weights are not sent again.

use std::collections::BTreeMap;

use anyhow::Result;

use super::launch_spec::{Launcher, Wanted};
use crate::audit::quality::trace::Trace;
use crate::audit::quality::{Check, Mismatch};
use crate::data::Outputs;
use crate::files::FileWatch;
use crate::files::HostFile;
use crate::model::Format;
use crate::record::Audit;
use crate::rewrite;

/// Each round takes two launches.
const MAX_ROUNDS: usize = 3;
const NEEDS_TFLITE: &str = "the search needs a .tflite model on the built-in runner";
const ALL_AGREE: &str = "with the results of its nodes as outputs, the model agrees with the CPU, so suspect fused ops or the copying of its inputs and outputs";

/// Adds the first wrong node and the error along the graph to `audit`.
pub fn search(
    launcher: Launcher,
    check: &Check,
    mismatch: &Mismatch,
    audit: &mut Audit,
) -> Result<()> {
    let subject = &launcher.cell.subject;
    let model = &launcher.cell.subject.model;
    let not_found = |why: &str| format!("no first wrong node was found: {why}");
    if model.format() != Format::Tflite || launcher.engine.capabilities().files_on_host {
        audit.caveats.push(not_found(NEEDS_TFLITE));
        return Ok(());
    }
    launcher.note(&format!(
        "the output differs from the CPU's; searching for the first wrong node in at most {} launches (--no-search skips this)",
        2 * MAX_ROUNDS
    ));
    let signature = subject.signature_of(launcher.cell.case());
    let wrong = (signature.outputs.iter()).filter(|port| mismatch.outputs.contains(&port.name));
    let wrong = Vec::from_iter(wrong.map(|port| port.tensor));
    let graph = model.graph_of(signature);
    let mut trace = Trace::new(graph, &wrong, check.tolerance);
    let obstacle = run_rounds(launcher, graph.index, mismatch.worst_sample, &mut trace)?;

    let parity = audit.parity.get_or_insert_default();
    parity.error_along_graph = trace.errors();
    parity.first_divergence = trace.first_wrong_node();
    if parity.first_divergence.is_none() {
        let why = obstacle.as_deref().unwrap_or(ALL_AGREE);
        audit.caveats.push(not_found(why));
    } else if trace.is_gradual() {
        check.blame_rounding(audit);
    }
    Ok(())
}

/// Runs one sample on both sides, for the nodes that `trace` asks for. Returns what stopped that early.
fn run_rounds(
    launcher: Launcher,
    graph: usize,
    sample: u64,
    trace: &mut Trace,
) -> Result<Option<String>> {
    let held = launcher.held;
    let cell = launcher.cell;
    let mut inputs = BTreeMap::new();
    for (name, converted) in &cell.case().samples.inputs {
        let path = held.new_file("bin");
        converted.copy_sample(sample, &path)?;
        inputs.insert(name.clone(), HostFile::of(&path)?);
    }
    // Each prefix is made from the model's file on this computer.
    let watch = FileWatch::begin([&cell.subject.file])?;
    for round in 1..=MAX_ROUNDS {
        let tensors = trace.next_round();
        if tensors.is_empty() {
            break;
        }
        let exposed = rewrite::expose(cell.subject.model.path(), graph, &tensors);
        watch.check()?;
        let path = held.new_file("prefix");
        match exposed {
            Ok(prefix) => std::fs::write(&path, prefix)?,
            Err(error) => return Ok(Some(error.to_string())),
        }
        let prefix = &HostFile::of(&path)?;
        let inputs = &inputs;
        let mut sides = Vec::new();
        for conditions in [&cell.conditions, &launcher.cpu_conditions()] {
            let on = conditions.accelerator;
            let step = format!("search for the wrong node, round {round} on {on}");
            let spec = launcher.spec(&step, conditions, Wanted::Nodes { prefix, inputs });
            let launch = spec.run()?;
            let Some(file) = launch.outputs_file.filter(|_| launch.audit.runs) else {
                let error = launch.audit.error.unwrap_or_default();
                return Ok(Some(format!(
                    "with the results of its nodes as outputs, the model does not run: {error}"
                )));
            };
            sides.push(Outputs::new(launch.reading.report.outputs, 1, file));
        }
        trace.add(&sides[0], &sides[1])?;
    }
    Ok(None)
}
