//! Checks a cell's output, with the further launches that this takes.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::divergence::{self, Found};
use super::event::Event;
use super::held_device::HeldDevice;
use super::launch::LaunchResult;
use super::output_cache::Production;
use super::reference::Launcher;
use crate::audit::generation;
use crate::audit::quality::{Check, Mismatch, Other, Produced, Tolerance};
use crate::data::{Port, Shape};
use crate::engine::Engine;
use crate::plan::Cell;
use crate::plan::subject::Counterpart;
use crate::record::published::json_name;
use crate::record::{Accelerator, Audit, Conditions, FailureClass, GpuApi, Precision};
use crate::runner::wire::Seeding;

pub struct Checker<'a>(Launcher<'a>);

impl<'a> Checker<'a> {
    pub fn new(
        held: &'a HeldDevice,
        cell: &'a Cell,
        engine: &'a dyn Engine,
        seeding: Seeding,
    ) -> Self {
        Self(Launcher {
            held,
            cell,
            engine,
            seeding,
        })
    }

    /// Adds what the outputs of the cell's first launch show to its audit. If the seeded inputs did
    /// not suit the model, it returns others with which to repeat that launch.
    pub fn check(&self, first: &mut LaunchResult) -> Result<Option<Seeding>> {
        let Launcher {
            cell,
            engine,
            seeding,
            ..
        } = self.0;
        let (subject, case) = (&cell.subject, self.0.case());
        let may_reseed = case.has_seeded_inputs && seeding == Seeding::Signed;
        if !engine.capabilities().outputs {
            let is_wanted = case.reference.is_some() || subject.entry.save_outputs.is_some();
            let caveat = format!(
                "{} gives no outputs, so none were compared or saved",
                engine.info().name
            );
            first.audit.caveats.extend(is_wanted.then_some(caveat));
            return Ok(None);
        }
        if may_reseed && first.audit.failure() == Some(FailureClass::InvokeFailed) {
            let is_on_cpu = cell.conditions.accelerator == Accelerator::Cpu;
            let fails_on_cpu = is_on_cpu || self.on_cpu()?.is_some_and(|cpu| cpu.is_err());
            return if fails_on_cpu {
                self.better_seeding()
            } else {
                Ok(None)
            };
        }
        if first.audit.runs {
            first
                .audit
                .caveats
                .extend(case.samples.notes.iter().cloned());
        }
        if !first.audit.runs || !subject.is_checked() {
            return Ok(None);
        }

        let own = self.0.remember(first, &cell.conditions)?;
        let cpu = self.on_cpu()?;
        let is_suspect = (**cpu.as_ref().unwrap_or(&own))
            .as_ref()
            .is_ok_and(Produced::suggests_invalid_inputs);
        if may_reseed
            && is_suspect
            && let Some(seeding) = self.better_seeding()?
        {
            return Ok(Some(seeding));
        }
        let audit = &mut first.audit;
        if seeding != case.seeding {
            let caveat = "the seeded inputs are all positive, since the model cannot take zero or negative ones";
            audit.caveats.push(caveat.to_owned());
        }
        match &*own {
            Ok(own) => self.compare(own, cpu, first.reading.facts.gpu_api, audit)?,
            Err(why) => audit
                .caveats
                .push(format!("the output was not checked: {why}")),
        }
        Ok(None)
    }

    /// `None` for a cell that is itself on the CPU.
    fn on_cpu(&self) -> Result<Option<Production>> {
        let cell = self.0.cell;
        if cell.conditions.accelerator == Accelerator::Cpu {
            Ok(None)
        } else if cell.subject.model.is_precompiled() {
            let why = "the CPU cannot run a model that was compiled for an NPU";
            Ok(Some(Rc::new(Err(why.to_owned()))))
        } else {
            (self
                .0
                .produce("reference on the CPU", &self.0.cpu_conditions()))
            .map(Some)
        }
    }

    /// A root, a logarithm or a division needs positive inputs. They are taken if they help the CPU.
    fn better_seeding(&self) -> Result<Option<Seeding>> {
        let seeding = Seeding::Positive;
        let launcher = Launcher { seeding, ..self.0 };
        let tried = launcher.produce("trying positive inputs", &self.0.cpu_conditions())?;
        let helps = (*tried)
            .as_ref()
            .is_ok_and(|produced| !produced.suggests_invalid_inputs());
        Ok(helps.then_some(seeding))
    }

