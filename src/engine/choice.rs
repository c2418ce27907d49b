//! Which engine runs a cell.

use anyhow::{Result, bail, ensure};

use super::google::Google;
use super::interface::{Engine, Need};
use super::npu::Npu;
use super::obtain_runner::has_runner;
use super::spec::Spec;
use super::{
    browser, builtin, litert_benchmark, lm_advanced, lm_command, lm_main, onnxruntime,
    tflite_benchmark,
};
use crate::device::Device;
use crate::model::Format;
use crate::plan::profile::Profile;
use crate::plan::programs::ONNX_RUNTIME;
use crate::plan::{Cell, DevicePlan};
use crate::record::Accelerator;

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
    let named = names.filter(|name| ![builtin::NAME, browser::NAME, GOOGLE].contains(name));
    if let Some(name) = named
        .chain(
            plan.profile
                .programs
                .keys()
                .map(String::as_str)
                .filter(|name| *name != ONNX_RUNTIME),
        )
        .find(is_unknown)
    {
        bail!(
            "there is no engine {name:?}; choose from {}, {}, {GOOGLE}, {}",
            builtin::NAME,
            browser::NAME,
            programs.join(", ")
        );
    }
    for cell in &plan.cells {
        if let Some(spec) = cell.engine.as_deref().and_then(|name| program(name, cell)) {
            ensure!(
                !is_onnx(cell),
                "Google's programs cannot run {}; choose --engine builtin or browser",
                cell.subject.info.artifact
            );
            spec.conditions_for(cell)?;
        }
        ensure!(
            !is_in_browser(cell) || cell.subject.entry.text.is_none(),
            "LiteRT-LM's web package cannot score a text; measure --text with --engine builtin"
        );
        let compares_versions = cell.runtime_version != plan.cells[0].runtime_version;
        ensure!(
            !compares_versions || !(is_onnx(cell) || is_in_browser(cell)),
            "--against a version compares builds of native LiteRT; ONNX models and browsers have one pinned runtime each"
        );
    }
    Ok(())
}

/// Why a cell's runtime has no backend for its accelerator, on any device.
pub fn lacks(cell: &Cell, profile: &Profile) -> Option<&'static str> {
    match cell.conditions.accelerator {
        Accelerator::Cpu => None,
        on if is_in_browser(cell) => {
            (on == Accelerator::Npu).then_some("a browser has no NPU backend")
        }
        _ if is_onnx(cell) && !onnxruntime::is_named(profile) => Some(
            "the library in ONNX Runtime's wheel runs on the CPU only; --engine browser reaches the GPU",
        ),
        _ => None,
    }
}

fn is_onnx(cell: &Cell) -> bool {
    cell.subject.model.format() == Format::Onnx
}

fn is_in_browser(cell: &Cell) -> bool {
    cell.engine.as_deref() == Some(browser::NAME)
}

/// The engine for a cell, with its files on this computer. Nothing is pushed yet.
pub fn choose(need: &Need, device: &Device) -> Result<Box<dyn Engine>> {
    if need.name == Some(browser::NAME) {
        return Ok(Box::new(browser::Browser::prepare(need, device)?));
    }
    if is_onnx(need.cell) {
        return Ok(Box::new(builtin::Builtin::prepare(need, None)?));
    }
    let name = match need.name {
        Some(name) => name,
        None if has_runner(need)? => builtin::NAME,
        None => GOOGLE,
    };
    let spec = program(name, need.cell);
    let published = spec.and_then(|spec| spec.published_for(need));
    let npu = Npu::prepare(need, published.map(|build| build.folder))?;
    Ok(match spec {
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
