//! Checks each delegated node against the CPU's kernel, on the inputs that it really had.
//!
//! The pieces of the graph run one after another, and only the tensors that a later piece reads
//! are kept between them. So memory depends on the size of a piece, and not on their number.

mod compare;
mod reference;
mod tensors;

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use super::graph::{self, Session};
use super::journal::Journal;
use super::wire::{
    GraphTask, Input, NodeReport, NodeTask, Piece, PieceModel, ResultFinding, RuntimePort, Stage,
};
use super::{Result, values};
use reference::Reference;
use tensors::{Tensor, Tensors};

/// A runtime that can open `.tflite` files for an accelerator, and for the CPU.
pub trait Opener {
    fn on_accelerator(&self, model: &str, task: &GraphTask) -> Result<Box<dyn Session + '_>>;

    fn on_cpu(&self, model: &str, task: &GraphTask) -> Result<Box<dyn Session + '_>>;
}

/// Does the node task of `graph`. `model` is the whole model's file.
pub fn check(
    opener: &dyn Opener,
    model: &str,
    graph: &GraphTask,
    task: &NodeTask,
    journal: &mut Journal,
) -> Result {
    journal.enter(Stage::Invoke)?;
    let mut run = PieceRun {
        opener,
        graph,
        task,
        file: PieceFile::create(model, task, journal.path_beside("piece.tflite"))?,
        samples: task.samples.iter().map(|_| Tensors::new()).collect(),
        found: NodeReport::default(),
    };
    for piece in &task.pieces {
        let done = run.piece(piece);
        if let Err(error) = &done {
            run.found.obstacle.get_or_insert(error.to_string());
        }
        // If the next piece crashes the runtime, what is known so far still counts.
        journal.report.nodes = Some(run.found.clone());
        journal.save()?;
        if done.is_err() {
            return Ok(());
        }
    }
    if let Some(path) = &graph.outputs {
        run.add_inputs(|number| task.outputs.iter().any(|(output, _)| *output == number))?;
        journal.report.outputs = run.write_outputs(path)?;
    }
    Ok(())
}

/// The model with room for a prefix in front, so that it is copied once for all pieces.
struct PieceFile {
    path: String,
    file: File,
    prefixes: File,
    prefix_length: u64,
}

impl PieceFile {
    fn create(model: &str, task: &NodeTask, path: String) -> Result<Self> {
        let mut file = File::create(&path)?;
        file.seek(SeekFrom::Start(task.prefix_length))?;
        std::io::copy(&mut File::open(model)?, &mut file)?;
        Ok(Self {
            path,
            file,
            prefixes: File::open(&task.prefixes)?,
            prefix_length: task.prefix_length,
        })
    }

    /// Turns the file into `model`. No session may have it open.
    fn turn_into(&self, model: &PieceModel) -> Result<&str> {
        let mut prefix = vec![0; self.prefix_length.try_into()?];
        (self.prefixes).read_exact_at(&mut prefix, model.prefix * self.prefix_length)?;
        self.file.write_all_at(&prefix, 0)?;
        Ok(&self.path)
    }
}

impl Drop for PieceFile {
    fn drop(&mut self) {
        // The launch's folder is emptied later in any case.
        let _ = std::fs::remove_file(&self.path);
    }
}

struct PieceRun<'a> {
    opener: &'a dyn Opener,
    graph: &'a GraphTask,
    task: &'a NodeTask,
    file: PieceFile,
    samples: Vec<Tensors>,
    found: NodeReport,
}

