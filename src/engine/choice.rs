//! Which engine runs a cell.

use anyhow::{Result, bail};

use super::google::{Google, Spec};
use super::interface::{Engine, Need};
use super::npu::Npu;
use super::obtain_runner::has_runner;
use super::{builtin, litert_benchmark, lm_advanced, lm_command, lm_main, tflite_benchmark};
use crate::plan::{Cell, DevicePlan};

/// Stands for Google's usual program for each format.
const GOOGLE: &str = "google";
const PROGRAMS: [&Spec; 5] = [
    &lm_advanced::SPEC,
    &lm_main::SPEC,
    &lm_command::SPEC,
    &litert_benchmark::SPEC,
    &tflite_benchmark::SPEC,
];

/// Refuses an unknown engine, and a cell that the named engine cannot run. Touches no device.
pub fn check(plan: &DevicePlan) -> Result<()> {
    let programs = PROGRAMS.map(|spec| spec.program.name());
    let is_unknown = |name: &&str| !programs.contains(name);
    let names = plan.cells.iter().filter_map(|cell| cell.engine.as_deref());
    let named = names.filter(|name| ![builtin::NAME, GOOGLE].contains(name));
    if let Some(name) = named
        .chain(plan.profile.programs.keys().map(String::as_str))
        .find(is_unknown)
    {
        bail!(
            "there is no engine {name:?}; choose from {}, {GOOGLE}, {}",
            builtin::NAME,
            programs.join(", ")
        );
    }
    for cell in &plan.cells {
        if let Some(spec) = cell.engine.as_deref().and_then(|name| program(name, cell)) {
            spec.conditions_for(cell)?;
        }
    }
    Ok(())
}

/// The engine for a cell, with its files on this computer. Nothing is pushed yet.
pub fn choose(need: &Need) -> Result<Box<dyn Engine>> {
    let npu = Npu::prepare(need)?;
    let name = match need.name {
        Some(name) => name,
        None if has_runner(need)? => builtin::NAME,
        None => GOOGLE,
    };
    Ok(match program(name, need.cell) {
        Some(spec) => Box::new(Google::prepare(spec, need, npu)?),
        None => Box::new(builtin::Builtin::prepare(need, npu)?),
    })
}

fn program(name: &str, cell: &Cell) -> Option<&'static Spec> {
    match name {
        GOOGLE if cell.subject.is_language_model() => Some(&lm_advanced::SPEC),
        GOOGLE => Some(&litert_benchmark::SPEC),
        _ => PROGRAMS
            .into_iter()
            .find(|spec| spec.program.name() == name),
    }
}
