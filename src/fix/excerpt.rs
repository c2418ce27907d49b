//! A few nodes of a model as a small model of their own, with the inputs that they had.

use std::path::Path;

use anyhow::Result;

use super::faulty_nodes::{FaultKind, NodeFault};
use super::grade::Health;
use super::trials::{Trials, Unplannable};
use crate::fault::Fault;
use crate::plan::subject::Subject;
use crate::record::Verdict;
use crate::rewrite::cut::{Cut, Weights};

/// How many nodes before and after a faulty one to try, fewest first. A fault may need its
/// neighbours, when the delegate fuses them or a result has two readers.
const SURROUNDINGS: [(usize, usize); 4] = [(0, 0), (0, 1), (1, 1), (4, 4)];

/// Writes what the cut's inputs are on the CPU, as an `.npz` file. The inner error says why they are
/// not known, and the outer one is a lab fault.
pub fn save_inputs(
    trials: &Trials,
    original: &Subject,
    graph: usize,
    cut: &Cut,
    path: &Path,
) -> Result<Result<u64, String>> {
    if original.is_language_model() {
        let why = "a bundle's graphs get their inputs from LiteRT-LM";
        return Ok(Err(why.to_owned()));
    }
    let mut values = match trials.values_of(&original.file.path, graph, &cut.inputs) {
        Ok(values) => values,
        Err(error) if error.chain().any(|cause| cause.is::<Fault>()) => return Err(error),
        Err(error) => return Ok(Err(format!("{error:#}"))),
    };
    for tensor in &mut values.tensors {
        if let Ok(number) = tensor.name.parse() {
            tensor.name = Cut::port_name(number);
        }
    }
    values.write_npz(path)?;
    Ok(Ok(values.samples))
}

/// The fault that a small model shows on the target, if any.
pub fn fault_of(trials: &Trials, model: &Path, data: Option<&Path>) -> Result<Option<FaultKind>> {
    let cells = match trials.check_excerpt(model, data, trials.target.accelerator, false) {
        Err(error) if error.is::<Unplannable>() => return Ok(None),
        cells => cells?,
    };
    Ok(cells
        .iter()
        .find_map(|cell| match Health::of(&cell.result) {
            Health::Wrong => Some(FaultKind::WrongResult),
            Health::DoesNotRun if cell.result.verdict() == Verdict::Failed => {
                Some(FaultKind::Failure)
            }
            _ => None,
        }))
}

/// The `bench cut` command for the fewest nodes that were seen to have the fault by themselves.
pub fn command_that_shows(
    fault: &NodeFault,
    trials: &Trials,
    original: &Subject,
) -> Result<Option<String>> {
    let folder = tempfile::tempdir()?;
    let model = folder.path().join("excerpt.tflite");
    let graph = fault.first.graph;
    let last_node = original.model.graphs()[graph].nodes.len() - 1;
    let mut tried = None;
    for (before, after) in SURROUNDINGS {
        let first = fault.first.node.saturating_sub(before);
        let last = last_node.min(fault.first.node + after);
        if tried.replace((first, last)) == Some((first, last)) {
            continue;
        }
        let Ok(cut) = Cut::new(&original.model, graph, first..=last) else {
            continue;
        };
        std::fs::write(&model, cut.write(Weights::Original)?)?;
        let data = model.with_extension("npz");
        let has_data = save_inputs(trials, original, graph, &cut, &data)?.is_ok();
        if fault_of(trials, &model, has_data.then_some(&data))? == Some(fault.kind) {
            return Ok(Some(command(
                trials,
                original,
                graph,
                &format!("{first}-{last}"),
            )));
        }
    }
    Ok(None)
}

fn command(trials: &Trials, original: &Subject, graph: usize, nodes: &str) -> String {
    let mut words =
        Vec::from(["bench", "cut", &original.entry.path, "--nodes", nodes].map(String::from));
    let signatures = original.model.signatures();
    if signatures.len() > 1
        && let Some(signature) = signatures.iter().find(|it| it.graph == graph)
    {
        words.extend(["--signature".to_owned(), signature.name.clone()]);
    }
    for (name, value) in trials.input_flags() {
        words.push(format!("--{name}"));
        words.extend(value.clone());
    }
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter
        .join(words.iter().map(String::as_str))
        .unwrap_or_default()
}
