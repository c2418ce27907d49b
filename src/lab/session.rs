//! A device that stays open, and what its launches have shown.
//!
//! `bench run` has one session for each device. `bench fix` keeps one across all its trials, so that
//! it opens the device once and runs the original once.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use super::context::Lab;
use super::cooling::HeatMonitor;
use super::event::Event;
use crate::audit::quality::Produced;
use crate::data::Outputs;
use crate::device::Device;
use crate::fault::Fault;
use crate::plan::profile::Profile;
use crate::record::Measurement;

/// A step that loses the device this often is given up: the model may be what brings it down.
pub(super) const MAX_TRIES: u32 = 4;

/// What a launch produced, or why it gave nothing.
pub type MaybeProduced = Rc<Result<Produced, String>>;

pub struct Session<'a> {
    pub(super) profile: &'a Profile,
    pub(super) device: Device,
    pub(super) heat: HeatMonitor<'a>,
    /// What earlier launches produced, so that a reference runs once for all its cells.
    pub(super) outputs: RefCell<HashMap<String, MaybeProduced>>,
    /// The results of other launches that need not be repeated, such as a check of the nodes.
    pub(super) findings: RefCell<HashMap<String, Rc<dyn Any>>>,
    /// By the id of a measurement. Filled only if the session `keeps_results`.
    pub(super) cell_outputs: RefCell<HashMap<String, CellOutputs>>,
    /// Each program's help text.
    pub(super) helps: RefCell<HashMap<String, String>>,
    /// Results last as long as the session. Otherwise they are dropped after each batch of cells,
    /// since the outputs of a long suite would fill the disk.
    pub(super) keeps_results: bool,
    /// A folder on this computer for logs and outputs, until they are stored.
    captures: tempfile::TempDir,
    files_named: Cell<u32>,
}

/// The outputs of a graph's cell, and those that they were compared with, all on the same inputs.
#[derive(Clone, Default)]
pub struct CellOutputs {
    pub own: Option<Arc<Outputs>>,
    /// Of the same model on the CPU, for a cell on an accelerator.
    pub on_cpu: Option<Arc<Outputs>>,
    /// Of the cell's reference model, on the CPU.
    pub reference: Option<Arc<Outputs>>,
}

impl<'a> Session<'a> {
    /// Takes the device, for any number of calls of [`super::measure_in`].
    pub fn open(lab: &Lab, profile: &'a Profile) -> Result<Self> {
        Ok(Self {
            keeps_results: true,
            ..Self::open_for_one_plan(lab, profile)?
        })
    }

    pub(super) fn open_for_one_plan(lab: &Lab, profile: &'a Profile) -> Result<Self> {
        let queued = &mut || lab.listener.on_event(&profile.name, Event::Queued);
        let mut tries = 1;
        let device = loop {
            match Device::open(profile, &lab.cancel, queued) {
                Err(Fault::Lost(_)) if tries < MAX_TRIES => tries += 1,
                opened => break opened?,
            }
            lab.cancel.sleep(lab.method.return_limit / 40)?;
        };
        Ok(Self {
            profile,
            device,
            heat: HeatMonitor::new(profile),
            outputs: RefCell::default(),
            findings: RefCell::default(),
            cell_outputs: RefCell::default(),
            helps: RefCell::default(),
            keeps_results: false,
            captures: tempfile::Builder::new().prefix("bench-").tempdir()?,
            files_named: Cell::new(0),
        })
    }

    /// The outputs behind a measurement that this session made.
    pub fn take_outputs(&self, measurement: &Measurement) -> CellOutputs {
        let outputs = self.cell_outputs.borrow_mut().remove(&measurement.id);
        outputs.unwrap_or_default()
    }

    /// A path on this computer that nothing uses yet.
    pub(super) fn new_file(&self, extension: &str) -> PathBuf {
        let number = self.files_named.replace(self.files_named.get() + 1);
        self.captures.path().join(format!("{number}.{extension}"))
    }
}
