//! The order of work on one device.

use anyhow::Result;

use super::cell::CellRun;
use super::cooling::StaysHot;
use super::held_device::{Gone, HeldDevice};
use super::{CellOutcome, DeviceOutcomes, Event, Lab};
use crate::engine::{self, Need};
use crate::plan::{Cell, DevicePlan};
use crate::transport::Fault;

/// Interleaved cells keep their models and caches on the device together, and are all lost if the
/// run is stopped, so a long suite goes in batches of whole models.
const BATCH_CELLS: usize = 16;
const BATCH_BYTES: u64 = 4 << 30;

pub fn run<'a>(lab: &Lab, plan: &'a DevicePlan) -> DeviceOutcomes<'a> {
    let earlier = |cell| {
        let id = lab.sitting.measurement_id(&plan.profile.name, cell);
        let found = lab
            .sitting
            .finished
            .iter()
            .find(|measurement| measurement.id == id);
        found.map(|measurement| CellOutcome::Measured(Box::new(measurement.clone())))
    };
    let mut outcomes: Vec<_> = plan.cells.iter().map(earlier).collect();
    let stopped = measure(lab, plan, &mut outcomes)
        .err()
        .map(|error| format!("{error:#}"));
    lab.listener.on_event(&plan.profile.name, Event::Done);
    let unfinished = || CellOutcome::Unfinished(stopped.clone().unwrap_or_default());
    plan.cells
        .iter()
        .zip(outcomes)
        .map(|(cell, outcome)| (cell, outcome.unwrap_or_else(unfinished)))
        .collect()
}

fn measure(lab: &Lab, plan: &DevicePlan, outcomes: &mut [Option<CellOutcome>]) -> Result<()> {
    if outcomes.iter().all(Option::is_some) {
        return Ok(());
    }
    let held = HeldDevice::open(lab, &plan.profile)?;
    let mut pending = Vec::new();
    for (position, cell) in plan.cells.iter().enumerate() {
        match held
            .device
            .identity()
            .lacks(cell.conditions.accelerator)
            .filter(|_| !cell.is_insisted)
        {
            _ if outcomes[position].is_some() => {}
            Some(reason) => outcomes[position] = Some(CellOutcome::LeftOut(reason)),
            None => pending.push((position, cell)),
        }
    }
    let mut random = fastrand::Rng::with_seed(lab.method.seed);
    let mut measure = |cells: &[(usize, &Cell)]| -> Result<Vec<usize>> {
        let mut batch = Batch {
            runs: Vec::new(),
            crowded_out: Vec::new(),
            outcomes: &mut *outcomes,
        };
        batch.prepare(&held, plan, cells)?;
        batch.measure(lab, &mut random)?;
        held.device.release();
        Ok(batch.crowded_out)
    };
    for cells in batches(&pending) {
        let crowded_out = measure(cells)?;
        // What did not fit beside the rest may fit alone. A comparison's sides must run together.
        if cells.len() > 1 && !cells.iter().any(|(_, cell)| cell.is_base) {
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

struct Batch<'a, 'b> {
    /// Each with its position in the plan; gone once it has an outcome.
    runs: Vec<(usize, Option<CellRun<'a>>)>,
    /// The positions of the cells that were given up for lack of room.
    crowded_out: Vec<usize>,
    outcomes: &'b mut [Option<CellOutcome>],
}

impl<'a> Batch<'a, '_> {
    fn prepare(
        &mut self,
        held: &'a HeldDevice,
        plan: &DevicePlan,
        cells: &[(usize, &'a Cell)],
    ) -> Result<()> {
        let progress = |what: &str, received, expected| {
            held.emit(Event::Downloading {
                what,
                received,
                expected,
            })
        };
        for &(position, cell) in cells {
            let need = Need {
                name: plan.engine.as_deref(),
                cell,
                device: held.device.identity(),
                profile: &plan.profile,
                cancel: &held.lab.cancel,
                progress: &progress,
            };
            match held.retry_on_disconnect(|| engine::choose(&need)) {
                Ok(engine) => self
                    .runs
                    .push((position, Some(CellRun::new(held, cell, engine)))),
                Err(error) => self.give_up(position, error)?,
            }
        }
        Ok(())
    }

    fn measure(&mut self, lab: &Lab, random: &mut fastrand::Rng) -> Result<()> {
        let repeats = lab.method.repeats;
        let last_round = if repeats == 1 { 0 } else { repeats };
        let began = std::time::Instant::now();
        for round in 0..=last_round {
            // By the clock and never by the figures, which would spoil the test's exactness.
            let is_enough = |(time, rounds)| round > rounds && began.elapsed() > time;
            if lab.method.patience.is_some_and(is_enough) {
                break;
            }
            for index in self.shuffled(random) {
                self.advance(index, |run| {
                    if round == 0 {
                        run.first_launch()
                    } else {
                        run.sample(round).map(|()| None)
                    }
                })?;
                // The two sides of a comparison are stored in the plan's order, the new one last.
                let is_done = |run: &CellRun| {
                    let has_more = lab.method.profile || lab.method.sustained.is_some();
                    run.has_failed() || (round == last_round && !has_more)
                };
                let group = self.runs[index]
                    .1
                    .as_ref()
                    .filter(|run| is_done(run))
                    .map(|run| run.cell.group);
                if group.is_some_and(|group| !self.has_base(group)) {
                    self.finish(index)?;
                }
            }
        }
        for index in 0..self.runs.len() {
            if lab.method.profile {
                self.advance(index, |run| run.profile().map(|()| None))?;
            }
            if let Some(time) = lab.method.sustained {
                self.advance(index, |run| run.sustain(time.as_secs_f64()).map(|()| None))?;
            }
            self.finish(index)?;
        }
        Ok(())
    }

    fn has_base(&self, group: usize) -> bool {
        let mut cells = self
            .runs
            .iter()
            .filter_map(|(_, run)| Some(run.as_ref()?.cell));
        cells.any(|cell| cell.group == group && cell.is_base)
    }

    /// A random order in which the two sides of a comparison run next to each other.
    fn shuffled(&self, random: &mut fastrand::Rng) -> Vec<usize> {
        let mut pairs: Vec<(&Cell, Vec<usize>)> = Vec::new();
        for (index, cell) in self
            .runs
            .iter()
            .enumerate()
            .filter_map(|(index, (_, run))| Some((index, run.as_ref()?.cell)))
        {
            match pairs
                .iter_mut()
                .find(|(other, _)| other.group == cell.group && other.conditions == cell.conditions)
            {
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
            Ok(Some(reason)) => self.outcomes[position] = Some(CellOutcome::LeftOut(reason)),
            Err(error) => self.give_up(position, error)?,
        }
        Ok(())
    }

    fn finish(&mut self, index: usize) -> Result<()> {
        let (position, slot) = &mut self.runs[index];
        if let Some(run) = slot.take() {
            self.outcomes[*position] = Some(CellOutcome::Measured(Box::new(run.finish()?)));
        }
        Ok(())
    }

    /// A fault costs one cell, unless it would strike every other too.
    fn give_up(&mut self, position: usize, error: anyhow::Error) -> Result<()> {
        let is_interrupt = matches!(error.downcast_ref(), Some(Fault::Interrupted));
        if is_interrupt || error.is::<Gone>() || error.is::<StaysHot>() {
            return Err(error);
        }
        if matches!(error.downcast_ref(), Some(Fault::Full(_))) {
            self.crowded_out.push(position);
        }
        self.outcomes[position] = Some(CellOutcome::Unfinished(format!("{error:#}")));
        Ok(())
    }
}
