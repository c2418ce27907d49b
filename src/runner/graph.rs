//! Measures a graph, in the same way on every runtime.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::time::Instant;

use super::journal::Journal;
use super::timing::{self, Counts, Work, quantile};
use super::values::Values;
use super::wire::{Effort, Element, GraphTask, Kernel, Report, RuntimePort};
use super::{Result, seeded};

const COUNTS: Counts = Counts {
    window: 5,
    fewest: 3,
    wanted: 50,
};

/// A graph that a runtime has made ready to run, with its inputs at their final shapes.
pub trait Session {
    fn inputs(&self) -> &[RuntimePort];

    /// Lets `fill` write the memory of the input at `position`.
    fn write(&self, position: usize, fill: &dyn Fn(&mut [u8]) -> Result) -> Result;

    /// Sets every element of a string input.
    fn write_text(&self, position: usize, text: &str) -> Result;

    /// Runs the graph, and returns only when the outputs are in the CPU's memory.
    fn infer(&self) -> Result;

    /// Shows `read` each output of the last inference.
    fn read_outputs(&self, read: &mut dyn FnMut(&RuntimePort, &[u8]) -> Result) -> Result;

    /// Whether no node runs on the CPU, if the runtime says so.
    fn is_all_off_cpu(&self) -> Option<bool> {
        None
    }

    /// The kernels of one inference, with their times.
    fn profile(&self) -> Result<Vec<Kernel>> {
        Err("this model cannot be profiled on this runtime".into())
    }
}

/// The first inference, and the samples whose outputs are wanted. These come before any timed
/// pass, so that a model with state gives the same outputs at any effort.
pub fn run_samples(session: &dyn Session, task: &GraphTask, report: &mut Report) -> Result {
    fill_inputs(session, task, 0)?;
    report.note("first_inference_ms", timed_inference(session)? * 1e3);
    let mut outputs = Vec::new();
    session.read_outputs(&mut |port, _| {
        outputs.push(port.clone());
        Ok(())
    })?;
    let Some(path) = &task.outputs else {
        return Ok(());
    };
    let mut file = BufWriter::new(File::create(path)?);
    for sample in 0..task.samples {
        if sample > 0 {
            fill_inputs(session, task, sample)?;
            session.infer()?;
        }
        session.read_outputs(&mut |_, bytes| write_output(&mut file, bytes))?;
    }
    file.flush()?;
    report.outputs = outputs;
    if task.samples > 1 {
        fill_inputs(session, task, 0)?;
    }
    Ok(())
}

/// Adds one output of one sample to the file of [`GraphTask::outputs`].
pub fn write_output(file: &mut impl Write, bytes: &[u8]) -> Result {
    file.write_all(&(bytes.len() as u64).to_le_bytes())?;
    Ok(file.write_all(bytes)?)
}

/// The work that `effort` asks for, after [`run_samples`].
pub fn measure(session: &dyn Session, effort: Effort, journal: &mut Journal) -> Result {
    let report = &mut journal.report;
    match effort {
        Effort::Once => {}
        Effort::Profiled => report.kernels = session.profile()?,
        Effort::Timed { seconds } => time(session, seconds, report)?,
        Effort::Sustained { seconds } => {
            let pass = || {
                timed_inference(session).map(|took| Work {
                    wall_seconds: took,
                    units: 1.0,
                    unit_seconds: took,
                })
            };
            (report.rates, report.sustained_units) = timing::sustain(seconds, pass)?;
        }
    }
    journal.end_measurement();
    Ok(())
}

fn fill_inputs(session: &dyn Session, task: &GraphTask, sample: u64) -> Result {
    for (position, port) in session.inputs().iter().enumerate() {
        let file = (task.inputs.get(&port.name)).and_then(|input| input.file.as_ref());
        match (port.element, file) {
            (Element::String, Some(file)) => {
                session.write_text(position, &std::fs::read_to_string(file)?)
            }
            (Element::String, None) => session.write_text(position, seeded::TEXT),
            _ => session.write(position, &|bytes| {
                fill_input(bytes, task, port, position, sample)
            }),
        }?;
    }
    Ok(())
}

/// One sample of an input, from its file or else seeded. Browsers get their inputs from here too.
pub fn fill_input(
    bytes: &mut [u8],
    task: &GraphTask,
    port: &RuntimePort,
    position: usize,
    sample: u64,
) -> Result {
    fill_plain_input(bytes, task, port, position, sample)?;
    if task.nudge > 0.0
        && let Values::Real(mut values) = Values::read(port, bytes)
    {
        let mut random = fastrand::Rng::with_seed(!sample);
        // A quantised value would round back to where it was.
        let step = port.quantization.map_or(0.0, |(scale, _)| scale);
        for value in &mut values {
            // Uniform noise of this width has a standard deviation of 1.
            let noise = (random.f32() - 0.5) * 12_f32.sqrt();
            let nudged = *value + noise * (task.nudge * value.abs()).max(step / 2.0);
            if nudged.is_finite() {
                *value = nudged;
            }
        }
        Values::Real(values).write(port, bytes)?;
    }
    Ok(())
}

fn fill_plain_input(
    bytes: &mut [u8],
    task: &GraphTask,
    port: &RuntimePort,
    position: usize,
    sample: u64,
) -> Result {
    let Some(path) = (task.inputs.get(&port.name)).and_then(|input| input.file.as_ref()) else {
        seeded::fill_for(bytes, task, port, position, sample);
        return Ok(());
    };
    let file = File::open(path)?;
    let size = bytes.len() as u64;
    let serves_all = file.metadata()?.len() == size;
    Ok(file.read_exact_at(bytes, if serves_all { 0 } else { sample * size })?)
}

/// The seconds that one inference takes.
fn timed_inference(session: &dyn Session) -> Result<f64> {
    let started = Instant::now();
    session.infer()?;
    Ok(started.elapsed().as_secs_f64())
}

fn time(session: &dyn Session, seconds: f64, report: &mut Report) -> Result {
    report.settled = timing::warm_up(&COUNTS, || timed_inference(session))?;
    let mut latencies_ms = Vec::new();
    timing::repeat(&COUNTS, seconds, || {
        timed_inference(session).inspect(|took| latencies_ms.push(took * 1e3))
    })?;
    report.note("inferences", latencies_ms.len() as f64);
    report.note("latency_p50_ms", quantile(&mut latencies_ms, 0.5));
    report.note("latency_p90_ms", quantile(&mut latencies_ms, 0.9));
    Ok(())
}

/// Strings in the layout of [`Element::String`].
pub fn packed_strings(texts: &[&[u8]]) -> Vec<u8> {
    let mut offset = size_of::<u32>() * (texts.len() + 2);
    let mut header = vec![texts.len(), offset];
    for text in texts {
        offset += text.len();
        header.push(offset);
    }
    let header = header
        .into_iter()
        .flat_map(|word| (word as u32).to_le_bytes());
    header.chain(texts.concat()).collect()
}
