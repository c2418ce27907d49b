//! The order of the work on each device.

use anyhow::Result;

use super::cell::CellRun;
use super::context::Lab;
use super::cooling::StaysHot;
use super::event::Event;
use super::held_device::{Gone, HeldDevice};
use crate::plan::{Cell, DevicePlan, Plan};
use crate::record::Measurement;
use crate::transport::Fault;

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
    let mut pending = Vec::new();
    for (position, cell) in plan.cells.iter().enumerate() {
        let lack = held.device.identity().lacks(cell.conditions.accelerator);
        let runtime_lacks = crate::engine::lacks(cell, &plan.profile).map(String::from);
        match runtime_lacks.or(lack.filter(|_| !cell.is_insisted)) {
            _ if !outcomes[position].is_empty() => {}
            Some(reason) => outcomes[position].push(CellOutcome::LeftOut(reason)),
            None => pending.push((position, cell)),
        }
    }
    let mut random = fastrand::Rng::with_seed(lab.method.seed);
    let mut measure = |cells: &[(usize, &Cell)]| -> Result<Vec<usize>> {
        let mut batch = Batch {
            held: &held,
            plan,
            runs: Vec::new(),
            crowded_out: Vec::new(),
            outcomes: &mut *outcomes,
        };
        batch.prepare(cells)?;
        batch.take_samples(&mut random)?;
        batch.complete()?;
        held.device.release();
        held.outputs.clear();
        Ok(batch.crowded_out)
    };
    for cells in batches(&pending) {
        let crowded_out = measure(cells)?;
        // What did not fit beside the rest may fit alone. A comparison's sides must run together.
        if cells.len() > 1 && cells.iter().all(|(_, cell)| cell.pair.is_none()) {
            for position in crowded_out {
                measure(&[(position, &plan.cells[position])])?;
            }
        }
    }
    Ok(())
}

fn batches<'a, 'b>(pending: &'a [(usize, &'b Cell)]) -> Vec<&'a [(usize, &'b Cell)]> {
    let (mut batches, mut start, mut end, mut bytes) = (Vec::new(), 0, 0, 0);
    for group in pending.chunk_by(|left, right| left.1.group == right.1.group) {
        // Each cell's cache is about as large as its model.
        let needs = group[0].1.subject.model.size_bytes() * (1 + group.len() as u64);
        if end > start && (end - start + group.len() > BATCH_CELLS || bytes + needs > BATCH_BYTES) {
            batches.push(&pending[start..end]);
            (start, bytes) = (end, 0);
        }
        end += group.len();
        bytes += needs;
    }
    batches.push(&pending[start..end]);
    batches
}