    fn compare(
        &self,
        own: &Produced,
        cpu: Option<Production>,
        gpu_api: Option<GpuApi>,
        audit: &mut Audit,
    ) -> Result<()> {
        let Launcher { held, cell, .. } = self.0;
        let (entry, case, conditions) = (&cell.subject.entry, self.0.case(), &cell.conditions);
        if let Some(folder) = &entry.save_outputs {
            self.save(own, folder)?;
        }
        let run = |other: &Counterpart, conditions, engine, step| {
            self.0.produce_by(other, conditions, engine, step)
        };
        let on_cpu = self.0.cpu_conditions();
        let reference = (case.reference.as_ref())
            .map(|other| run(other, &on_cpu, None, "as the reference"))
            .transpose()?;
        let base = (case.base.as_ref())
            .map(|other| {
                run(
                    other,
                    conditions,
                    cell.engine.as_deref(),
                    "outputs of the base",
                )
            })
            .transpose()?;

        let budgets = (entry.budgets.iter())
            .filter(|budget| budget.applies_to(conditions.accelerator, &held.profile.name));
        let min_cosine = budgets
            .filter_map(|budget| budget.min_cosine)
            .reduce(f64::max);
        let with_cpu = cpu
            .as_deref()
            .map(|cpu| Other::compare(own, "cpu", cpu, &BTreeMap::new()));
        // The OpenCL delegate neither reads nor writes these.
        let ignored_ports = match gpu_api {
            Some(GpuApi::OpenCl) => self.quantised_ports(),
            _ => Vec::new(),
        };
        let check = Check {
            own,
            cpu: with_cpu.transpose()?,
            reference: other(own, &case.reference, &reference)?,
            base: other(own, &case.base, &base)?,
            tolerance: Tolerance::of(
                conditions,
                cell.subject.model.has_quantized_weights(),
                min_cosine,
            )
            .with_known_fault(!ignored_ports.is_empty()),
            data: case.digest.as_ref(),
            prompts: &generation::prompts(&entry.prompts),
        };
        check.record_figures(audit);
        match (entry.check != Some(false)).then(|| check.judge(audit)) {
            Some(Some(mismatch)) => self.explain(&check, &mismatch, ignored_ports, audit),
            _ => Ok(()),
        }
    }

    /// Finds out whether fp32 cures a wrong output, and at which node the error begins.
    fn explain(
        &self,
        check: &Check,
        mismatch: &Mismatch,
        ignored_ports: Vec<String>,
        audit: &mut Audit,
    ) -> Result<()> {
        let (subject, conditions) = (&self.0.cell.subject, &self.0.cell.conditions);
        let parity = audit.parity.get_or_insert_default();
        parity.quantised_ports = ignored_ports;
        // No precision and no node is to blame for what the delegate never reads or writes.
        if !parity.quantised_ports.is_empty() {
            return Ok(());
        }
        if conditions.accelerator == Accelerator::Gpu
            && conditions.precision != Some(Precision::Fp32)
            && subject.model.format().is_litert()
        {
            let in_fp32 = Conditions {
                precision: Some(Precision::Fp32),
                ..conditions.clone()
            };
            if let Ok(produced) = &*self.0.produce("trying fp32", &in_fp32)?
                && let Some(cpu) = self.on_cpu()?
            {
                let with_cpu = Other::compare(produced, "cpu", &cpu, &BTreeMap::new())?;
                parity.fp32_cures = check.is_match(&with_cpu);
            }
        }
        if subject.entry.search == Some(false) && !check.may_be_rounding(parity) {
            return Ok(());
        }
        match divergence::search(self.0, mismatch, check.tolerance, parity)? {
            Found::Node => {}
            Found::GradualError => check.blame_rounding(audit),
            Found::Nothing(why) => {
                (audit.caveats).push(format!("no first wrong node was found: {why}"))
            }
        }
        Ok(())
    }

    fn quantised_ports(&self) -> Vec<String> {
        let model = &self.0.cell.subject.model;
        let ports = model
            .signature(self.0.case().signature.as_deref())
            .map(|signature| {
                Port::list(
                    model.graph_of(signature),
                    &[&signature.inputs[..], &signature.outputs].concat(),
                )
            });
        let quantised =
            (ports.into_iter().flatten()).filter(|port| port.encoding.quantization.is_some());
        quantised.map(|port| port.name).collect()
    }

    /// The file's name holds everything in which the cells of one run can differ.
    fn save(&self, produced: &Produced, folder: &Path) -> Result<()> {
        let Launcher { held, cell, .. } = self.0;
        let (conditions, format) = (&cell.conditions, cell.subject.model.format());
        let shapes = conditions
            .shapes
            .values()
            .map(|shape| Some(Shape(shape.clone()).to_string()));
        let parts = [
            Some(cell.subject.info.id.clone()),
            (!format.is_litert()).then(|| json_name(format)),
            cell.is_base.then(|| "base".to_owned()),
            Some(held.device.identity().info.slug.clone()),
            cell.engine.clone(),
            Some(conditions.accelerator.to_string()),
            conditions.precision.map(json_name),
            conditions
                .threads
                .map(|threads| format!("{threads}threads")),
            conditions.signature.clone(),
        ];
        let name = Vec::from_iter(parts.into_iter().chain(shapes).flatten()).join("-");
        let name = name.replace(
            |letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter),
            "_",
        );
        let path = folder.join(name + ".npz");
        let outputs = produced
            .outputs
            .as_ref()
            .context("there are no outputs to save")?;
        (std::fs::create_dir_all(folder).map_err(Into::into))
            .and_then(|()| outputs.write_npz(&path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        held.emit(Event::Note {
            cell,
            text: &format!("the outputs are in {}", path.display()),
        });
        Ok(())
    }
}

fn other<'a>(
    own: &Produced,
    counterpart: &'a Option<Counterpart>,
    production: &'a Option<Production>,
) -> std::io::Result<Option<Other<'a>>> {
    let both = counterpart.as_ref().zip(production.as_deref());
    both.map(|(other, produced)| Other::compare(own, &other.name, produced, &other.output_names))
        .transpose()
}
