//! The order of the work on each device.

use anyhow::Result;
use fastrand::Rng;

use super::cell::{CellRun, NoAccelerator};
use super::context::Lab;
use super::cooling::StaysHot;
use super::event::Event;
use super::held_device::{Gone, HeldDevice};
use super::method::Method;
use crate::fault::Fault;
use crate::plan::{Cell, DevicePlan, Plan};
use crate::record::Measurement;

/// Interleaved cells keep their models and caches on the device together, and are all lost if the
/// run is stopped, so a long suite goes in batches of whole models.
const BATCH_CELLS: usize = 16;
const BATCH_BYTES: u64 = 4 << 30;

/// What became of a cell.
pub enum CellOutcome {
    Measured(Box<Measurement>),
    /// The device lacks the accelerator.
    LeftOut(String),
    /// A lab fault stopped the work.
    Unfinished(String),
}

/// One device's cells, in the plan's order. A cell whose samples are stored without the sustained
/// run that was asked for is listed twice: as measured, and as unfinished.
pub type DeviceOutcomes<'a> = Vec<(&'a Cell, CellOutcome)>;

/// Runs the devices side by side, and stores each cell as it is finished.
pub fn measure<'a>(lab: &Lab, plan: &'a Plan) -> Vec<DeviceOutcomes<'a>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (plan.devices.iter())
            .map(|device| scope.spawn(move || measure_device(lab, device)))
            .collect();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined
            .map(|outcomes| outcomes.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

fn measure_device<'a>(lab: &Lab, plan: &'a DevicePlan) -> DeviceOutcomes<'a> {
    let stored_earlier = |cell| {
        let id = lab.run.measurement_id(&plan.profile.name, cell);
        let found = lab.run.finished.iter().filter(|stored| stored.id == id);
        Vec::from_iter(found.map(|stored| CellOutcome::Measured(Box::new(stored.clone()))))
    };
    let mut outcomes: Vec<_> = plan.cells.iter().map(stored_earlier).collect();
    if let Err(error) = measure_missing(lab, plan, &mut outcomes) {
        for missing in outcomes.iter_mut().filter(|own| own.is_empty()) {
            missing.push(CellOutcome::Unfinished(format!("{error:#}")));
        }
    }
    lab.listener.on_event(&plan.profile.name, Event::Done);
    (plan.cells.iter().zip(outcomes))
        .flat_map(|(cell, own)| own.into_iter().map(move |outcome| (cell, outcome)))
        .collect()
}

fn measure_missing(lab: &Lab, plan: &DevicePlan, outcomes: &mut [Vec<CellOutcome>]) -> Result<()> {
    if !outcomes.iter().any(Vec::is_empty) {
        return Ok(());
    }
    let held = HeldDevice::open(lab, &plan.profile)?;
    let mut jobs = Vec::new();
    let cells = plan.cells.iter().zip(outcomes);
    for (cell, outcomes) in cells.filter(|(_, outcomes)| outcomes.is_empty()) {
        let lack = held.device.identity().lacks(cell.conditions.accelerator);
        let runtime_lacks = crate::engine::lacks(cell, &plan.profile).map(String::from);
        match runtime_lacks.or(lack.filter(|_| !cell.is_insisted)) {
            Some(reason) => outcomes.push(CellOutcome::LeftOut(reason)),
            None => jobs.push(CellJob {
                plan,
                cell,
                outcomes,
                run: None,
                lacked_room: false,
            }),
        }
    }
    let mut random = Rng::with_seed(lab.method.seed);
    let mut rest = jobs.as_mut_slice();
    while !rest.is_empty() {
        let batch;
        (batch, rest) = rest.split_at_mut(batch_length(rest));
        measure_batch(&held, batch, &mut random)?;
        // What did not fit beside the rest may fit alone. A comparison's sides must run together.
        if batch.len() > 1 && batch.iter().all(|job| job.cell.pair.is_none()) {
            for job in batch.iter_mut().filter(|job| job.lacked_room) {
                measure_batch(&held, std::slice::from_mut(job), &mut random)?;
            }
        }
    }
    Ok(())
}

/// How many of `jobs` make the next batch: at least those of the first model.
fn batch_length(jobs: &[CellJob]) -> usize {
    let mut length = 0;
    let mut bytes = 0;
    for group in jobs.chunk_by(|left, right| left.cell.group == right.cell.group) {
        // Each cell's cache is about as large as its model.
        bytes += group[0].cell.subject.model.size_bytes() * (1 + group.len() as u64);
        if length > 0 && (length + group.len() > BATCH_CELLS || bytes > BATCH_BYTES) {
            break;
        }
        length += group.len();
    }
    length
}

