//! One `bench run`, which `--resume` can continue.

use super::method::Method;
use crate::plan::subject::Subject;
use crate::plan::{Cell, DevicePlan, Plan};
use crate::record::{Measurement, Pairing, Side};
use crate::runtime::{cache, digest};
use crate::store::{self, Store};

pub struct Run {
    pub id: String,
    /// What earlier attempts at this run stored.
    pub finished: Vec<Measurement>,
    /// The names of its devices, as they were given.
    devices: Vec<String>,
}

impl Run {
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
        let mut description = format!(
            "{} {:?} {}",
            env!("CARGO_PKG_VERSION"),
            std::path::absolute(store.root())?,
            describe_method(method)
        );
        for device in &plan.devices {
            description += &describe_device(device);
        }
        let devices = Vec::from_iter(
            plan.devices
                .iter()
                .map(|device| device.profile.name.clone()),
        );
        // The marker is not among the records: a run that measures nothing must not touch them.
        let marker = cache::root()
            .join("sittings")
            .join(digest::fingerprint(&description));
        if let Some(id) = std::fs::read_to_string(&marker)
            .ok()
            .filter(|id| resume && !id.is_empty())
        {
            return Ok(Self {
                finished: store.measurements_of_run(&id).items,
                id,
                devices,
            });
        }
        let run = Self {
            devices,
            ..Self::new()
        };
        std::fs::create_dir_all(marker.with_file_name(""))?;
        std::fs::write(marker, &run.id)?;
        Ok(run)
    }

    /// The id of a cell's measurement. It is the same in every attempt at this run.
    pub fn measurement_id(&self, profile: &str, cell: &Cell) -> String {
        let tag = digest::fingerprint(&format!("{profile} {}", describe_cell(cell)));
        let model: String = cell.subject.info.id.chars().take(60).collect();
        format!(
            "{}-{model}-{}-{}",
            self.id,
            cell.conditions.accelerator,
            &tag[..8]
        )
    }

    /// The cell's place in the comparison of `--against`.
    pub fn pairing(&self, profile: &str, cell: &Cell) -> Option<Pairing> {
        let tag = digest::fingerprint(&format!("{profile} {}", cell.pair.as_ref()?));
        Some(Pairing {
            side: if cell.is_base { Side::Base } else { Side::New },
            pair: format!("{}-{}", self.id, &tag[..8]),
            device_position: self
                .devices
                .iter()
                .position(|name| name == profile)
                .unwrap_or(0),
        })
    }
}

// These three describe everything that decides a result. They take values whole, or name every
// field of them, so that a new option is either included or stops the build.

fn describe_method(method: &Method) -> String {
    // How long we are willing to wait changes no result. Whether we wait to cool at all does.
    let method = Method {
        cool_limit: method.cool_limit.min(std::time::Duration::from_nanos(1)),
        return_limit: std::time::Duration::ZERO,
        ..method.clone()
    };
    format!("{method:?}")
}

fn describe_device(device: &DevicePlan) -> String {
    let DevicePlan { profile, cells } = device;
    let programs = profile.programs.values();
    let program_digests: Vec<_> = programs
        .flat_map(|program| program.path.iter().chain(&program.libraries))
        .map(|path| digest::sha256_of(path.as_ref()).ok())
        .collect();
    let cells: String = cells.iter().map(describe_cell).collect();
    format!("{profile:?} {program_digests:?} {cells}")
}

fn describe_cell(cell: &Cell) -> String {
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
        info,
        cases,
    } = &**subject;
    let inputs = Vec::from_iter(cases.iter().map(|case| case.digests()));
    format!(
        "{entry:?} {info:?} {inputs:?} {conditions:?} {engine:?} {runtime_version} {is_insisted} {is_base} {pair:?}"
    )
}
