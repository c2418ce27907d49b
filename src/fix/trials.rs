//! Runs models through the lab, as `bench run` would.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::engine;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::lab::{self, CellOutcome, Event, Flag, Lab, Listener, Method, ResumableRun};
use crate::plan::profile::Profile;
use crate::plan::{Plan, Request};
use crate::record::{Accelerator, Side};
use crate::result::CellResult;
use crate::store::Store;

pub struct Trials<'a> {
    /// The user's inputs, shapes and workload.
    pub request: Request,
    pub profile: Profile,
    /// How the speed is measured at the end.
    pub method: Method,
    /// The flags with which `bench run` repeats that measurement.
    pub flags: Vec<Flag>,
    /// Where that measurement is kept, if anywhere.
    pub store: Option<Store>,
    pub cancel: Cancel,
    pub listener: &'a dyn Listener,
}

impl Trials<'_> {
    /// The user's options, for this model on this accelerator.
    pub fn request(&self, model: &Path, accelerator: Accelerator) -> Request {
        let mut request = Request {
            models: vec![model.display().to_string()],
            accelerators: vec![accelerator],
            ..self.request.clone()
        };
        if accelerator == Accelerator::Cpu {
            // These limits compare an accelerator with the CPU.
            let limits = &mut request.checks.limits;
            limits.min_cosine = None;
            limits.min_sqnr = None;
            limits.min_agreement = None;
        }
        request
    }

    pub fn plan(&self, request: &Request) -> Result<Plan> {
        let no_download = &mut |_: &_| Err(anyhow!("the model is not on this computer"));
        let mut plan = Plan::make(request, vec![self.profile.clone()], no_download)?;
        for device in &mut plan.devices {
            engine::check(device)?;
            // A device without a GPU is no failure of the model.
            (device.cells.iter_mut()).for_each(|cell| cell.is_insisted = false);
        }
        Ok(plan)
    }

    /// Finds each cell's verdict with one launch. The speed is not used, so heat does not matter.
    pub fn check(&self, plan: &Plan) -> Result<Vec<CellResult>> {
        let method = Method {
            repeats: 1,
            patience: None,
            sample_time: Duration::ZERO,
            cool_limit: Duration::ZERO,
            sustained: None,
            profile: false,
            ..self.method.clone()
        };
        self.run(plan, method, None, &WithoutSpeeds(self.listener))
    }

    pub fn check_on(&self, model: &Path, accelerator: Accelerator) -> Result<Vec<CellResult>> {
        self.check(&self.plan(&self.request(model, accelerator))?)
    }

    /// Times the two models in turn on the GPU. Returns the original's cells, and the fixed model's.
    pub fn measure_both(
        &self,
        original: &Path,
        fixed: &Path,
    ) -> Result<(Vec<CellResult>, Vec<CellResult>)> {
        let original = Some(original.display().to_string());
        let mut request = self.request(fixed, Accelerator::Gpu);
        request.checks.reference = original.clone();
        request.against = original;
        let plan = self.plan(&request)?;
        let method = self.method.clone();
        let store = self.store.as_ref();
        let cells = self.run(&plan, method, store, self.listener)?;
        let side = |cell: &CellResult| Some(cell.pairing()?.side);
        Ok((cells.into_iter()).partition(|cell| side(cell) == Some(Side::Base)))
    }

    fn run(
        &self,
        plan: &Plan,
        method: Method,
        store: Option<&Store>,
        listener: &dyn Listener,
    ) -> Result<Vec<CellResult>> {
        let folder = tempfile::tempdir()?;
        let temporary = Store::at(folder.path());
        let lab = Lab {
            method,
            run: ResumableRun::new(),
            flags: self.flags.clone(),
            store: store.unwrap_or(&temporary),
            cancel: self.cancel.clone(),
            listener,
        };
        let outcomes = lab::measure(&lab, plan).into_iter().flatten();
        let results = outcomes.map(|(_, outcome)| match outcome {
            CellOutcome::Measured(measurement) => Ok(CellResult::from(*measurement)),
            CellOutcome::LeftOut(reason) => Err(Fault::Unusable(format!(
                "{} has no GPU to test on: {reason}. Choose a device with --device, or rewrite the model without that test with --no-gpu",
                self.profile.name
            ))),
            CellOutcome::Unfinished(reason) => Err(Fault::Unusable(reason)),
        });
        Ok(results.collect::<Result<_, _>>()?)
    }
}

/// Reports a checked cell by its verdict alone, since one hasty launch gives no speed to quote.
struct WithoutSpeeds<'a>(&'a dyn Listener);

impl Listener for WithoutSpeeds<'_> {
    fn on_event(&self, device: &str, event: Event) {
        let event = match event {
            Event::Measured { cell, measurement } => Event::Note {
                cell,
                text: measurement.verdict().label(),
            },
            other => other,
        };
        self.0.on_event(device, event);
    }
}
