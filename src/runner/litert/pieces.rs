//! Opens the pieces of a model for the check of each node.

use super::compiled::CompiledSession;
use super::model::Model;
use super::options;
use crate::runner::Result;
use crate::runner::ffi::Handle;
use crate::runner::graph::Session;
use crate::runner::nodes::Opener;
use crate::runner::wire::{Backend, GraphTask, Job};

/// All pieces share one environment, so that the accelerator starts once.
pub struct PieceOpener<'a> {
    job: &'a Job,
    environment: Handle,
}

impl<'a> PieceOpener<'a> {
    pub fn new(job: &'a Job) -> Result<Self> {
        let environment = Model::environment(job)?;
        Ok(Self { job, environment })
    }

    fn open(&self, backend: Backend, path: &str, task: &GraphTask) -> Result<Box<dyn Session>> {
        let job = Job {
            backend,
            ..self.job.clone()
        };
        let model = Model::load_in(self.environment, path)?;
        let compiled = model.compile_with(&job, options::of(&job))?;
        Ok(Box::new(CompiledSession::owning(model, compiled, task)?))
    }
}

impl Opener for PieceOpener<'_> {
    fn on_accelerator(&self, model: &str, task: &GraphTask) -> Result<Box<dyn Session + '_>> {
        self.open(self.job.backend, model, task)
    }

    fn on_cpu(&self, model: &str, task: &GraphTask) -> Result<Box<dyn Session + '_>> {
        self.open(Backend::Cpu, model, task)
    }
}
