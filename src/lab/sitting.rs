//! One `bench run`, which `--resume` can take up again.

use std::fmt::Write;

use super::Method;
use crate::plan::{Cell, Plan};
use crate::record::Measurement;
use crate::runtime::{cache, digest};
use crate::store::{self, Store};

pub struct Sitting {
    pub id: String,
    /// What an earlier attempt stored.
    pub finished: Vec<Measurement>,
}

impl Sitting {
    /// With `resume`, goes on with the last sitting of the same plan, method and records folder.
    pub fn begin(
        plan: &Plan,
        method: &Method,
        store: &Store,
        resume: bool,
    ) -> std::io::Result<Self> {
        let mut description = format!(
            "{:?} {} {:?}",
            std::path::absolute(store.root())?,
            method.repeats,
            method.sustained
        );
        for device in &plan.devices {
            for cell in &device.cells {
                let _ = write!(
                    description,
                    "{} {:?} {}",
                    device.profile.name,
                    device.engine,
                    key(cell)
                );
            }
        }
        // Not among the records: a run that measures nothing must leave them untouched.
        let marker = cache::root()
            .join("sittings")
            .join(digest::fingerprint(&description));
        if let Some(id) = std::fs::read_to_string(&marker)
            .ok()
            .filter(|id| resume && !id.is_empty())
        {
            return Ok(Self {
                finished: store.sitting(&id).items,
                id,
            });
        }
        let id = store::new_id("");
        std::fs::create_dir_all(marker.with_file_name(""))?;
        std::fs::write(marker, &id)?;
        Ok(Self {
            id,
            finished: Vec::new(),
        })
    }

    /// The id that this sitting gives a cell's measurement: the same in every attempt.
    pub fn measurement_id(&self, profile: &str, cell: &Cell) -> String {
        let tag = digest::fingerprint(&format!("{profile} {}", key(cell)));
        let model: String = cell.subject.info.id.chars().take(60).collect();
        format!(
            "{}-{model}-{}-{}",
            self.id,
            cell.conditions.accelerator,
            &tag[..8]
        )
    }
}

fn key(cell: &Cell) -> String {
    let Cell {
        subject,
        conditions,
        runtime_version,
        is_base,
        ..
    } = cell;
    format!(
        "{} {} {conditions:?} {runtime_version} {is_base}",
        subject.info.id, subject.file.sha256
    )
}
