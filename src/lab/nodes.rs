//! The launch that checks each delegated node of a graph.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::{Result, anyhow};

use super::launch::LaunchResult;
use super::launch_spec::{Launcher, Wanted};
use crate::audit::nodes::{Arithmetic, NodeVerdict, may_quantize};
use crate::data::Outputs;
use crate::files::{FileWatch, HostFile};
use crate::model::Format;
use crate::plan::Cell;
use crate::record::{Accelerator, Audit, Conditions, Precision, RanOn};
use crate::rewrite::pieces::Cutting;
use crate::runner::wire::{NodeTask, RuntimePort};

/// What the launch gave, or why it checked nothing.
pub type MaybeChecked = Rc<Result<CheckedNodes, String>>;

pub struct CheckedNodes {
    pub verdict: NodeVerdict,
    /// The outputs that the pieces gave in the end, for the samples that were checked.
    pub copy: Option<Outputs>,
}

/// A node task, but for the path that its prefixes have on the device.
pub struct PlannedPieces {
    pub task: NodeTask,
    /// The file's contents.
    pub prefixes: Vec<u8>,
    /// The nodes that it checks.
    pub nodes: Vec<usize>,
}

impl Launcher<'_> {
    pub fn can_check_nodes(self) -> bool {
        let model = &self.cell.subject.model;
        model.format() == Format::Tflite
            && !model.is_precompiled()
            && !self.engine.capabilities().files_on_host
    }

    /// `audit` says which nodes were delegated.
    pub fn check_nodes(
        self,
        step: &str,
        conditions: &Conditions,
        audit: &Audit,
        samples: &[u64],
    ) -> Result<MaybeChecked> {
        let Some(is_delegated) = delegated_nodes(self.cell, audit) else {
            let why = "the log does not show which of them the accelerator took";
            return Ok(Rc::new(Err(why.to_owned())));
        };
        let key = serde_json::json!(["nodes", self.key(conditions), samples]);
        self.held.remembered(key.to_string(), || {
            let outputs = self
                .cell
                .subject
                .signature_of(self.cell.case())
                .outputs
                .iter();
            let outputs = outputs
                .map(|port| (port.tensor, port.name.clone()))
                .collect();
            let arithmetic = arithmetic(self.cell, conditions);
            let watch = FileWatch::begin([&self.cell.subject.file])?;
            let planned = plan_pieces(self.cell, arithmetic, &is_delegated, outputs, samples);
            watch.check()?;
            let planned = match planned {
                Ok(planned) => planned,
                Err(error) => return Ok(Err(error.to_string())),
            };
            let mut launch = self.launch_pieces(step, conditions, &planned)?;
            let error = launch.audit.error.take();
            if launch.reading.facts.errors.skipped_gpu_work.is_some() {
                let error = error.unwrap_or_default();
                return Ok(Err(format!("WebGPU skipped work in that launch: {error}")));
            }
            let mut report = launch.reading.report.nodes.take().unwrap_or_default();
            if let Some(error) = error.filter(|_| !launch.audit.runs) {
                report.obstacle = Some(error);
            }
            Ok(Ok(CheckedNodes {
                verdict: NodeVerdict::of(
                    arithmetic,
                    &planned.nodes,
                    &planned.task.outputs,
                    &report,
                ),
                copy: outputs_of(launch, samples),
            }))
        })
    }

    /// The values that some tensors have on the CPU in every sample, each named by its number.
    /// Real and quantised values come as floats, and integers as 64-bit ones.
    pub fn values_of(self, tensors: &[usize]) -> Result<Outputs> {
        let conditions = self.cpu_conditions();
        let arithmetic = arithmetic(self.cell, &conditions);
        let samples = Vec::from_iter(0..self.cell.case().samples.count);
        let on_cpu = vec![false; arithmetic.graph.nodes.len()];
        let outputs = tensors
            .iter()
            .map(|tensor| (*tensor, tensor.to_string()))
            .collect();
        let planned = plan_pieces(self.cell, arithmetic, &on_cpu, outputs, &samples)?;
        let launch =
            self.launch_pieces("computing the inputs on the CPU", &conditions, &planned)?;
        let obstacle = launch
            .reading
            .report
            .nodes
            .clone()
            .and_then(|report| report.obstacle);
        let why = launch.audit.error.clone().or(obstacle).unwrap_or_default();
        outputs_of(launch, &samples)
            .ok_or_else(|| anyhow!("the model does not run on the CPU: {why}"))
    }

    fn launch_pieces(
        self,
        step: &str,
        conditions: &Conditions,
        planned: &PlannedPieces,
    ) -> Result<LaunchResult> {
        let path = tempfile::TempPath::try_from_path(self.held.new_file("prefixes"))?;
        std::fs::write(&path, &planned.prefixes)?;
        let wanted = Wanted::Nodes {
            task: &planned.task,
            prefixes: &HostFile::named("pieces.prefixes", &path)?,
        };
        self.spec(step, conditions, wanted).run()
    }
}

