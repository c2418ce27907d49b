//! The plan itself. Every mistake in the input is found here, before a device is touched.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::options::Options;
use super::profile::Profile;
use super::subject::Subject;
use super::suite::{self, Entry, Suite};
use super::workload;
use crate::model::ModelError;
use crate::record::{Accelerator, Conditions};
use crate::runtime::{builds, library};

/// What each device is to measure.
pub struct Plan {
    pub devices: Vec<DevicePlan>,
    /// Without its models, which are in the cells.
    pub suite: Suite,
}

pub struct DevicePlan {
    pub profile: Profile,
    pub engine: Option<String>,
    pub cells: Vec<Cell>,
}

/// One model under one set of conditions.
#[derive(Clone, Debug)]
pub struct Cell {
    pub subject: Arc<Subject>,
    pub conditions: Conditions,
    pub runtime_version: &'static str,
    /// The user named this accelerator, so it is tried even where it seems to be missing.
    pub is_insisted: bool,
    /// It is the old side of `--against`.
    pub is_base: bool,
    /// Shared by the cells of one model, and of the model that it is set against.
    pub group: usize,
}

/// Brings a remote model to this computer.
pub type Download<'a> = &'a mut dyn FnMut(&Entry) -> Result<PathBuf>;

/// What is measured on one side of a comparison, or without one.
struct Side {
    subject: Arc<Subject>,
    runtime_version: &'static str,
    is_base: bool,
}

impl Plan {
    pub fn make(options: &Options, download: Download) -> Result<Self> {
        let profiles = profiles(&options.device)?;
        let mut suite = suite_for(options)?;
        let version = runtime_version(options, &suite)?;
        let entries = std::mem::take(&mut suite.models);
        entries.iter().try_for_each(check_budgets)?;
        ensure!(
            options.model_id.is_none() || entries.len() == 1,
            "--model-id names one model, but there are {}",
            entries.len()
        );
        let groups = sides(entries, options, version, download)?;

        let mut devices = Vec::new();
        for (number, profile) in profiles.into_iter().enumerate() {
            let mut cells = Vec::new();
            for (group, sides) in groups.iter().enumerate() {
                // Checked on every shard, so that a mistake fails them all alike.
                let own = cells_of(sides, group, &profile, &suite, options)?;
                if options
                    .shard
                    .is_none_or(|shard| shard.takes(number * groups.len() + group))
                {
                    cells.extend(own);
                }
            }
            let engine = [&options.engine, &profile.engine, &suite.engine]
                .into_iter()
                .find_map(Option::clone);
            crate::engine::check(engine.as_deref(), &profile, &cells)?;
            devices.push(DevicePlan {
                profile,
                engine,
                cells,
            });
        }
        devices.retain(|device| !device.cells.is_empty());
        Ok(Self { devices, suite })
    }
}

fn profiles(names: &[String]) -> Result<Vec<Profile>> {
    let mut profiles: Vec<Profile> = Vec::new();
    for name in names.iter().filter(|name| !name.trim().is_empty()) {
        let profile = Profile::find(name)?;
        if profiles.iter().all(|known| known.name != profile.name) {
            profiles.push(profile);
        }
    }
    ensure!(
        !profiles.is_empty(),
        "--device names no device; `bench devices` lists them"
    );
    Ok(profiles)
}

