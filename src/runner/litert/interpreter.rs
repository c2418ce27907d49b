//! One signature in LiteRT's classic interpreter, which runs on the CPU.
#![allow(unsafe_code)]

use std::ffi::c_int;

use super::api::*;
use super::model::Signature;
use crate::runner::Result;
use crate::runner::ffi::{Handle, Returned, c_functions, exported, leaked, memory, owned_text};
use crate::runner::graph::{Session, packed_strings};
use crate::runner::wire::{GraphTask, Job, RuntimePort};

c_functions! { exported;
    fn TfLiteInterpreterOptionsAddOperator(options: Handle, operator: Handle);
    fn TfLiteSignatureRunnerDelete(runner: Handle);
    fn TfLiteInterpreterDelete(interpreter: Handle);
    fn TfLiteXNNPackDelegateDelete(delegate: Handle);
    fn TfLiteModelDelete(model: Handle);
}

pub struct Interpreter {
    model: Handle,
    delegate: Handle,
    interpreter: Handle,
    runner: Handle,
    inputs: Vec<RuntimePort>,
}

impl Interpreter {
    pub fn open(job: &Job, task: &GraphTask, signature: &Signature) -> Result<Self> {
        Self::open_with(&job.model, job.threads, task, &signature.key, None)
    }

    /// `custom_op` is a `TfLiteOperator` that outlives the interpreter.
    pub fn open_with(
        path: &str,
        threads: Option<u32>,
        task: &GraphTask,
        signature: &str,
        custom_op: Option<Handle>,
    ) -> Result<Self> {
        // SAFETY: no object is deleted before `self`, and positions are below the count.
        unsafe {
            let model = TfLiteModelCreateFromFile(leaked(path)?)?;
            let options = TfLiteInterpreterOptionsCreate()?;
            let mut xnnpack = TfLiteXNNPackDelegateOptionsDefault()?;
            if let Some(threads) = threads {
                xnnpack.threads = threads.try_into()?;
                TfLiteInterpreterOptionsSetNumThreads(options, xnnpack.threads)?;
            }
            let delegate = TfLiteXNNPackDelegateCreate(&xnnpack)?;
            TfLiteInterpreterOptionsAddDelegate(options, delegate)?;
            if let Some(custom_op) = custom_op {
                TfLiteInterpreterOptionsAddOperator(options, custom_op)?;
            }
            let interpreter = TfLiteInterpreterCreate(model, options)?;
            let runner = TfLiteInterpreterGetSignatureRunner(interpreter, leaked(signature)?)?;
            let mut inputs = Vec::new();
            for position in 0..TfLiteSignatureRunnerGetInputCount(runner)? as c_int {
                let name = TfLiteSignatureRunnerGetInputName(runner, position)?;
                if let Some(sizes) = task.sizes_of(&owned_text(name))? {
                    TfLiteSignatureRunnerResizeInputTensor(
                        runner,
                        name,
                        sizes.as_ptr(),
                        sizes.len() as c_int,
                    )?;
                }
                inputs.push(port(
                    owned_text(name),
                    TfLiteSignatureRunnerGetInputTensor(runner, name)?,
                )?);
            }
            TfLiteSignatureRunnerAllocateTensors(runner)?;
            Ok(Self {
                model,
                delegate,
                interpreter,
                runner,
                inputs,
            })
        }
    }

    /// Looked up each time, because a tensor moves when the graph gains others.
    fn input(&self, position: usize) -> Result<Handle> {
        // SAFETY: the runner is live, and has an input at each position of `inputs`.
        unsafe {
            let name = TfLiteSignatureRunnerGetInputName(self.runner, position as c_int)?;
            TfLiteSignatureRunnerGetInputTensor(self.runner, name)
        }
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        // SAFETY: each object is ours, and is deleted after those that use it. One that cannot be
        // deleted costs memory and nothing else.
        unsafe {
            let _ = TfLiteSignatureRunnerDelete(self.runner)
                .and_then(|()| TfLiteInterpreterDelete(self.interpreter))
                .and_then(|()| TfLiteXNNPackDelegateDelete(self.delegate))
                .and_then(|()| TfLiteModelDelete(self.model));
        }
    }
}

/// # Safety
/// `tensor` must be live.
unsafe fn port(name: String, tensor: Handle) -> Result<RuntimePort> {
    // SAFETY: the caller vouches for the tensor, and axes are below its rank.
    unsafe {
        let sizes = (0..TfLiteTensorNumDims(tensor)?)
            .map(|axis| Ok(TfLiteTensorDim(tensor, axis)?.try_into()?));
        Ok(RuntimePort {
            name,
            element: element(TfLiteTensorType(tensor)?),
            shape: sizes.collect::<Result<_>>()?,
            quantization: TfLiteTensorQuantizationParams(tensor)?,
        })
    }
}

/// # Safety
/// `tensor` must be live, and no inference may run during `'a`.
unsafe fn data<'a>(tensor: Handle) -> Result<&'a mut [u8]> {
    // SAFETY: the caller vouches for it.
    unsafe {
        Ok(memory(
            TfLiteTensorData(tensor)?,
            TfLiteTensorByteSize(tensor)?,
        ))
    }
}

impl Session for Interpreter {
    fn inputs(&self) -> &[RuntimePort] {
        &self.inputs
    }

    fn write(&self, position: usize, fill: &dyn Fn(&mut [u8]) -> Result) -> Result {
        // SAFETY: the tensor was just looked up.
        fill(unsafe { data(self.input(position)?)? })
    }

    fn write_text(&self, position: usize, text: &str) -> Result {
        let count = self.inputs[position].shape.iter().product();
        let packed = packed_strings(&vec![text.as_bytes(); count]);
        // SAFETY: the tensor was just looked up, and a string tensor owns its memory.
        unsafe { TfLiteTensorRealloc(packed.len(), self.input(position)?)? };
        self.write(position, &|mut bytes| {
            Ok(std::io::Write::write_all(&mut bytes, &packed)?)
        })
    }

    fn infer(&self) -> Result {
        // SAFETY: the runner is live.
        unsafe { TfLiteSignatureRunnerInvoke(self.runner) }
    }

    fn read_outputs(&self, read: &mut dyn FnMut(&RuntimePort, &[u8]) -> Result) -> Result {
        // SAFETY: the runner is live, and positions are below the count.
        unsafe {
            for position in 0..TfLiteSignatureRunnerGetOutputCount(self.runner)? as c_int {
                let name = TfLiteSignatureRunnerGetOutputName(self.runner, position)?;
                let tensor = TfLiteSignatureRunnerGetOutputTensor(self.runner, name)?;
                read(&port(owned_text(name), tensor)?, data(tensor)?)?;
            }
        }
        Ok(())
    }
}
