//! The plan itself. Every mistake in the input is found here, before a device is touched.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::Request;
use super::profile::Profile;
use super::programs::ONNX_RUNTIME;
use super::sides::{self, Download, Sides};
use super::subject::{Case, Subject};
use super::suite::{self, ModelEntry, Suite};
use super::{runtime_choice, workload};
use crate::record::{Accelerator, Conditions, Interface};

/// What each device is to measure.
pub struct Plan {
    pub devices: Vec<DevicePlan>,
    /// Without its models, which are in the cells.
    pub suite: Suite,
}

pub struct DevicePlan {
    pub profile: Profile,
    pub cells: Vec<Cell>,
}

/// One model under one set of conditions.
#[derive(Clone, Debug)]
pub struct Cell {
    pub subject: Arc<Subject>,
    pub conditions: Conditions,
    /// `None` is the usual engine for the device.
    pub engine: Option<String>,
    pub runtime_version: &'static str,
    /// The user named this accelerator, so it is tried even where it seems to be missing.
    pub is_insisted: bool,
    /// It is the old side of `--against`.
    pub is_base: bool,
    /// Shared by the cells of one model, and of the model that it is set against.
    pub group: usize,
    /// With `--against`, the same for the two cells of a device that are compared.
    pub pair: Option<String>,
}

impl Plan {
    pub fn make(request: &Request, profiles: Vec<Profile>, download: Download) -> Result<Self> {
        let mut suite = suite_for(request)?;
        let version = runtime_choice::version(&request.runtime, &suite)?;
        let own_onnx_runtime = runtime_choice::own_onnx_runtime(&request.runtime)?;
        let mut entries = std::mem::take(&mut suite.models);
        let is_emulated = profiles.iter().any(|profile| profile.emulator.is_some());
        if is_emulated {
            // The suite's accelerators and engine are meant for devices.
            suite.accelerators = vec![Accelerator::Npu];
            suite.engine = None;
            entries.iter_mut().for_each(|it| it.accelerators.clear());
        }
        let is_cpu_only = |profile: &Profile| profile.accelerators == [Accelerator::Cpu];
        if suite.accelerators.is_empty() && profiles.iter().all(is_cpu_only) {
            suite.accelerators = vec![Accelerator::Cpu];
        }
        for entry in entries.iter_mut().filter(|it| it.accelerators.is_empty()) {
            entry.accelerators.clone_from(&suite.accelerators);
        }
        entries.iter().try_for_each(check_budgets)?;
        let groups = sides::of(entries, request, version, download)?;
        let has_language_model = groups.iter().any(|sides| sides.new.is_language_model());
        ensure!(
            has_language_model
                || (request.sweep.depth.is_empty() && request.sweep.speculative.is_empty()),
            "--depth and --speculative are for a language model, but no model of this run is one"
        );

        let mut devices = Vec::new();
        for (number, mut profile) in profiles.into_iter().enumerate() {
            if let Some(own) = own_onnx_runtime.clone() {
                profile.programs.insert(ONNX_RUNTIME.to_owned(), own);
            }
            let engines = [&request.runtime.engine, &profile.engine, &suite.engine];
            let engines = engines.into_iter().find_map(Option::as_deref);
            let mut cells = Vec::new();
            for (group, sides) in groups.iter().enumerate() {
                // Checked on every shard, so that a mistake fails them all alike.
                let own = cells_of(sides, group, &profile, &suite, request)?;
                let position = number * groups.len() + group;
                if request.shard.is_none_or(|shard| shard.takes(position)) {
                    cells.extend(on_each_engine(own, engines));
                }
            }
            devices.push(DevicePlan { profile, cells });
        }
        Ok(Self { devices, suite })
    }
}

/// The suite, narrowed to the models on the command line. Without one, just those models.
fn suite_for(request: &Request) -> Result<Suite> {
    let names = &request.models;
    if request.suite.is_none() && !names.is_empty() {
        return Ok(Suite {
            models: names.iter().map(|path| ModelEntry::of(path)).collect(),
            ..Suite::default()
        });
    }
    let path = request.suite.as_deref().unwrap_or(Path::new(suite::FILE));
    let mut suite = Suite::read(path)?;
    for name in names {
        ensure!(
            suite.models.iter().any(|entry| entry.is_called(name)),
            "{} lists no model with the id or path {name:?}",
            path.display()
        );
    }
    let is_chosen = |entry: &ModelEntry| names.iter().any(|name| entry.is_called(name));
    suite.models.retain(|it| names.is_empty() || is_chosen(it));
    Ok(suite)
}

/// Refuses a budget that can never apply, since it would look like one that is kept.
fn check_budgets(entry: &ModelEntry) -> Result<()> {
    let path = &entry.path;
    for budget in &entry.budgets {
        ensure!(
            budget.sets_a_limit(),
            "a budget of {path} sets no limit: give it one, such as `max_peak_mem_mb`, or remove it"
        );
        if let Some(device) = &budget.device
            && let Some(near) = Profile::misspelt_as(device)
        {
            bail!(
                "a budget of {path} is for the device {device:?}, which has no profile; did you mean {near}?"
            );
        }
    }
    Ok(())
}

