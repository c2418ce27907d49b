//! The untimed launches that a cell's outputs are compared with.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use super::held_device::HeldDevice;
use super::launch::{LaunchResult, LaunchSpec};
use super::output_cache::Production;
use crate::audit::quality::Produced;
use crate::data::Outputs;
use crate::engine::Engine;
use crate::plan::Cell;
use crate::plan::subject::{Case, Counterpart, Source};
use crate::record::{Accelerator, Conditions};
use crate::runner::wire::Seeding;

/// A cell as it is launched.
#[derive(Clone, Copy)]
pub struct Launcher<'a> {
    pub held: &'a HeldDevice<'a>,
    pub cell: &'a Cell,
    pub engine: &'a dyn Engine,
    pub seeding: Seeding,
}

impl<'a> Launcher<'a> {
    pub fn case(&self) -> &'a Case {
        self.cell.subject.case(&self.cell.conditions)
    }

    pub fn cpu_conditions(&self) -> Conditions {
        Conditions {
            accelerator: Accelerator::Cpu,
            precision: None,
            ..self.cell.conditions.clone()
        }
    }

    pub fn spec<'b>(&'b self, step: &'b str, conditions: &'b Conditions) -> LaunchSpec<'b> {
        LaunchSpec {
            seeding: self.seeding,
            ..LaunchSpec::check(self.cell, self.engine, step, conditions)
        }
    }

    /// What the cell's model produces under `conditions`. It is launched only if that is not known.
    pub fn produce(&self, step: &str, conditions: &Conditions) -> Result<Production> {
        if let Some(known) = self.held.outputs.get(&self.key(conditions)) {
            return Ok(known);
        }
        let mut launch = self.spec(step, &shortest(conditions)).run(self.held)?;
        self.remember(&mut launch, conditions)
    }

    /// Takes the outputs from a launch under `conditions`.
    pub fn remember(
        &self,
        launch: &mut LaunchResult,
        conditions: &Conditions,
    ) -> Result<Production> {
        let (subject, case) = (&self.cell.subject, self.case());
        let production = Rc::new(match launch.outputs_file.take() {
            _ if !launch.audit.runs => {
                let error = launch.audit.error.as_deref().unwrap_or("it gave no reason");
                Err(format!("the model does not run there: {error}"))
            }
            _ if subject.is_language_model() => Ok(Produced::of_language_model(&launch.reading)),
            Some(file) => {
                let tensors = launch.reading.report.outputs.clone();
                Ok(self.read(Arc::new(Outputs::new(tensors, case.samples.count, file)))?)
            }
            None => Err("it gave no outputs".to_owned()),
        });
        self.held
            .outputs
            .insert(self.key(conditions), production.clone());
        Ok(production)
    }

    /// The outputs of another model or of a file, on the cell's inputs. `engine` is an engine's
    /// name, or `None` for the usual one.
    pub fn produce_by(
        &self,
        other: &Counterpart,
        conditions: &Conditions,
        engine: Option<&str>,
        step: &str,
    ) -> Result<Production> {
        let (subject, case, runtime_version) = match &other.source {
            Source::Golden(outputs) => return Ok(Rc::new(Ok(self.read(outputs.clone())?))),
            Source::Unlike(why) => return Ok(Rc::new(Err(why.clone()))),
            Source::Model {
                subject,
                case,
                runtime_version,
            } => (subject, &subject.cases[*case], *runtime_version),
        };
        let longest = subject.model.context_length().unwrap_or(u32::MAX);
        let cell = Cell {
            subject: subject.clone(),
            conditions: Conditions {
                signature: case.signature.clone(),
                shapes: case.shapes.clone(),
                context_length: conditions.context_length.map(|length| length.min(longest)),
                ..conditions.clone()
            },
            runtime_version,
            engine: engine.map(String::from),
            ..self.cell.clone()
        };
        let engine = self.held.engine(&cell, engine)?;
        if !engine.capabilities().outputs {
            return Ok(Rc::new(Err(format!(
                "{} gives no outputs",
                engine.info().name
            ))));
        }
        let launcher = Launcher {
            cell: &cell,
            engine: &*engine,
            ..*self
        };
        launcher.produce(step, &cell.conditions)
    }

    fn read(&self, outputs: Arc<Outputs>) -> std::io::Result<Produced> {
        let (model, case) = (&self.cell.subject.model, self.case());
        Produced::of_graph(
            outputs,
            model,
            case.signature.as_deref(),
            case.labels.as_ref(),
        )
    }

    /// Everything that decides the outputs.
    fn key(&self, conditions: &Conditions) -> String {
        let (subject, case) = (&self.cell.subject, self.case());
        let files = Vec::from_iter(
            [&subject.file]
                .into_iter()
                .chain(&subject.weights)
                .chain(case.inputs.values())
                .chain(&case.text)
                .map(|file| &file.sha256),
        );
        let inputs = (
            Vec::from_iter(case.inputs.keys()),
            &case.digest,
            case.samples.count,
            self.seeding,
        );
        let (engine, prompts) = (self.engine.info(), &subject.entry.prompts);
        format!(
            "{files:?} {inputs:?} {prompts:?} {engine:?} {:?}",
            shortest(conditions)
        )
    }
}

/// Only a language model's replies are wanted, so its timed turn is made as short as it can be.
fn shortest(conditions: &Conditions) -> Conditions {
    Conditions {
        prefill_tokens: conditions.prefill_tokens.map(|_| 1),
        decode_tokens: conditions.decode_tokens.map(|_| 1),
        ..conditions.clone()
    }
}
