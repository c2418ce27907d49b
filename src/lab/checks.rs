//! Checks a graph's output, with the further launches that this takes.

use std::collections::BTreeMap;

use anyhow::Result;

use super::graph_check::GraphCheck;
use super::held_device::MaybeProduced;
use super::launch::LaunchResult;
use super::launch_spec::Launcher;
use super::saved_outputs;
use crate::audit::budget::Budget;
use crate::audit::quality::{Check, Other, OtherModel, Produced};
use crate::plan::{Cell, Counterpart};
use crate::record::{Audit, FailureClass, GpuApi, OutputCheck};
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
    // An index that is out of range fails only on the CPU.
    let suggests_invalid_inputs = match on_cpu {
        Ok(produced) => produced.suggests_invalid_inputs(),
        Err(_) => cpu.is_some() && !subject.model.is_precompiled(),
    };
    if may_reseed
        && suggests_invalid_inputs
        && let Some(seeding) = better_seeding(launcher)?
    {
        return Ok(Some(seeding));
    }
    let audit = &mut first.audit;
    let gpu_api = first.reading.facts.gpu_api;
    if seeding == Seeding::Positive {
        let caveat =
            "the seeded inputs are all positive, since the model cannot take zero or negative ones";
        audit.caveats.push(caveat.to_owned());
    }
    match &*own {
        Ok(own) => compare(launcher, own, cpu, ignored_ports(cell, gpu_api), audit)?,
        Err(why) => audit.conclude(
            OutputCheck::Unchecked,
            format!("The output was not checked: {why}."),
        ),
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
    let no_names = BTreeMap::new();
    let beside_cpu = |cpu| Other::compare(own, "cpu", cpu, &no_names, true);
    let (min_cosine, has_limit) = limits(launcher);
    let other_model = OtherModel { min_cosine };
    let is_precompiled = cell.subject.model.is_precompiled();
    let mut beside_base = beside(own, &case.base, &base, true)?;

    // The base may be the one that is wrong on this accelerator, as the original of a fix is.
    let base_on_cpu;
    let name_on_cpu;
    if let Some(old) = &case.base
        && cpu.is_some()
        && beside_base
            .as_ref()
            .is_some_and(|base| base.is_unrelated(other_model))
    {
        base_on_cpu = run_reference(old)?;
        name_on_cpu = format!("{} on the CPU", old.name);
        let on_cpu = Other::compare(own, &name_on_cpu, &base_on_cpu, &old.output_names, true)?;
        if on_cpu.obstacle().is_none() && !on_cpu.is_unrelated(other_model) {
            beside_base = Some(on_cpu);
        }
    }
    let check = Check {
        own,
        cpu: cpu.as_deref().map(beside_cpu).transpose()?,
        reference: beside(own, &case.reference, &reference, is_precompiled)?,
        base: beside_base,
        other_model,
        has_limit,
        data: case.digest.as_ref(),
    };
    check.record_figures(audit);
    if entry.check == Some(false) {
        return Ok(());
    }
    let graph = GraphCheck {
        launcher,
        check: &check,
        ignored_ports,
    };
    graph.conclude(audit)?;
    if let Some(base) = audit
        .quality
        .as_mut()
        .and_then(|quality| quality.base.as_mut())
    {
        base.breach = graph.breach_of_gate()?;
    }
    Ok(())
}

/// The user's limit on the cosine, and whether there is any limit on quality.
fn limits(Launcher { held, cell, .. }: Launcher) -> (Option<f64>, bool) {
    let budgets = cell.subject.entry.budgets.iter();
    let own =
        budgets.filter(|budget| budget.applies_to(cell.conditions.accelerator, &held.profile.name));
    let min_cosine = own
        .clone()
        .filter_map(|budget| budget.min_cosine)
        .reduce(f64::max);
    let has_limit = own.flat_map(Budget::quality_limits).next().is_some();
    (min_cosine, has_limit)
}

fn beside<'a>(
    own: &Produced,
    counterpart: &'a Option<Counterpart>,
    produced: &'a Option<MaybeProduced>,
    by_part: bool,
) -> std::io::Result<Option<Other<'a>>> {
    let (Some(other), Some(produced)) = (counterpart, produced) else {
        return Ok(None);
    };
    Other::compare(own, &other.name, produced, &other.output_names, by_part).map(Some)
}
