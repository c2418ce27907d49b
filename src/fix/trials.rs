//! Runs models through one lab session, as `bench run` would.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

use super::checked::Checked;
use super::setup::{TrialSetup, WithoutResults, other_signatures};
use crate::data::Outputs;
use crate::engine;
use crate::fault::Fault;
use crate::lab::{self, CellOutcome, Flag, Lab, Method, Session};
use crate::plan::subject::Subject;
use crate::plan::{Cell, CheckChoices, DevicePlan, InputChoices, Plan, Request};
use crate::record::{Accelerator, Measurement, Side};
use crate::result::CellResult;
use crate::store::Store;
use crate::target::Target;

pub struct Trials<'a> {
    setup: &'a TrialSetup<'a>,
    pub target: &'static Target,
    /// For the signatures that `--signature` leaves out. A rewrite changes them too.
    other_signatures: Option<InputChoices>,
    /// The model replies poorly on the CPU too, so its replies say nothing about the accelerator.
    skips_replies: std::cell::Cell<bool>,
    session: Session<'a>,
    scratch: TempDir,
}

/// Two models that were timed in turn, with one cell for each signature.
pub struct Sides {
    pub old: Vec<CellResult>,
    pub new: Vec<CellResult>,
}

/// The model does not fit the inputs or the engine, so nothing was launched.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unplannable(pub String);

