//! The order of the work on each device.

use anyhow::Result;
use fastrand::Rng;

use super::cell::{CellRun, NoAccelerator};
use super::context::Lab;
use super::cooling::StaysHot;
use super::event::Event;
use super::held_device::{Gone, HeldDevice};
use super::launch_spec::Launcher;
use super::method::Method;
use super::session::{CellOutputs, MaybeProduced, Session};
use crate::data::Outputs;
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
    // A new thread must first grow a heap of its own, which shows in a short run.
    if let [only] = plan.devices.as_slice() {
        return vec![measure_device(lab, only, None)];
    }
    std::thread::scope(|scope| {
        let threads: Vec<_> = (plan.devices.iter())
            .map(|device| scope.spawn(move || measure_device(lab, device, None)))
            .collect();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined
            .map(|outcomes| outcomes.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// Like [`measure`], on a device that is open already.
pub fn measure_in<'a>(session: &Session, lab: &Lab, plan: &'a DevicePlan) -> DeviceOutcomes<'a> {
    measure_device(lab, plan, Some(session))
}

/// The values that some tensors of a cell's graph have on the CPU, each named by its number.
pub fn values_in(session: &Session, lab: &Lab, cell: &Cell, tensors: &[usize]) -> Result<Outputs> {
    let held = HeldDevice::new(lab, session);
    let values = CellRun::new(&held, cell)?.launcher().values_of(tensors);
    held.release();
    held.emit(Event::Done);
    values
}

/// Without a `session`, the device is opened if any cell is still to be measured.
fn measure_device<'a>(
    lab: &Lab,
    plan: &'a DevicePlan,
    session: Option<&Session>,
) -> DeviceOutcomes<'a> {
    let stored_earlier = |cell| {
        let id = lab.run.measurement_id(&plan.profile.name, cell);
        let found = lab.run.finished.iter().filter(|stored| stored.id == id);
        Vec::from_iter(found.map(|stored| CellOutcome::Measured(Box::new(stored.clone()))))
    };
    let mut outcomes: Vec<_> = plan.cells.iter().map(stored_earlier).collect();
    if let Err(error) = measure_missing(lab, plan, session, &mut outcomes) {
        for missing in outcomes.iter_mut().filter(|own| own.is_empty()) {
            missing.push(CellOutcome::Unfinished(format!("{error:#}")));
        }
    }
    lab.listener.on_event(&plan.profile.name, Event::Done);
    (plan.cells.iter().zip(outcomes))
        .flat_map(|(cell, own)| own.into_iter().map(move |outcome| (cell, outcome)))
        .collect()
}

fn measure_missing(
    lab: &Lab,
    plan: &DevicePlan,
    session: Option<&Session>,
    outcomes: &mut [Vec<CellOutcome>],
) -> Result<()> {
    if !outcomes.iter().any(Vec::is_empty) {
        return Ok(());
    }
    let session = match session {
        Some(session) => session,
        None => &Session::open_for_one_plan(lab, &plan.profile)?,
    };
    let held = HeldDevice::new(lab, session);
    let mut jobs = Vec::new();
    let cells = plan.cells.iter().zip(outcomes);
    for (cell, outcomes) in cells.filter(|(_, outcomes)| outcomes.is_empty()) {
        match reason_to_leave_out(&held, cell) {
            Some(reason) => outcomes.push(CellOutcome::LeftOut(reason)),
            None => jobs.push(CellJob {
                session,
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

fn reason_to_leave_out(held: &HeldDevice, cell: &Cell) -> Option<String> {
    if let Some(reason) = crate::engine::lacks(cell, held.profile) {
        return Some(reason.into());
    }
    if cell.is_insisted {
        return None;
    }
    held.device.identity().lacks(cell.conditions.accelerator)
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
        if let Some(time) = method.sustained
            && stays_hot.is_none()
        {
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

/// The outputs that the cell's check compared. The session has them all, so nothing is launched.
fn checked_outputs(launcher: Launcher) -> Result<CellOutputs> {
    let cell = launcher.cell;
    let subject = &cell.subject;
    let has_outputs = launcher.engine.capabilities().outputs && !subject.is_language_model();
    if !has_outputs || !subject.is_checked() {
        return Ok(CellOutputs::default());
    }
    let outputs_of = |produced: MaybeProduced| (*produced).as_ref().ok()?.outputs.clone();
    let mut outputs = CellOutputs {
        own: outputs_of(launcher.produce("outputs", &cell.conditions)?),
        ..CellOutputs::default()
    };
    if outputs.own.is_none() {
        return Ok(outputs);
    }
    outputs.on_cpu = launcher.produce_on_cpu()?.and_then(outputs_of);
    if let Some(reference) = &cell.case().reference {
        let on_cpu = launcher.cpu_conditions();
        let produced = launcher.produce_by(reference, &on_cpu, None, "as the reference")?;
        outputs.reference = outputs_of(produced);
    }
    Ok(outputs)
}

/// A cell that is still to be measured.
struct CellJob<'a> {
    session: &'a Session<'a>,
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
        let Some(run) = self.run.take() else {
            return Ok(());
        };
        let session = self.session;
        let mut outputs = None;
        if session.keeps_results && !run.has_failed() {
            outputs = Some(checked_outputs(run.launcher())?);
        }
        let measurement = run.finish(self.plan)?;
        if let Some(outputs) = outputs {
            let mut kept = session.cell_outputs.borrow_mut();
            kept.insert(measurement.id.clone(), outputs);
        }
        *self.outcomes = vec![CellOutcome::Measured(Box::new(measurement))];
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