fn suite_for(options: &Options) -> Result<Suite> {
    if options.suite.is_none() && !options.models.is_empty() {
        let models = options.models.iter().map(|path| Entry::of(path)).collect();
        return Ok(Suite {
            models,
            ..Suite::default()
        });
    }
    let path = options.suite.as_deref().unwrap_or(Path::new(suite::FILE));
    let mut suite = Suite::read(path)?;
    let is_named = |entry: &Entry, name: &String| {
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
fn check_budgets(entry: &Entry) -> Result<()> {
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

fn runtime_version(options: &Options, suite: &Suite) -> Result<&'static str> {
    let asked = options
        .runtime_version
        .as_deref()
        .map(builds::version)
        .transpose()?;
    if let Some(file) = &options.runtime {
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

/// For each model, the sides to measure: the base first.
fn sides(
    entries: Vec<Entry>,
    options: &Options,
    runtime_version: &'static str,
    download: Download,
) -> Result<Vec<Vec<Side>>> {
    let mut open = |mut entry: Entry| -> Result<Arc<Subject>> {
        if !entry.is_remote() {
            let path = PathBuf::from(&entry.path);
            return Subject::open(entry, &path).map(Arc::new);
        }
        let path = download(&entry)?;
        let address = crate::runtime::remote::public(&entry.path);
        entry.path = address.clone();
        Subject::open(entry, &path).map(Arc::new).map_err(|error| {
            if !error.is::<ModelError>() {
                return error;
            }
            // Kept, a sign-in page would stand for the model in every later run.
            let _ = std::fs::remove_file(&path);
            error.context(format!("{address} gave no model"))
        })
    };
    let count = entries.len();
    let (mut groups, mut paths_by_id) = (Vec::new(), HashMap::new());
    for entry in entries {
        let subject = open(with_flags(entry, options))?;
        if let Some(other) = paths_by_id.insert(subject.info.id.clone(), subject.entry.path.clone())
        {
            bail!(
                "{other} and {} would both be recorded as {:?}: give each its own `id` in a suite, or run them apart with --model-id",
                subject.entry.path,
                subject.info.id
            );
        }
        let mut sides = Vec::new();
        match options.against.as_deref() {
            None => {}
            Some(old) if looks_like_version(old) => {
                sides.push(Side {
                    subject: subject.clone(),
                    runtime_version: builds::version(old)?,
                    is_base: true,
                });
            }
            Some(old) => {
                ensure!(
                    count == 1,
                    "--against a model takes one new model, but there are {count}"
                );
                let Entry {
                    inputs,
                    check,
                    prompts,
                    signatures,
                    ..
                } = subject.entry.clone();
                let base = open(Entry {
                    inputs,
                    check,
                    prompts,
                    signatures,
                    ..Entry::of(old)
                })?;
                ensure!(
                    base.model.format() == subject.model.format(),
                    "{old} and {} are of different formats, whose figures cannot be compared",
                    subject.entry.path
                );
                sides.push(Side {
                    subject: base,
                    runtime_version,
                    is_base: true,
                });
            }
        }
        sides.push(Side {
            subject,
            runtime_version,
            is_base: false,
        });
        groups.push(sides);
    }
    Ok(groups)
}

fn looks_like_version(text: &str) -> bool {
    let digits = text
        .trim_start_matches('v')
        .split('.')
        .all(|part| part.parse::<u32>().is_ok());
    digits && !Path::new(text).exists()
}

fn with_flags(mut entry: Entry, options: &Options) -> Entry {
    entry.id = options.model_id.clone().or(entry.id);
    entry.inputs.extend(options.input.iter().cloned());
    if !options.signature.is_empty() {
        entry.signatures = options.signature.clone();
    }
    if options.no_check {
        entry.check = Some(false);
    }
    entry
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
        for (&workload, side) in workloads
            .iter()
            .flat_map(|workload| sides.iter().map(move |side| (workload, side)))
        {
            let common = workload::conditions(&side.subject, profile, accelerator, workload)?;
            for signature in side.subject.signatures() {
                let conditions = Conditions {
                    signature,
                    ..common.clone()
                };
                if !cells
                    .iter()
                    .any(|cell| cell.is_base == side.is_base && cell.conditions == conditions)
                {
                    let Side {
                        subject,
                        runtime_version,
                        is_base,
                    } = side;
                    let is_insisted = !options.accelerator.is_empty();
                    cells.push(Cell {
                        subject: subject.clone(),
                        conditions,
                        runtime_version,
                        is_insisted,
                        is_base: *is_base,
                        group,
                    });
                }
            }
        }
    }
    Ok(cells)
}

impl Cell {
    /// `conv_f32 on gpu, signature decode`
    pub fn label(&self) -> String {
        let side = if self.is_base { " (base)" } else { "" };
        let workload = self
            .conditions
            .workload()
            .map(|workload| format!(", {workload}"))
            .unwrap_or_default();
        format!(
            "{}{side} on {}{workload}",
            self.subject.info.id, self.conditions.accelerator
        )
    }
}