fn first_not_empty<'a, T>(lists: &[&'a Vec<T>]) -> &'a [T] {
    let found = lists.iter().find(|list| !list.is_empty());
    found.map_or(&[], |list| list)
}

fn cells_of(
    sides: &Sides,
    group: usize,
    profile: &Profile,
    suite: &Suite,
    request: &Request,
) -> Result<Vec<Cell>> {
    let entry = &sides.new.entry;
    let only_npu = vec![Accelerator::Npu];
    let usual = if sides.new.model.is_precompiled() {
        &only_npu
    } else {
        &profile.accelerators
    };
    let accelerators = first_not_empty(&[&request.accelerators, &entry.accelerators, usual]);
    let workloads = first_not_empty(&[&entry.workloads, &suite.workloads]);
    let workloads = workload::sweep(workloads, &request.sweep)?;
    let base = sides.base.iter().map(|base| (base, true));
    let each_side = base.chain([(&sides.new, false)]);
    let mut cells: Vec<Cell> = Vec::new();
    for &accelerator in accelerators {
        ensure!(
            accelerator <= Accelerator::Npu,
            "{accelerator} is known in imported logs only: run on cpu, gpu or npu"
        );
        // An NPU that the profile sets up is tried even where no driver is seen.
        let has_npu = profile.emulator.is_some() || !profile.npu.folders.is_empty();
        let is_set_up = accelerator == Accelerator::Npu && has_npu;
        for (number, &workload) in workloads.iter().enumerate() {
            let workload = workload::for_both_sides(workload, sides)?;
            for (subject, is_base) in each_side.clone() {
                let common = workload::conditions(subject, profile, accelerator, workload)?;
                for case in &subject.cases {
                    let signature = &case.signature;
                    let shape = case.shape_number;
                    let pair = format!("{group} {accelerator} {number} {signature:?} {shape}");
                    let conditions = case.conditions(&common);
                    let is_same =
                        |cell: &Cell| cell.is_base == is_base && cell.conditions == conditions;
                    if !cells.iter().any(is_same) {
                        cells.push(Cell {
                            subject: subject.clone(),
                            conditions,
                            engine: None,
                            runtime_version: subject.runtime_version,
                            is_insisted: !request.accelerators.is_empty() || is_set_up,
                            is_base,
                            group,
                            pair: sides.base.is_some().then_some(pair),
                        });
                    }
                }
            }
        }
    }
    Ok(cells)
}

/// `engines` holds one name, or several with commas between them.
fn on_each_engine(cells: Vec<Cell>, engines: Option<&str>) -> Vec<Cell> {
    let Some(engines) = engines else {
        return cells;
    };
    let mut seen = HashSet::new();
    let names = engines.split(',').map(str::trim);
    let on_engine = |name: &str, cell: &Cell| Cell {
        engine: Some(name.to_owned()),
        pair: cell.pair.as_ref().map(|pair| format!("{pair} {name}")),
        ..cell.clone()
    };
    names
        .filter(|name| seen.insert(*name))
        .flat_map(|name| cells.iter().map(move |cell| on_engine(name, cell)))
        .collect()
}

impl Cell {
    pub fn case(&self) -> &Case {
        self.subject.case(&self.conditions)
    }

    pub fn interface(&self) -> Interface {
        let model = &self.subject.model;
        let case = self.case();
        let mut port_sizes = Vec::new();
        if !self.subject.is_language_model()
            && let Some(signature) = model.signature(case.signature.as_deref())
        {
            let tensors = &model.graph_of(signature).tensors;
            let ports = signature.inputs.iter().chain(&signature.outputs);
            port_sizes.extend(ports.map(|port| tensors[port.tensor].elements()));
            port_sizes.sort_unstable();
        }
        Interface {
            port_sizes,
            shape_number: case.shape_number,
        }
    }

    /// Whether its model has a budget that only a timed launch can judge.
    pub fn needs_figures(&self) -> bool {
        let budgets = &self.subject.entry.budgets;
        budgets.iter().any(|it| it.limits_speed_or_memory())
    }

    /// `conv_f32 on gpu, signature decode`
    pub fn label(&self) -> String {
        let side = if self.is_base { " (base)" } else { "" };
        let info = &self.subject.info;
        // A LiteRT model and its twin in another format may share an id.
        let model = if self.subject.model.format().is_litert() {
            &info.id
        } else {
            &info.artifact
        };
        let on = format!("{model}{side} on {}", self.conditions.accelerator);
        let engine = self.engine.as_ref().map(|name| format!("engine {name}"));
        let conditions = &self.conditions;
        let mut context = None;
        if conditions.context_length != self.subject.model.context_length() {
            context = conditions.context();
        }
        let parts = [
            Some(on),
            conditions.workload(),
            context,
            conditions.speculation(),
            engine,
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}