/// Measures cells with their launches interleaved.
fn measure_batch<'a>(
    held: &'a HeldDevice,
    jobs: &mut [CellJob<'a>],
    random: &mut Rng,
) -> Result<()> {
    for job in jobs.iter_mut() {
        match CellRun::new(held, job.cell) {
            Ok(run) => job.run = Some(run),
            Err(error) => job.give_up(error)?,
        }
    }
    take_samples(&held.lab.method, jobs, random)?;
    complete(&held.lab.method, jobs)?;
    held.release();
    Ok(())
}

/// Round 0 is each cell's first launch.
fn take_samples(method: &Method, jobs: &mut [CellJob], random: &mut Rng) -> Result<()> {
    let last_round = match method.repeats {
        1 => 0,
        repeats => repeats,
    };
    let ends_with_samples = !method.profile && method.sustained.is_none();
    let began = std::time::Instant::now();
    for round in 0..=last_round {
        // Stopping by the figures instead of the clock would spoil the statistical test.
        let is_enough = |(time, rounds)| round > rounds && began.elapsed() > time;
        if method.patience.is_some_and(is_enough) {
            break;
        }
        for job in shuffled(jobs, random) {
            job.advance(|run| match round {
                0 => run.first_launch(),
                _ => run.sample(round),
            })?;
            let is_done = (round == last_round && ends_with_samples) || job.active_run().is_none();
            // The sides of a comparison are stored at the end, so that the new one comes last.
            if is_done && job.cell.pair.is_none() {
                job.finish()?;
            }
        }
    }
    Ok(())
}

/// Does the profiles and the sustained runs, and stores the cells that remain.
fn complete(method: &Method, jobs: &mut [CellJob]) -> Result<()> {
    let mut stays_hot = None;
    for job in jobs {
        if method.profile {
            job.advance(CellRun::profile)?;
        }
        if let Some(time) = method.sustained.filter(|_| stays_hot.is_none()) {
            match job.advance(|run| run.sustain(time.as_secs_f64())) {
                Err(error) if error.is::<StaysHot>() => stays_hot = Some(error),
                other => other?,
            }
        }
        if let Some((reason, run)) = stays_hot.as_ref().zip(job.active_run()) {
            run.skip_sustained();
            job.finish()?;
            job.outcomes.push(CellOutcome::Unfinished(format!(
                "the samples are stored, but the sustained run could not begin: {reason}"
            )));
        } else {
            job.finish()?;
        }
    }
    stays_hot.map_or(Ok(()), Err)
}

/// The unfinished jobs, in a random order in which the sides of a comparison are next to each other.
fn shuffled<'a, 'b>(jobs: &'b mut [CellJob<'a>], random: &mut Rng) -> Vec<&'b mut CellJob<'a>> {
    let mut pairs: Vec<Vec<&mut CellJob>> = Vec::new();
    for job in jobs.iter_mut().filter(|job| job.run.is_some()) {
        let is_partner =
            |other: &CellJob| job.cell.pair.is_some() && other.cell.pair == job.cell.pair;
        match pairs.iter().position(|pair| is_partner(pair[0])) {
            Some(position) => pairs[position].insert(random.usize(..=1), job),
            None => pairs.push(vec![job]),
        }
    }
    random.shuffle(&mut pairs);
    pairs.into_iter().flatten().collect()
}

/// A cell that is still to be measured.
struct CellJob<'a> {
    plan: &'a DevicePlan,
    cell: &'a Cell,
    outcomes: &'a mut Vec<CellOutcome>,
    /// From the start of its batch until it has an outcome.
    run: Option<CellRun<'a>>,
    /// It was given up because the device was full.
    lacked_room: bool,
}

impl<'a> CellJob<'a> {
    /// `None` if the cell has an outcome, or its model has failed.
    fn active_run(&mut self) -> Option<&mut CellRun<'a>> {
        self.run.as_mut().filter(|run| !run.has_failed())
    }

    fn advance(&mut self, step: impl FnOnce(&mut CellRun<'a>) -> Result<()>) -> Result<()> {
        let done = self.active_run().map_or(Ok(()), step);
        done.or_else(|error| self.give_up(error))
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(run) = self.run.take() {
            *self.outcomes = vec![CellOutcome::Measured(Box::new(run.finish(self.plan)?))];
        }
        Ok(())
    }

    /// A fault costs one cell, unless it would hit every other cell too.
    fn give_up(&mut self, error: anyhow::Error) -> Result<()> {
        let is_interrupt = matches!(error.downcast_ref(), Some(Fault::Interrupted));
        if is_interrupt || error.is::<Gone>() || error.is::<StaysHot>() {
            return Err(error);
        }
        self.lacked_room = matches!(error.downcast_ref(), Some(Fault::Full(_)));
        self.run = None;
        *self.outcomes = vec![if error.is::<NoAccelerator>() {
            CellOutcome::LeftOut(error.to_string())
        } else {
            CellOutcome::Unfinished(format!("{error:#}"))
        }];
        Ok(())
    }
}
