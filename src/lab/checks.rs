//! Checks a cell's output, with the further launches that this takes.

use std::collections::BTreeMap;

use anyhow::Result;

use super::held_device::MaybeProduced;
use super::launch::LaunchResult;
use super::launch_spec::Launcher;
use super::{divergence, saved_outputs};
use crate::audit::generation;
use crate::audit::quality::{Check, Mismatch, Other, Produced, Tolerance};
use crate::plan::{Cell, Counterpart};
use crate::record::{Accelerator, Audit, Conditions, FailureClass, GpuApi, Precision};
use crate::runner::wire::Seeding;

/// Adds what the outputs of the cell's first launch show to its audit. If the seeded inputs did
/// not suit the model, it returns others with which to repeat that launch.
pub fn check(launcher: Launcher, first: &mut LaunchResult) -> Result<Option<Seeding>> {
    let cell = launcher.cell;
    let engine = launcher.engine;
    let seeding = launcher.seeding;
    let subject = &cell.subject;
    let case = cell.case();
    let audit = &mut first.audit;
    if !engine.capabilities().outputs {
        if case.reference.is_some() || subject.entry.save_outputs.is_some() {
            let name = &engine.info().name;
            let caveat = format!("{name} gives no outputs, so none were compared or saved");
            audit.caveats.push(caveat);
        }
        return Ok(None);
    }
    let may_reseed = case.has_seeded_inputs() && seeding == Seeding::Signed;
    if may_reseed && audit.failure() == Some(FailureClass::InvokeFailed) {
        return match launcher.produce_on_cpu()? {
            Some(cpu) if cpu.is_ok() => Ok(None),
            _ => better_seeding(launcher),
        };
    }
    if audit.runs {
        audit.caveats.extend_from_slice(&case.samples.notes);
    }
    if !audit.runs || !subject.is_checked() {
        return Ok(None);
    }

    let own = launcher.remember(first, &cell.conditions)?;
    let cpu = launcher.produce_on_cpu()?;
    let on_cpu = cpu.as_deref().unwrap_or(&own).as_ref();
    if may_reseed
        && on_cpu.is_ok_and(Produced::suggests_invalid_inputs)
        && let Some(seeding) = better_seeding(launcher)?
    {
        return Ok(Some(seeding));
    }
    let audit = &mut first.audit;
    let gpu_api = first.reading.facts.gpu_api;
    if seeding != case.seeding {
        let caveat =
            "the seeded inputs are all positive, since the model cannot take zero or negative ones";
        audit.caveats.push(caveat.to_owned());
    }
    match &*own {
        Ok(own) => compare(launcher, own, cpu, ignored_ports(cell, gpu_api), audit)?,
        Err(why) => audit
            .caveats
            .push(format!("the output was not checked: {why}")),
    }
    Ok(None)
}

/// A root, a logarithm or a division needs positive inputs. They are taken if they help the CPU.
fn better_seeding(mut launcher: Launcher) -> Result<Option<Seeding>> {
    launcher.seeding = Seeding::Positive;
    let tried = launcher.produce("trying positive inputs", &launcher.cpu_conditions())?;
    let helps = matches!(&*tried, Ok(produced) if !produced.suggests_invalid_inputs());
    Ok(helps.then_some(launcher.seeding))
}

/// The OpenCL delegate neither reads quantised inputs nor writes quantised outputs.
fn ignored_ports(cell: &Cell, gpu_api: Option<GpuApi>) -> Vec<String> {
    let case = cell.case();
    let is_open_cl = gpu_api == Some(GpuApi::OpenCl);
    let ports = case.input_ports.iter().chain(&case.output_ports);
    let ignored = ports.filter(|port| is_open_cl && port.encoding.is_quantized());
    ignored.map(|port| port.name.clone()).collect()
}

fn compare(
    launcher: Launcher,
    own: &Produced,
    cpu: Option<MaybeProduced>,
    ignored_ports: Vec<String>,
    audit: &mut Audit,
) -> Result<()> {
    let cell = launcher.cell;
    let entry = &cell.subject.entry;
    let case = cell.case();
    let conditions = &cell.conditions;
    if let Some(folder) = &entry.save_outputs {
        saved_outputs::save(launcher, own, folder)?;
    }
    let on_cpu = launcher.cpu_conditions();
    let engine = cell.engine.clone();
    let run_reference = |other| launcher.produce_by(other, &on_cpu, None, "as the reference");
    let run_base = |other| launcher.produce_by(other, conditions, engine, "outputs of the base");
    let reference = case.reference.as_ref().map(run_reference).transpose()?;
    let base = case.base.as_ref().map(run_base).transpose()?;
    let check = Check {
        own,
        cpu: cpu.as_ref().map(|cpu| beside_cpu(own, cpu)).transpose()?,
        reference: beside(own, &case.reference, &reference)?,
        base: beside(own, &case.base, &base)?,
        tolerance: tolerance(launcher).with_known_fault(!ignored_ports.is_empty()),
        data: case.digest.as_ref(),
        prompts: &generation::prompts(&entry.prompts),
    };
    check.record_figures(audit);
    if entry.check != Some(false)
        && let Some(mismatch) = check.judge(audit)
    {
        // No precision and no node is to blame for what the delegate never reads or writes.
        if ignored_ports.is_empty() {
            explain(launcher, &check, &mismatch, audit)?;
        } else {
            audit.parity.get_or_insert_default().quantized_ports = ignored_ports;
        }
    }
    Ok(())
}

fn tolerance(Launcher { held, cell, .. }: Launcher) -> Tolerance {
    let subject = &cell.subject;
    let conditions = &cell.conditions;
    let min_cosine = (subject.entry.budgets.iter())
        .filter(|budget| budget.applies_to(conditions.accelerator, &held.profile.name))
        .filter_map(|budget| budget.min_cosine)
        .reduce(f64::max);
    let is_quantized = subject.model.has_quantized_weights();
    Tolerance::of(conditions, is_quantized, min_cosine)
}

/// Finds out whether fp32 cures a wrong output, and at which node the error begins.
fn explain(
    launcher: Launcher,
    check: &Check,
    mismatch: &Mismatch,
    audit: &mut Audit,
) -> Result<()> {
    let subject = &launcher.cell.subject;
    let conditions = &launcher.cell.conditions;
    let parity = audit.parity.get_or_insert_default();
    if conditions.accelerator == Accelerator::Gpu
        && conditions.precision != Some(Precision::Fp32)
        && subject.model.format().is_litert()
    {
        let in_fp32 = Conditions {
            precision: Some(Precision::Fp32),
            ..conditions.clone()
        };
        if let Ok(produced) = &*launcher.produce("trying fp32", &in_fp32)?
            && let Some(cpu) = launcher.produce_on_cpu()?
        {
            parity.fp32_cures = check.is_match(&beside_cpu(produced, &cpu)?);
        }
    }
    if subject.entry.search != Some(false) || check.may_be_rounding(parity) {
        divergence::search(launcher, check, mismatch, audit)?;
    }
    Ok(())
}

fn beside_cpu<'a>(own: &Produced, cpu: &'a MaybeProduced) -> std::io::Result<Other<'a>> {
    Other::compare(own, "cpu", cpu, &BTreeMap::new())
}

fn beside<'a>(
    own: &Produced,
    counterpart: &'a Option<Counterpart>,
    produced: &'a Option<MaybeProduced>,
) -> std::io::Result<Option<Other<'a>>> {
    let both = counterpart.as_ref().zip(produced.as_deref());
    both.map(|(other, produced)| Other::compare(own, &other.name, produced, &other.output_names))
        .transpose()
}