fn outputs_of(launch: LaunchResult, samples: &[u64]) -> Option<Outputs> {
    let tensors = launch.reading.report.outputs;
    Some(Outputs::new(
        tensors,
        samples.len() as u64,
        launch.outputs_file?,
    ))
}

/// An NPU computes floats in fp16, and so does a GPU unless it is asked for fp32.
pub fn arithmetic<'a>(cell: &'a Cell, conditions: &Conditions) -> Arithmetic<'a> {
    let model = &*cell.subject.model;
    Arithmetic {
        model,
        graph: model.graph_of(cell.subject.signature_of(cell.case())),
        is_fp16: conditions.precision != Some(Precision::Fp32),
    }
}

/// For each node, whether it ran on the accelerator.
fn delegated_nodes(cell: &Cell, audit: &Audit) -> Option<Vec<bool>> {
    let signature = cell.subject.signature_of(cell.case());
    let count = cell.subject.model.graph_of(signature).nodes.len();
    let mut graphs = audit
        .placement
        .iter()
        .flat_map(|placement| &placement.graphs);
    match graphs.find(|graph| graph.name == signature.name && graph.nodes.len() == count) {
        Some(placed) => {
            let sides = placed.nodes.iter().map(|node| node.ran_on);
            Some(
                sides
                    .map(|side| matches!(side, RanOn::Gpu | RanOn::Npu))
                    .collect(),
            )
        }
        None => (audit.full_delegation == Some(true)).then(|| vec![true; count]),
    }
}

pub fn plan_pieces(
    cell: &Cell,
    arithmetic: Arithmetic,
    is_delegated: &[bool],
    outputs: Vec<(usize, String)>,
    samples: &[u64],
) -> Result<PlannedPieces> {
    let Arithmetic {
        model,
        graph,
        is_fp16,
    } = arithmetic;
    let may_quantize = may_quantize(model, graph);
    let cutting = Cutting {
        model,
        graph,
        is_delegated,
        may_quantize: &may_quantize,
        needs_taps: cell.conditions.accelerator == Accelerator::Gpu,
        outputs: &BTreeSet::from_iter(outputs.iter().map(|(tensor, _)| *tensor)),
    };
    let cut = cutting.pieces()?;
    let mut checks = BTreeMap::new();
    for index in &cut.nodes {
        let node = &graph.nodes[*index];
        for &result in &node.outputs {
            checks.insert(
                result,
                arithmetic.check_of(node, result, may_quantize.contains(index)),
            );
        }
    }
    Ok(PlannedPieces {
        task: NodeTask {
            prefixes: String::new(),
            prefix_length: cut.prefixes.first().map_or(0, Vec::len) as u64,
            samples: samples.to_vec(),
            is_fp16,
            inputs: input_ports(cell),
            outputs,
            pieces: cut.pieces,
            checks,
        },
        prefixes: cut.prefixes.concat(),
        nodes: cut.nodes,
    })
}

fn input_ports(cell: &Cell) -> Vec<(usize, RuntimePort)> {
    let case = cell.case();
    let signature = cell.subject.signature_of(case);
    let ports = signature
        .inputs
        .iter()
        .zip(&case.input_ports)
        .map(|(input, port)| {
            let shape = case.shapes.get(&port.name).cloned();
            let port = RuntimePort {
                name: port.name.clone(),
                element: port.encoding.element,
                shape: shape.unwrap_or_else(|| port.default_shape()),
                quantization: port.encoding.quantization,
            };
            (input.tensor, port)
        });
    ports.collect()
}