/// Cells whose launches are interleaved.
struct Batch<'a, 'b> {
    held: &'a HeldDevice<'a>,
    plan: &'a DevicePlan,
    /// Each cell's position in the plan, and its run until it has an outcome.
    runs: Vec<(usize, Option<CellRun<'a>>)>,
    /// The positions of the cells that were given up for lack of room.
    crowded_out: Vec<usize>,
    outcomes: &'b mut [Vec<CellOutcome>],
}

impl<'a> Batch<'a, '_> {
    fn prepare(&mut self, cells: &[(usize, &'a Cell)]) -> Result<()> {
        for &(position, cell) in cells {
            match self.held.engine(cell, cell.engine.as_deref()) {
                Ok(engine) => {
                    let run = CellRun::new(self.held, cell, engine);
                    self.runs.push((position, Some(run)));
                }
                Err(error) => self.give_up(position, error)?,
            }
        }
        Ok(())
    }

    fn take_samples(&mut self, random: &mut fastrand::Rng) -> Result<()> {
        let method = &self.held.lab.method;
        let last_round = if method.repeats == 1 {
            0
        } else {
            method.repeats
        };
        let ends_with_samples = !method.profile && method.sustained.is_none();
        let began = std::time::Instant::now();
        for round in 0..=last_round {
            // Stopping by the figures instead of the clock would spoil the statistical test.
            let is_enough = |(time, rounds)| round > rounds && began.elapsed() > time;
            if method.patience.is_some_and(is_enough) {
                break;
            }
            for index in self.shuffled(random) {
                self.advance(index, |run| match round {
                    0 => run.first_launch(),
                    _ => run.sample(round).map(|()| None),
                })?;
                // The sides of a comparison are stored at the end, so that the new one comes last.
                let is_done = |run: &CellRun| {
                    run.cell.pair.is_none()
                        && (run.has_failed() || (round == last_round && ends_with_samples))
                };
                if self.runs[index].1.as_ref().is_some_and(is_done) {
                    self.finish(index)?;
                }
            }
        }
        Ok(())
    }

    /// Does the profiles and the sustained runs, and stores the cells that remain.
    fn complete(&mut self) -> Result<()> {
        let method = &self.held.lab.method;
        let mut stays_hot = None;
        for index in 0..self.runs.len() {
            if method.profile {
                self.advance(index, |run| run.profile().map(|()| None))?;
            }
            let mut skipped_because = None;
            if let Some(time) = method.sustained {
                self.advance(index, |run| {
                    if stays_hot.is_none() {
                        match run.sustain(time.as_secs_f64()) {
                            Err(error) if error.is::<StaysHot>() => stays_hot = Some(error),
                            other => return other.map(|()| None),
                        }
                    }
                    run.skip_sustained();
                    skipped_because = stays_hot.as_ref().map(anyhow::Error::to_string);
                    Ok(None)
                })?;
            }
            self.finish(index)?;
            let unfinished = skipped_because.map(|reason| {
                CellOutcome::Unfinished(format!(
                    "the samples are stored, but the sustained run could not begin: {reason}"
                ))
            });
            self.outcomes[self.runs[index].0].extend(unfinished);
        }
        stays_hot.map_or(Ok(()), Err)
    }

    /// A random order in which the two sides of a comparison run next to each other.
    fn shuffled(&self, random: &mut fastrand::Rng) -> Vec<usize> {
        let mut pairs: Vec<(&Cell, Vec<usize>)> = Vec::new();
        for (index, (_, run)) in self.runs.iter().enumerate() {
            let Some(CellRun { cell, .. }) = run else {
                continue;
            };
            let is_partner = |other: &Cell| cell.pair.is_some() && other.pair == cell.pair;
            match pairs.iter_mut().find(|(other, _)| is_partner(other)) {
                Some((_, indices)) => indices.insert(random.usize(..=1), index),
                None => pairs.push((cell, vec![index])),
            }
        }
        random.shuffle(&mut pairs);
        pairs.into_iter().flat_map(|(_, indices)| indices).collect()
    }

    /// Does one step of a cell that has not failed. The step may give a reason to leave the cell out.
    fn advance(
        &mut self,
        index: usize,
        step: impl FnOnce(&mut CellRun) -> Result<Option<String>>,
    ) -> Result<()> {
        let (position, slot) = &mut self.runs[index];
        let position = *position;
        let Some(mut run) = slot.take_if(|run| !run.has_failed()) else {
            return Ok(());
        };
        match step(&mut run) {
            Ok(None) => *slot = Some(run),
            Ok(Some(reason)) => self.outcomes[position] = vec![CellOutcome::LeftOut(reason)],
            Err(error) => self.give_up(position, error)?,
        }
        Ok(())
    }

    fn finish(&mut self, index: usize) -> Result<()> {
        let (position, slot) = &mut self.runs[index];
        if let Some(run) = slot.take() {
            let measurement = Box::new(run.finish(self.plan)?);
            self.outcomes[*position] = vec![CellOutcome::Measured(measurement)];
        }
        Ok(())
    }

    /// A fault costs one cell, unless it would hit every other cell too.
    fn give_up(&mut self, position: usize, error: anyhow::Error) -> Result<()> {
        let is_interrupt = matches!(error.downcast_ref(), Some(Fault::Interrupted));
        if is_interrupt || error.is::<Gone>() || error.is::<StaysHot>() {
            return Err(error);
        }
        if matches!(error.downcast_ref(), Some(Fault::Full(_))) {
            self.crowded_out.push(position);
        }
        self.outcomes[position] = vec![CellOutcome::Unfinished(format!("{error:#}"))];
        Ok(())
    }
}
