//! The plan itself. Every mistake in the input is found here, before a device is touched.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::options::Options;
use super::profile::Profile;
use super::programs::{ONNX_RUNTIME, ProgramSource};
use super::sides::{self, Download, Side};
use super::subject::Subject;
use super::suite::{self, ModelEntry, Suite};
use super::workload;
use crate::record::{Accelerator, Conditions};
use crate::runtime::builds;
use crate::runtime::library::{self, LocalFileError};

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
    pub fn make(options: &Options, profiles: Vec<Profile>, download: Download) -> Result<Self> {
        let mut suite = suite_for(options)?;
        let version = runtime_version(options, &suite)?;
        let own_onnx_runtime = own_onnx_runtime(options)?;
        let entries = std::mem::take(&mut suite.models);
        entries.iter().try_for_each(check_budgets)?;
        let groups = sides::of(entries, options, version, download)?;

        let mut devices = Vec::new();
        for (number, mut profile) in profiles.into_iter().enumerate() {
            if let Some(path) = &own_onnx_runtime {
                let source = ProgramSource {
                    path: Some(path.display().to_string()),
                    ..ProgramSource::default()
                };
                profile.programs.insert(ONNX_RUNTIME.to_owned(), source);
            }
            let engines = [&options.engine, &profile.engine, &suite.engine]
                .into_iter()
                .find_map(Option::clone);
            let mut cells = Vec::new();
            for (group, sides) in groups.iter().enumerate() {
                // Checked on every shard, so that a mistake fails them all alike.
                let own = cells_of(sides, group, &profile, &suite, options)?;
                if options
                    .shard
                    .is_none_or(|shard| shard.takes(number * groups.len() + group))
                {
                    cells.extend(on_each_engine(&own, engines.as_deref()));
                }
            }
            devices.push(DevicePlan { profile, cells });
        }
        Ok(Self { devices, suite })
    }
}

fn suite_for(options: &Options) -> Result<Suite> {
    if options.suite.is_none() && !options.models.is_empty() {
        let models = options
            .models
            .iter()
            .map(|path| ModelEntry::of(path))
            .collect();
        return Ok(Suite {
            models,
            ..Suite::default()
        });
    }
    let path = options.suite.as_deref().unwrap_or(Path::new(suite::FILE));
    let mut suite = Suite::read(path)?;
    let is_named = |entry: &ModelEntry, name: &String| {
        let path = Path::new(&entry.path);
        entry.id.as_ref() == Some(name)
            || path.ends_with(name)
            || path.file_stem().is_some_and(|stem| stem == name.as_str())
    };
    if let Some(name) = options
        .models
        .iter()
        .find(|name| !suite.models.iter().any(|entry| is_named(entry, name)))
    {
        bail!(
            "{} lists no model with the id or path {name:?}",
            path.display()
        );
    }
    suite.models.retain(|entry| {
        options.models.is_empty() || options.models.iter().any(|name| is_named(entry, name))
    });
    Ok(suite)
}

/// A budget that can never bind would pass for one that is kept.
fn check_budgets(entry: &ModelEntry) -> Result<()> {
    for budget in &entry.budgets {
        ensure!(
            budget.sets_a_limit(),
            "a budget of {} sets no limit: give it one, such as `max_peak_mem_mb`, or remove it",
            entry.path
        );
        if let Some((device, near)) = (budget.device.as_deref())
            .and_then(|device| Some((device, Profile::misspelt_as(device)?)))
        {
            bail!(
                "a budget of {} is for the device {device:?}, which has no profile; did you mean {near}?",
                entry.path
            );
        }
    }
    Ok(())
}

fn is_onnx_runtime(file: &Path) -> bool {
    (file.file_name()).is_some_and(|name| name.to_string_lossy().contains(ONNX_RUNTIME))
}

/// ONNX Runtime's interface is stable, so `--runtime` may name any build of its library.
fn own_onnx_runtime(options: &Options) -> Result<Option<&Path>> {
    let file = options
        .runtime
        .as_deref()
        .filter(|file| is_onnx_runtime(file));
    match file.map(library::add) {
        Some(Err(LocalFileError::Unknown(_))) => Ok(file),
        Some(Err(error)) => Err(error.into()),
        _ => Ok(None),
    }
}

fn runtime_version(options: &Options, suite: &Suite) -> Result<&'static str> {
    let asked = options
        .runtime_version
        .as_deref()
        .map(builds::version)
        .transpose()?;
    if let Some(file) = options
        .runtime
        .as_ref()
        .filter(|file| !is_onnx_runtime(file))
    {
        let version = library::add(file)?.version.as_str();
        ensure!(
            asked.is_none_or(|asked| asked == version),
            "{} is runtime {version}, not the one that --runtime-version asks for",
            file.display()
        );
        return Ok(version);
    }
    let of_suite = suite
        .runtime_version
        .as_deref()
        .map(builds::version)
        .transpose()?;
    Ok(asked.or(of_suite).unwrap_or(builds::versions()[0]))
}

fn cells_of(
    sides: &[Side],
    group: usize,
    profile: &Profile,
    suite: &Suite,
    options: &Options,
) -> Result<Vec<Cell>> {
    let entry = &sides[sides.len() - 1].subject.entry;
    let lists = [
        &options.accelerator,
        &entry.accelerators,
        &suite.accelerators,
    ];
    let accelerators = lists
        .into_iter()
        .find(|list| !list.is_empty())
        .unwrap_or(&profile.accelerators);
    let workloads = workload::sweep(
        if entry.workloads.is_empty() {
            &suite.workloads
        } else {
            &entry.workloads
        },
        options,
    )?;
    let mut cells: Vec<Cell> = Vec::new();
    for &accelerator in accelerators {
        ensure!(
            accelerator <= Accelerator::Npu,
            "{accelerator} is known in imported logs only: run on cpu, gpu or npu"
        );
        for (number, &workload) in workloads.iter().enumerate() {
            for side in sides {
                let common = workload::conditions(&side.subject, profile, accelerator, workload)?;
                for case in &side.subject.cases {
                    let (signature, shape) = (&case.signature, case.shape_number);
                    let pair = format!("{group} {accelerator} {number} {signature:?} {shape}");
                    let conditions = Conditions {
                        signature: signature.clone(),
                        shapes: case.shapes.clone(),
                        ..common.clone()
                    };
                    let is_same =
                        |cell: &Cell| cell.is_base == side.is_base && cell.conditions == conditions;
                    if !cells.iter().any(is_same) {
                        cells.push(Cell {
                            subject: side.subject.clone(),
                            conditions,
                            engine: None,
                            runtime_version: side.runtime_version,
                            is_insisted: !options.accelerator.is_empty(),
                            is_base: side.is_base,
                            group,
                            pair: (sides.len() > 1).then_some(pair),
                        });
                    }
                }
            }
        }
    }
    Ok(cells)
}

/// `engines` holds one name, or several with commas between them.
fn on_each_engine(cells: &[Cell], engines: Option<&str>) -> Vec<Cell> {
    let Some(engines) = engines else {
        return cells.to_vec();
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
    /// `conv_f32 on gpu, signature decode`
    pub fn label(&self) -> String {
        let side = if self.is_base { " (base)" } else { "" };
        let info = &self.subject.info;
        // A LiteRT model and its twin in another format may share an id.
        let model = match self.subject.model.format().is_litert() {
            true => &info.id,
            false => &info.artifact,
        };
        let on = format!("{model}{side} on {}", self.conditions.accelerator);
        let engine = self.engine.as_ref().map(|name| format!("engine {name}"));
        let parts = [Some(on), self.conditions.workload(), engine];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}
