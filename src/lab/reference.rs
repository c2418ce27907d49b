//! The untimed launches that a cell's outputs are compared with.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::held_device::MaybeProduced;
use super::launch::LaunchResult;
use super::launch_spec::{Launcher, Wanted};
use crate::audit::generation::Prompt;
use crate::audit::quality::Produced;
use crate::data::Outputs;
use crate::plan::subject::Subject;
use crate::plan::{Cell, Counterpart, OutputSource};
use crate::record::{Accelerator, Conditions, DataDigest, EngineInfo};
use crate::runner::wire::{Role, Seeding};

/// Everything that decides the outputs of a launch.
#[derive(Serialize)]
struct OutputKey<'a> {
    /// The sha256 of the model's files, and of the inputs'.
    files: Vec<&'a String>,
    given_inputs: Vec<&'a String>,
    roles: &'a BTreeMap<String, Role>,
    data: Option<&'a DataDigest>,
    samples: u64,
    seeding: Seeding,
    prompts: &'a [Prompt],
    is_bundle_section: bool,
    engine: &'a EngineInfo,
    conditions: &'a Conditions,
}

impl Launcher<'_> {
    pub fn cpu_conditions(self) -> Conditions {
        Conditions {
            accelerator: Accelerator::Cpu,
            precision: None,
            ..self.cell.conditions.clone()
        }
    }

    /// What the cell's model produces on the CPU. `None` for a cell that is itself on the CPU.
    pub fn produce_on_cpu(self) -> Result<Option<MaybeProduced>> {
        Ok(if self.cell.conditions.accelerator == Accelerator::Cpu {
            None
        } else if self.cell.subject.model.is_precompiled() {
            Some(nothing(
                "the CPU cannot run a model that was compiled for an NPU",
            ))
        } else {
            Some(self.produce("reference on the CPU", &self.cpu_conditions())?)
        })
    }

    /// What the cell's model produces under `conditions`. It is launched only if that is not known.
    pub fn produce(self, step: &str, conditions: &Conditions) -> Result<MaybeProduced> {
        if let Some(known) = self.held.outputs.borrow().get(&self.key(conditions)) {
            return Ok(known.clone());
        }
        let mut launch = self.spec(step, conditions, Wanted::Outputs).run()?;
        self.remember(&mut launch, conditions)
    }

    /// Takes the outputs from a launch under `conditions`.
    pub fn remember(
        self,
        launch: &mut LaunchResult,
        conditions: &Conditions,
    ) -> Result<MaybeProduced> {
        let produced = match (launch.audit.runs, launch.outputs_file.take()) {
            (false, _) => {
                let error = launch.audit.error.as_deref().unwrap_or("it gave no reason");
                nothing(&format!("the model does not run there: {error}"))
            }
            (true, Some(file)) => {
                let tensors = launch.reading.report.outputs.clone();
                self.read(Outputs::new(tensors, self.cell.case().samples.count, file).into())?
            }
            (true, None) => nothing("it gave no outputs"),
        };
        let mut known = self.held.outputs.borrow_mut();
        known.insert(self.key(conditions), produced.clone());
        Ok(produced)
    }

    /// The outputs of another model or of a file, on the cell's inputs. `engine` is an engine's
    /// name, or `None` for the usual one.
    pub fn produce_by(
        self,
        other: &Counterpart,
        conditions: &Conditions,
        engine: Option<String>,
        step: &str,
    ) -> Result<MaybeProduced> {
        let (subject, position) = match &other.source {
            OutputSource::Golden(outputs) => return self.read(outputs.clone()),
            OutputSource::Incomparable(why) => return Ok(nothing(why)),
            OutputSource::Model(subject, position) => (subject, *position),
        };
        self.on_other_model(subject, position, conditions, engine, |launcher| {
            let engine = launcher.engine;
            if !engine.capabilities().outputs {
                return Ok(nothing(&format!("{} gives no outputs", engine.info().name)));
            }
            launcher.produce(step, &launcher.cell.conditions)
        })
    }

    /// Does `work` with a launcher for the case at `position` of another model.
    pub fn on_other_model<T>(
        self,
        subject: &Arc<Subject>,
        position: usize,
        conditions: &Conditions,
        engine: Option<String>,
        work: impl FnOnce(Launcher) -> Result<T>,
    ) -> Result<T> {
        let case = &subject.cases[position];
        let longest = subject.model.context_length().unwrap_or(u32::MAX);
        let cell = &Cell {
            subject: subject.clone(),
            conditions: Conditions {
                signature: case.signature.clone(),
                shapes: case.shapes.clone(),
                context_length: conditions.context_length.map(|length| length.min(longest)),
                ..conditions.clone()
            },
            runtime_version: subject.runtime_version,
            engine,
            ..self.cell.clone()
        };
        let engine = &*self.held.engine(cell)?;
        work(Launcher {
            cell,
            engine,
            ..self
        })
    }

    fn read(self, outputs: Arc<Outputs>) -> Result<MaybeProduced> {
        let model = &self.cell.subject.model;
        let case = self.cell.case();
        let signature = case.signature.as_deref();
        let labels = case.labels.as_ref();
        let produced = Produced::of_graph(outputs, model, signature, labels)?;
        Ok(Rc::new(Ok(produced)))
    }

    /// Everything that decides the outputs of a launch under `conditions`.
    pub fn key(self, conditions: &Conditions) -> String {
        let subject = &self.cell.subject;
        let case = self.cell.case();
        let model = subject.weights.iter().chain([&subject.file]);
        let files = model.chain(case.inputs.values()).chain(&case.text);
        let files = Vec::from_iter(files.map(|file| &file.sha256));
        let key = OutputKey {
            files,
            given_inputs: case.inputs.keys().collect(),
            roles: &case.samples.roles,
            data: case.digest.as_ref(),
            samples: case.samples.count,
            seeding: self.seeding,
            prompts: &subject.entry.prompts,
            is_bundle_section: subject.entry.is_bundle_section,
            engine: self.engine.info(),
            conditions,
        };
        serde_json::json!(key).to_string()
    }
}

fn nothing(why: &str) -> MaybeProduced {
    Rc::new(Err(why.to_owned()))
}
