//! One `bench run`, which `--resume` can continue.

use serde::Serialize;
use serde_json::{Value, json};

use super::method::Method;
use crate::files::cache;
use crate::files::digest;
use crate::plan::subject::Subject;
use crate::plan::{Cell, DevicePlan, Plan};
use crate::record::{Measurement, Pairing, Side};
use crate::store::{self, Store};

pub struct ResumableRun {
    pub id: String,
    /// What earlier attempts at this run stored.
    pub finished: Vec<Measurement>,
    /// The names of its devices, as they were given.
    devices: Vec<String>,
}

impl ResumableRun {
    pub fn new() -> Self {
        Self {
            id: store::new_id(""),
            finished: Vec::new(),
            devices: Vec::new(),
        }
    }

    /// Begins a run that can be resumed. With `resume`, continues the last run that had the same
    /// plan, method and records folder.
    pub fn begin(
        plan: &Plan,
        method: &Method,
        store: &Store,
        resume: bool,
    ) -> std::io::Result<Self> {
        let version = env!("CARGO_PKG_VERSION");
        let records = std::path::absolute(store.root())?;
        let mut description = format!(
            "{version} {} {}",
            records.display(),
            describe_method(method)
        );
        let mut run = Self::new();
        for device in &plan.devices {
            description += &describe_device(device).to_string();
            run.devices.push(device.profile.name.clone());
        }
        // The marker is not among the records: a run that measures nothing must not touch them.
        let markers = cache::root().join("sittings");
        let marker = markers.join(digest::fingerprint(&description));
        if resume
            && let Ok(id) = std::fs::read_to_string(&marker)
            && !id.is_empty()
        {
            run.finished = store.measurements_of_run(&id).items;
            run.id = id;
        } else {
            std::fs::create_dir_all(markers)?;
            // Writing over the old marker would make ext4 wait for the disk.
            let _ = std::fs::remove_file(&marker);
            std::fs::write(marker, &run.id)?;
        }
        Ok(run)
    }

    /// The id of a cell's measurement. It is the same in every attempt at this run.
    pub fn measurement_id(&self, profile: &str, cell: &Cell) -> String {
        let tag = digest::fingerprint(&format!("{profile} {}", describe_cell(cell)));
        let model: String = cell.subject.info.id.chars().take(60).collect();
        let accelerator = cell.conditions.accelerator;
        format!("{}-{model}-{accelerator}-{}", self.id, &tag[..8])
    }

    /// The cell's place in the comparison of `--against`.
    pub fn pairing(&self, profile: &str, cell: &Cell) -> Option<Pairing> {
        let tag = digest::fingerprint(&format!("{profile} {}", cell.pair.as_ref()?));
        let position = self.devices.iter().position(|name| name == profile);
        Some(Pairing {
            side: if cell.is_base { Side::Base } else { Side::New },
            pair: format!("{}-{}", self.id, &tag[..8]),
            device_position: position.unwrap_or(0),
        })
    }
}

// These three describe everything that decides a result. They take values whole, or name every
// field of them, so that a new option is either included or stops the build.

fn describe_method(method: &Method) -> Value {
    let Method {
        repeats,
        patience,
        sample_time,
        timeout,
        cool_limit,
        // How long we are willing to wait changes no result. Whether we wait to cool at all does.
        return_limit: _,
        sustained,
        profile,
        seed,
    } = method;
    let cools = !cool_limit.is_zero();
    json!([
        repeats,
        patience,
        sample_time,
        timeout,
        cools,
        sustained,
        profile,
        seed
    ])
}

fn describe_device(device: &DevicePlan) -> Value {
    let DevicePlan { profile, cells } = device;
    let programs = profile.programs.values();
    let program_digests: Vec<_> = programs
        .flat_map(|program| program.path.iter().chain(&program.libraries))
        .map(|path| digest::sha256_of(path.as_ref()).ok())
        .collect();
    let cells: Vec<_> = cells.iter().map(describe_cell).collect();
    json!([
        profile.name,
        profile.emulator,
        settings(profile),
        program_digests,
        cells
    ])
}

fn describe_cell(cell: &Cell) -> Value {
    let Cell {
        subject,
        conditions,
        engine,
        runtime_version,
        is_insisted,
        is_base,
        group: _,
        pair,
    } = cell;
    let Subject {
        entry,
        // These three follow from the files, whose digests are in `info`.
        model: _,
        file: _,
        weights: _,
        // The cell has it too.
        runtime_version: _,
        info,
        cases,
    } = &**subject;
    let inputs = Vec::from_iter(cases.iter().map(|case| case.digests()));
    json!([
        settings(entry),
        info,
        inputs,
        conditions,
        engine,
        runtime_version,
        is_insisted,
        is_base,
        pair
    ])
}

/// JSON cannot hold a path that is not Unicode. The digests of the files then stand for the settings.
fn settings(settings: &impl Serialize) -> Value {
    serde_json::to_value(settings).unwrap_or_default()
}
