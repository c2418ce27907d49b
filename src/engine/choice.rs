//! Which engine runs a cell.

use anyhow::{Context, Result, bail, ensure};

use super::browser::{self, Browser};
use super::builtin::{self, Builtin};
use super::emulator::{self, Emulator};
use super::google::{self, Google, Spec};
use super::interface::{Engine, Need};
use super::obtain_runner::has_runner;
use super::onnxruntime;
use crate::device::Device;
use crate::model::Format;
use crate::plan::profile::Profile;
use crate::plan::programs::ONNX_RUNTIME;
use crate::plan::{Cell, DevicePlan};
use crate::record::Accelerator;

/// What a name that is given to `--engine` means.
enum Choice {
    Builtin,
    Browser,
    Google(&'static Spec),
}

impl Choice {
    fn named(name: &str, cell: &Cell) -> Result<Self> {
        Ok(match name {
            builtin::NAME => Self::Builtin,
            browser::NAME => Self::Browser,
            google::NAME => Self::Google(google::usual_program(cell)),
            _ => Self::Google(program_named(name)?),
        })
    }

    fn of(cell: &Cell) -> Result<Self> {
        Self::named(cell.engine.as_deref().unwrap_or(builtin::NAME), cell)
    }
}

fn program_named(name: &str) -> Result<&'static Spec> {
    let mut programs = google::PROGRAMS.into_iter();
    programs.find(|spec| spec.name() == name).with_context(|| {
        let general = [builtin::NAME, browser::NAME, google::NAME].join(", ");
        let programs = google::PROGRAMS.map(Spec::name).join(", ");
        format!("there is no engine {name:?}; choose from {general}, {programs}")
    })
}

/// Refuses an unknown engine, and a cell that the named engine cannot run. Touches no device.
pub fn check(plan: &DevicePlan) -> Result<()> {
    for name in (plan.profile.programs.keys()).filter(|name| *name != ONNX_RUNTIME) {
        program_named(name)?;
    }
    for cell in &plan.cells {
        if plan.profile.emulator.is_some() {
            emulator::check(cell, &plan.profile)?;
            continue;
        }
        let choice = Choice::of(cell)?;
        if !matches!(choice, Choice::Builtin)
            && let Some(what) = crate::plan::language::needs_builtin_runner(cell)
        {
            bail!("{what} needs --engine builtin");
        }
        match choice {
            Choice::Builtin => {}
            Choice::Browser => ensure!(
                cell.subject.entry.text.is_none(),
                "LiteRT-LM's web package cannot score a text; measure --text with --engine builtin"
            ),
            Choice::Google(spec) => drop(spec.conditions_for(cell)?),
        }
        let has_one_version = is_onnx(cell) || matches!(choice, Choice::Browser);
        ensure!(
            !has_one_version || cell.runtime_version == plan.cells[0].runtime_version,
            "--against a version compares builds of native LiteRT; ONNX models and browsers have one pinned runtime each"
        );
    }
    Ok(())
}

/// Why a cell's runtime has no backend for its accelerator, on any device.
pub fn lacks(cell: &Cell, profile: &Profile) -> Option<&'static str> {
    if profile.emulator.is_some() {
        return None;
    }
    match (Choice::of(cell).ok()?, cell.conditions.accelerator) {
        (Choice::Browser, Accelerator::Npu) => Some("a browser has no NPU backend"),
        (Choice::Browser, _) | (_, Accelerator::Cpu) => None,
        _ => (is_onnx(cell) && onnxruntime::in_profile(profile).is_none()).then_some(
            "the library in ONNX Runtime's wheel runs on the CPU only; --engine browser reaches the GPU",
        ),
    }
}

/// The engine for a cell, with its files on this computer. Nothing is pushed yet.
pub fn choose(need: &Need, device: &Device) -> Result<Box<dyn Engine>> {
    if need.profile.emulator.is_some() {
        return Ok(Box::new(Emulator::prepare(need)?));
    }
    let name = match need.name {
        Some(name) => name,
        None if is_onnx(need.cell) || has_runner(need)? => builtin::NAME,
        None => google::NAME,
    };
    Ok(match Choice::named(name, need.cell)? {
        Choice::Browser => Box::new(Browser::prepare(need, device)?),
        Choice::Google(spec) if !is_onnx(need.cell) => Box::new(Google::prepare(spec, need)?),
        _ => Box::new(Builtin::prepare(need)?),
    })
}

fn is_onnx(cell: &Cell) -> bool {
    cell.subject.model.format() == Format::Onnx
}
