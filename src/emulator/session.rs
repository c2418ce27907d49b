//! A `.tflite` file as a session on the emulator.
#![allow(unsafe_code)]

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use tempfile::TempDir;

use super::dispatch_op::DispatchOp;
use super::setup::Setup;
use crate::compile::{Compiler, Outcome};
use crate::fault::Cancel;
use crate::model::{Model, Node};
use crate::parse::DISPATCH;
use crate::runner::graph::Session;
use crate::runner::litert::api::litert_lm_set_min_log_level;
use crate::runner::litert::interpreter::Interpreter;
use crate::runner::onnxruntime::environment::Environment;
use crate::runner::wire::{GraphTask, Job, RuntimePort};
use crate::runner::{Result, ffi};

pub struct Emulator {
    compiler: Compiler,
    onnx_runtime: Rc<Environment>,
    threads: Option<u32>,
    /// Takes the compiled models.
    scratch: PathBuf,
}

/// A model that is ready for the NPU.
pub struct Compiled {
    model: Model,
    /// Holds its file, unless that is the given one.
    _folder: Option<TempDir>,
}

pub struct EmulatedSession {
    interpreter: Interpreter,
    /// In the signature's order, which every other session has. The interpreter sorts by name.
    inputs: Vec<RuntimePort>,
    dispatch_op: Box<DispatchOp>,
    compiled: Compiled,
}

impl Emulator {
    /// LiteRT has been loaded already.
    pub fn start(setup: Setup, job: &Job) -> Result<Self> {
        // SAFETY: the function takes any level.
        unsafe { litert_lm_set_min_log_level(0)? };
        ffi::load_runtime(&setup.onnx_runtime)?;
        Ok(Self {
            compiler: setup.compiler,
            onnx_runtime: Rc::new(Environment::new(Some(&setup.provider))?),
            threads: job.threads,
            scratch: Path::new(&job.report).with_file_name(""),
        })
    }

    pub fn compile(&self, path: &Path) -> Result<Compiled> {
        let model = Model::open(path)?;
        let as_it_is = |model| Compiled {
            model,
            _folder: None,
        };
        if model.is_precompiled() {
            return Ok(as_it_is(model));
        }
        let folder = tempfile::tempdir_in(&self.scratch)?;
        let out = folder.path().join("compiled.tflite");
        // The lab's deadline for this process holds for the compiler too.
        let never = Duration::MAX;
        let log = &mut std::io::stderr();
        match (self.compiler).run(path, &out, log, never, &Cancel::default())? {
            Outcome::Compiled => Ok(Compiled {
                model: Model::open(&out)?,
                _folder: Some(folder),
            }),
            // A phone then runs the model on its CPU.
            Outcome::TookNothing => Ok(as_it_is(model)),
            Outcome::Failed(how) => Err(how.into()),
        }
    }

    pub fn open(&self, compiled: Compiled, task: &GraphTask) -> Result<EmulatedSession> {
        let model = &compiled.model;
        let signature = model.signature(task.signature.as_deref());
        let signature = signature.ok_or("the compiled model lacks the signature")?;
        log_partitions(model);
        let dispatch_op = DispatchOp::new(model.path(), self.onnx_runtime.clone());
        let path = model.path().to_string_lossy();
        let operator = Some(dispatch_op.operator()?);
        let interpreter =
            Interpreter::open_with(&path, self.threads, task, &signature.name, operator)?;
        let place =
            |port: &RuntimePort| signature.inputs.iter().position(|it| it.name == port.name);
        let mut inputs = interpreter.inputs().to_vec();
        inputs.sort_by_key(place);
        Ok(EmulatedSession {
            interpreter,
            inputs,
            dispatch_op,
            compiled,
        })
    }
}

/// The line with which a phone's runtime announces its NPU's partitions, marked as the emulator's.
fn log_partitions(model: &Model) {
    for graph in model.graphs() {
        let partitions = graph.nodes.iter().filter(|it| it.is_npu_blob()).count();
        if partitions > 0 {
            eprintln!(
                "bench: Replacing {partitions} out of {} node(s) with delegate ({DISPATCH}, emulated) node for subgraph {}.",
                graph.nodes.len(),
                graph.index
            );
        }
    }
}

impl EmulatedSession {
    fn in_interpreter(&self, position: usize) -> Result<usize> {
        let name = &self.inputs[position].name;
        let mut ports = self.interpreter.inputs().iter();
        Ok((ports.position(|port| port.name == *name)).ok_or("an input has gone")?)
    }
}

impl Session for EmulatedSession {
    fn inputs(&self) -> &[RuntimePort] {
        &self.inputs
    }

    fn write(&self, position: usize, fill: &dyn Fn(&mut [u8]) -> Result) -> Result {
        self.interpreter.write(self.in_interpreter(position)?, fill)
    }

    fn write_text(&self, position: usize, text: &str) -> Result {
        (self.interpreter).write_text(self.in_interpreter(position)?, text)
    }

    fn infer(&self) -> Result {
        let inferred = self.interpreter.infer();
        inferred.map_err(|error| self.dispatch_op.take_error().unwrap_or(error))
    }

    fn is_all_off_cpu(&self) -> Option<bool> {
        Some(self.compiled.model.nodes().all(Node::is_npu_blob))
    }

    fn read_outputs(&self, read: &mut dyn FnMut(&RuntimePort, &[u8]) -> Result) -> Result {
        self.interpreter.read_outputs(read)
    }
}
