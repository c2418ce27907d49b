//! Runs a bundle's models one by one, as `.tflite` files, through the checks of a graph.

use std::rc::Rc;

use anyhow::Result;
use serde_json::json;

use super::super::checks;
use super::super::launch_spec::{Launcher, Wanted};
use super::observe;
use crate::audit::generation::{Alone, Finding, Part, add_parts};
use crate::model::Signature;
use crate::model::bundle::Place;
use crate::plan::Cell;
use crate::plan::language::{GpuOptions, SectionPlan, accelerator_of, is_small};
use crate::record::{Accelerator, Audit, OutputCheck, SectionCheck};
use crate::runner::wire::{Probe, Seeding};

/// The engine runs these to score a text.
const EMBEDDERS: [&str; 2] = ["embedder", "per_layer_embedder"];

/// Gives every signature of every model in the bundle its entry in the audit. `findings` are those of
/// the probes. Returns the position of the first entry whose results are not finite.
pub fn check(
    launcher: Launcher,
    probes: &[Probe],
    findings: Vec<Finding>,
    audit: &mut Audit,
) -> Result<Option<usize>> {
    let cell = launcher.cell;
    let model = &cell.subject.model;
    let decode = findings.first().map(|finding| finding.answer);
    let mut parts = Vec::new();
    for section in cell.case().bundle.contents.models() {
        let accelerator = accelerator_of(section, cell.conditions.accelerator);
        let is_main = section.name == SectionCheck::MAIN;
        let is_embedder = EMBEDDERS.contains(&section.name.as_str());
        let signatures = model.signatures().iter();
        for signature in signatures.filter(|it| section.holds(model.graph_of(it))) {
            let probe = probes.iter().position(|it| it.signature == signature.name);
            let in_engine = if is_main {
                probe.map(|position| findings[position].clone())
            } else if is_embedder {
                decode.map(Finding::of_embedder)
            } else {
                None
            };
            let mut part = Part {
                section: section.name.clone(),
                signature: signature.name.clone(),
                accelerator,
                in_engine,
                alone: None,
                with_default_options: None,
            };
            let run = |options| run_alone(launcher, section, &signature.name, options).map(Some);
            if is_worth_running(launcher, section, signature, part.in_engine.as_ref()) {
                part.alone = run(GpuOptions::Engine)?;
            }
            if part.is_right_only_by_our_options() {
                part.with_default_options = run(GpuOptions::Default)?;
            }
            parts.push(part);
        }
    }
    Ok(add_parts(&parts, audit))
}

/// `in_engine` is what the engine's scores show of the signature, if they depend on it.
fn is_worth_running(
    launcher: Launcher,
    section: &Place,
    signature: &Signature,
    in_engine: Option<&Finding>,
) -> bool {
    let cell = launcher.cell;
    let accelerator = accelerator_of(section, cell.conditions.accelerator);
    // The engine gives this input a meaning, and the cache that goes with it a layout of its own.
    let needs_engine = signature.inputs.iter().any(|it| it.name == "param_tensor");
    if needs_engine
        || accelerator == Accelerator::Npu
        || cell.subject.model.is_precompiled()
        || launcher.engine.capabilities().files_on_host
    {
        return false;
    }
    let Some(finding) = in_engine else {
        return true;
    };
    let is_in_doubt = finding.answer > OutputCheck::Right && finding.reference.is_none();
    if section.name != SectionCheck::MAIN {
        return is_in_doubt;
    }
    let checks_nodes = accelerator != Accelerator::Cpu && cell.subject.entry.search != Some(false);
    checks_nodes && (is_in_doubt || is_small(section))
}

fn run_alone(
    launcher: Launcher,
    section: &Place,
    signature: &str,
    options: GpuOptions,
) -> Result<Rc<Alone>> {
    let cell = launcher.cell;
    let case = cell.case();
    let mut conditions = observe::untimed(&cell.conditions);
    conditions.context_length = None;
    let others = Vec::from_iter(case.reference.iter().chain(&case.base).map(|it| &it.sha256));
    let entry = &cell.subject.entry;
    let choices = (
        entry.search,
        entry.allow_output_change,
        case.base.is_some(),
        &entry.budgets,
    );
    let key = json!([
        launcher.key(&conditions),
        section.name,
        signature,
        options,
        others,
        choices
    ]);
    launcher.held.remembered(key.to_string(), || {
        let plan =
            match SectionPlan::make(cell, section, signature, options, launcher.held.profile)? {
                Ok(plan) => plan,
                Err(why) => return Ok(Alone::NotRun(why)),
            };
        check_graph(launcher, &plan.cell)
    })
}

fn check_graph(of_bundle: Launcher, cell: &Cell) -> Result<Alone> {
    let held = of_bundle.held;
    let mut launcher = Launcher {
        held,
        cell,
        engine: &*held.engine(cell)?,
        seeding: Seeding::default(),
    };
    let audit = loop {
        let mut launch = launcher
            .spec("outputs", &cell.conditions, Wanted::Outputs)
            .run()?;
        match checks::check(launcher, &mut launch)? {
            Some(seeding) => launcher.seeding = seeding,
            None => break launch.audit,
        }
    };
    let on_cpu = launcher.produce("reference on the CPU", &launcher.cpu_conditions())?;
    Ok(match &*on_cpu {
        Err(why) => Alone::NotRun(why.clone()),
        Ok(produced) => Alone::Ran {
            is_finite_on_cpu: produced.is_finite(),
            audit: Box::new(audit),
        },
    })
}