impl PieceRun<'_> {
    /// An error means that the piece gave no results, so no later piece can run.
    fn piece(&mut self, piece: &Piece) -> Result {
        self.add_inputs(|number| piece.model.feeds.values().any(|feed| feed.tensor == number))?;
        let is_delegated = piece.reference.is_some();
        let is_off_cpu = self.compute(&piece.model, is_delegated)?;
        if let Some(reference) = &piece.reference {
            let may_have_run_on_cpu = piece.is_whole && is_off_cpu == Some(false);
            if let Err(error) = self.compare(reference, may_have_run_on_cpu) {
                let obstacle = format!("the CPU could not run them one by one: {error}");
                self.found.obstacle.get_or_insert(obstacle);
            }
        }
        for tensors in &mut self.samples {
            tensors.retain(|number, _| !piece.last_uses.contains(number));
        }
        Ok(())
    }

    /// Makes the model's own inputs, when the first piece reads them.
    fn add_inputs(&mut self, is_read: impl Fn(usize) -> bool) -> Result {
        for (position, (number, port)) in self.task.inputs.iter().enumerate() {
            for (tensors, &sample) in self.samples.iter_mut().zip(&self.task.samples) {
                if is_read(*number) && !tensors.contains_key(number) {
                    let mut bytes = vec![0; port.bytes().ok_or("an input holds no numbers")?];
                    graph::fill_input(&mut bytes, self.graph, port, position, sample)?;
                    tensors.insert(*number, Tensor::read(port, &bytes));
                }
            }
        }
        Ok(())
    }

    /// Runs a piece on every sample. Returns the runtime's word on whether it kept off the CPU.
    fn compute(&mut self, model: &PieceModel, is_delegated: bool) -> Result<Option<bool>> {
        let path = self.file.turn_into(model)?;
        let session = if is_delegated {
            self.opener.on_accelerator(path, &self.resizing(model))?
        } else {
            self.opener.on_cpu(path, &self.resizing(model))?
        };
        let is_fp16 = is_delegated && self.task.is_fp16;
        for all in &mut self.samples {
            let results = tensors::infer(&*session, model, &|port, bytes| {
                let tensor = tensors::feeding(port, model, all)?;
                match tensor.on_accelerator(is_fp16) {
                    Some(values) => values::write_reals(&values, port, bytes),
                    None => tensor.values.write(port, bytes),
                }
            })?;
            for (number, mut tensor) in results {
                tensor.is_exact = !is_delegated;
                all.insert(number, tensor);
            }
        }
        Ok(session.is_all_off_cpu())
    }

    fn compare(&mut self, model: &PieceModel, may_have_run_on_cpu: bool) -> Result {
        let path = self.file.turn_into(model)?;
        let session = self.opener.on_cpu(path, &self.resizing(model))?;
        let reference = Reference {
            session: &*session,
            model,
            task: self.task,
        };
        for all in &mut self.samples {
            for (number, finding) in reference.check(all)? {
                let so_far = self.found.results.entry(number).or_default();
                add_sample(so_far, finding);
                so_far.may_have_run_on_cpu = may_have_run_on_cpu;
            }
        }
        Ok(())
    }

    /// A task that gives a piece's inputs the shapes that their tensors turned out to have.
    fn resizing(&self, model: &PieceModel) -> GraphTask {
        let mut task = GraphTask::default();
        for (name, feed) in &model.feeds {
            let tensor = self.samples.first().and_then(|all| all.get(&feed.tensor));
            if let Some(tensor) = tensor.filter(|tensor| tensor.port.shape != feed.shape) {
                let input = Input {
                    shape: Some(tensor.port.shape.clone()),
                    ..Input::default()
                };
                task.inputs.insert(name.clone(), input);
            }
        }
        task
    }

    /// Writes the outputs that a piece computed, and describes them.
    fn write_outputs(&self, path: &str) -> Result<Vec<RuntimePort>> {
        let mut file = BufWriter::new(File::create(path)?);
        let mut ports = Vec::new();
        for all in &self.samples {
            ports.clear();
            for (number, name) in &self.task.outputs {
                let Some(tensor) = all.get(number) else {
                    continue;
                };
                let (element, size) = tensor.values.plain_type(tensor.port.element);
                let port = RuntimePort {
                    name: name.clone(),
                    element,
                    shape: tensor.port.shape.clone(),
                    quantization: None,
                };
                let mut bytes = vec![0; size];
                tensor.values.write(&port, &mut bytes)?;
                graph::write_output(&mut file, &bytes)?;
                ports.push(port);
            }
        }
        file.into_inner()?;
        Ok(ports)
    }
}

/// The worst sample stands for the result.
fn add_sample(so_far: &mut ResultFinding, sample: ResultFinding) {
    let samples = so_far.samples + sample.samples;
    let is_out_of_range = so_far.is_out_of_range || sample.is_out_of_range;
    let spreads_overflow = so_far.spreads_overflow || sample.spreads_overflow;
    if so_far.samples == 0 || sample.excess > so_far.excess {
        *so_far = sample;
    }
    so_far.samples = samples;
    so_far.spreads_overflow = spreads_overflow;
    so_far.is_out_of_range = is_out_of_range;
}