impl<'a> Trials<'a> {
    /// Takes the device, until this is dropped.
    pub fn open(
        setup: &'a TrialSetup<'a>,
        target: &'static Target,
        original: &Subject,
    ) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let request = &setup.request;
        let store = Store::at(scratch.path());
        let session = Session::open(&setup.lab(&store), &setup.profile)?;
        Ok(Self {
            setup,
            target,
            other_signatures: other_signatures(original, &request.inputs),
            skips_replies: std::cell::Cell::new(request.checks.skips_replies),
            session,
            scratch,
        })
    }

    /// From now on, a language model is judged by its scores alone.
    pub fn skip_replies(&self) {
        self.skips_replies.set(true);
    }

    /// An emulator has no speed, and `--repeats 0` asks for none.
    pub fn can_time(&self) -> bool {
        self.setup.profile.emulator.is_none() && self.setup.method.repeats > 0
    }

    /// Checks every signature on the CPU, against `reference` if there is one.
    pub fn check_on_cpu(&self, model: &Path, reference: Option<&Path>) -> Result<Vec<Checked>> {
        let mut request = self.request_on_cpu(model);
        request.checks.reference = reference.map(|path| path.display().to_string());
        self.check_every_signature(request)
    }

    /// Checks every signature on the target, exactly as `bench run` would check the model alone.
    pub fn check_on_target(&self, model: &Path) -> Result<Vec<Checked>> {
        self.check_every_signature(self.request_for(model, self.target.accelerator))
    }

    /// Runs a small model that was cut from the original, on `data` or else on seeded inputs.
    pub fn check_excerpt(
        &self,
        model: &Path,
        data: Option<&Path>,
        accelerator: Accelerator,
        skips_verdict: bool,
    ) -> Result<Vec<Checked>> {
        let mut request = self.request_for(model, accelerator);
        request.inputs = InputChoices {
            data: data.map(Path::to_owned),
            ..InputChoices::default()
        };
        request.checks = CheckChoices {
            skips_verdict,
            ..CheckChoices::default()
        };
        self.check(&request)
    }

    /// The values that some tensors of a graph have on the CPU, for the user's inputs.
    pub fn values_of(&self, model: &Path, graph: usize, tensors: &[usize]) -> Result<Outputs> {
        let plan = self.plan(&self.request_on_cpu(model))?;
        let is_own = |cell: &&Cell| cell.subject.signature_of(cell.case()).graph == graph;
        let cell = plan.cells.iter().find(is_own);
        let cell = cell.context("no chosen signature has that graph")?;
        let store = Store::at(self.scratch.path());
        lab::values_in(&self.session, &self.setup.lab(&store), cell, tensors)
    }

    /// The flags with which the user chose the inputs.
    pub fn input_flags(&self) -> impl Iterator<Item = &Flag> {
        let names = ["data", "input", "shape", "samples", "pixel-range"];
        let flags = self.setup.flags.iter();
        flags.filter(move |(name, _)| names.contains(&name.as_str()))
    }

    /// Times two models in turn, without checking their outputs.
    pub fn race(&self, old: &Path, new: &Path) -> Result<Sides> {
        let mut request = self.request_for(new, self.target.accelerator);
        request.against = Some(old.display().to_string());
        request.checks = CheckChoices {
            skips_verdict: true,
            allows_output_change: true,
            ..CheckChoices::default()
        };
        let store = Store::at(self.scratch.path());
        let mut lab = self.setup.lab(&store);
        lab.method.sustained = None;
        lab.method.profile = false;
        self.measure_sides(&lab, &request)
    }

    /// The measurement that is shown, and stored if the user wants that. An original that is broken
    /// on the CPU can be no reference.
    pub fn measure_both(&self, original: &Path, fixed: &Path, is_reference: bool) -> Result<Sides> {
        let scratch_store = Store::at(self.scratch.path());
        let store = self.setup.store.as_ref().unwrap_or(&scratch_store);
        let mut lab = self.setup.lab(store);
        let mut request = self.request_for(fixed, self.target.accelerator);
        // The command names the original as the user did, which may be by its address.
        let as_typed = self.setup.request.models.first().cloned();
        request.against = Some(original.display().to_string());
        if is_reference {
            request.checks.reference = request.against.clone();
            lab.flags.push(("reference".to_owned(), as_typed.clone()));
        }
        if request.checks.skips_replies && !self.setup.request.checks.skips_replies {
            lab.flags.push(("no-reply-check".to_owned(), None));
        }
        // An original that is wrong on the accelerator has outputs that are unrelated to the right ones.
        request.checks.allows_output_change = true;
        lab.flags.push(("allow-output-change".to_owned(), None));
        lab.flags.push(("against".to_owned(), as_typed));
        self.measure_sides(&lab, &request)
    }

    /// Stores a model's check on the target, if the user wants records.
    pub fn store_check(&self, model: &Path) -> Result<()> {
        if let Some(store) = &self.setup.store {
            let plan = self.plan(&self.request_for(model, self.target.accelerator))?;
            self.run(&self.setup.lab(store), &plan)?;
        }
        Ok(())
    }

    /// The user's options, for this model on this accelerator.
    fn request_for(&self, model: &Path, accelerator: Accelerator) -> Request {
        let mut request = Request {
            models: vec![model.display().to_string()],
            accelerators: vec![accelerator],
            ..self.setup.request.clone()
        };
        request.checks.skips_replies = self.skips_replies.get();
        request
    }

    fn request_on_cpu(&self, model: &Path) -> Request {
        let mut request = self.request_for(model, Accelerator::Cpu);
        // The user's limits are for the accelerator.
        request.checks.limits = Default::default();
        request.checks.is_compared_later = true;
        request
    }

    fn check_every_signature(&self, mut request: Request) -> Result<Vec<Checked>> {
        let mut cells = self.check(&request)?;
        if let Some(inputs) = &self.other_signatures {
            request.inputs = inputs.clone();
            request.checks.limits = Default::default();
            for mut cell in self.check(&request)? {
                cell.is_chosen = false;
                cells.push(cell);
            }
        }
        Ok(cells)
    }

    /// Finds each cell's verdict with one launch, which is timed only if a limit needs its figures.
    fn check(&self, request: &Request) -> Result<Vec<Checked>> {
        let plan = self.plan(request)?;
        let store = Store::at(self.scratch.path());
        let lab = Lab {
            method: Method {
                repeats: u32::from(plan.cells.iter().any(Cell::needs_figures)),
                patience: None,
                sample_time: Duration::ZERO,
                cool_limit: Duration::ZERO,
                sustained: None,
                profile: false,
                ..self.setup.method.clone()
            },
            listener: &WithoutResults(self.setup.listener),
            ..self.setup.lab(&store)
        };
        let mut cells = Vec::new();
        for (cell, measurement) in self.run(&lab, &plan)? {
            let subject = &cell.subject;
            let case = cell.case();
            let has_file = |name| subject.entry.inputs.contains_key(name);
            let mut ports = case.input_ports.iter();
            cells.push(Checked {
                outputs: self.session.take_outputs(&measurement),
                result: measurement.into(),
                model: subject.model.clone(),
                graph: subject.signature_of(case).graph,
                is_chosen: true,
                has_one_input: ports.all(|port| port.names().any(has_file)),
            });
        }
        Ok(cells)
    }

    fn measure_sides(&self, lab: &Lab, request: &Request) -> Result<Sides> {
        let plan = self.plan(request)?;
        let measurements = self.run(lab, &plan)?.into_iter();
        let results = measurements.map(|(_, measurement)| CellResult::from(measurement));
        let is_old = |cell: &CellResult| cell.pairing().is_some_and(|it| it.side == Side::Base);
        let (old, new) = results.partition(is_old);
        Ok(Sides { old, new })
    }

    fn plan(&self, request: &Request) -> Result<DevicePlan, Unplannable> {
        let unplannable = |error: anyhow::Error| Unplannable(format!("{error:#}"));
        let no_download = &mut |_: &_| Err(anyhow!("the model is not on this computer"));
        let plan = Plan::make(request, vec![self.setup.profile.clone()], no_download);
        let mut device = plan.map_err(unplannable)?.devices.remove(0);
        engine::check(&device).map_err(unplannable)?;
        // A device that lacks the accelerator is no failure of the model.
        for cell in &mut device.cells {
            cell.is_insisted = false;
        }
        Ok(device)
    }

    fn run<'p>(&self, lab: &Lab, plan: &'p DevicePlan) -> Result<Vec<(&'p Cell, Measurement)>> {
        let mut measured = Vec::new();
        for (cell, outcome) in lab::measure_in(&self.session, lab, plan) {
            let fault = match outcome {
                CellOutcome::Measured(measurement) => {
                    measured.push((cell, *measurement));
                    continue;
                }
                CellOutcome::LeftOut(reason) => format!(
                    "{} has no {} to test on: {reason}. Choose a device with --device, or rewrite the model without that test with --no-gpu",
                    self.setup.profile.name, self.target.name
                ),
                CellOutcome::Unfinished(reason) => reason,
            };
            return Err(Fault::Unusable(fault).into());
        }
        Ok(measured)
    }
}
