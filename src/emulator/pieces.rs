//! Opens the pieces of a model on the emulator, for the check of each node.

use std::path::Path;

use super::session::Emulator;
use crate::runner::Result;
use crate::runner::graph::Session;
use crate::runner::litert::pieces::PieceOpener;
use crate::runner::nodes::Opener;
use crate::runner::wire::{GraphTask, Job};

pub struct EmulatorOpener<'a> {
    emulator: &'a Emulator,
    cpu: PieceOpener<'a>,
}

impl<'a> EmulatorOpener<'a> {
    pub fn new(emulator: &'a Emulator, job: &'a Job) -> Result<Self> {
        let cpu = PieceOpener::new(job)?;
        Ok(Self { emulator, cpu })
    }
}

impl Opener for EmulatorOpener<'_> {
    fn on_accelerator(&self, model: &str, task: &GraphTask) -> Result<Box<dyn Session + '_>> {
        let compiled = self.emulator.compile(Path::new(model))?;
        Ok(Box::new(self.emulator.open(compiled, task)?))
    }

    fn on_cpu(&self, model: &str, task: &GraphTask) -> Result<Box<dyn Session + '_>> {
        self.cpu.on_cpu(model, task)
    }
}
