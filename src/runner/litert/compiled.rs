//! One signature of a compiled model, with a buffer for each input and output.
#![allow(unsafe_code)]

use std::ffi::c_int;

use super::api::*;
use super::model::{Compiled, Model, Signature};
use super::profiler;
use crate::runner::Result;
use crate::runner::ffi::{Handle, memory, owned_text, written};
use crate::runner::graph::Session;
use crate::runner::wire::{Element, GraphTask, Kernel, RuntimePort};

const PER_TENSOR_QUANTIZATION: c_int = 1;
const LOCK_READ: c_int = 0;
const LOCK_WRITE: c_int = 1;

pub struct CompiledSession {
    compiled: Compiled,
    /// Set if the session frees the model, and all that was made from it, when it is dropped.
    owned: Option<Model>,
    signature: usize,
    inputs: Buffers,
    outputs: Buffers,
}

/// The inputs or the outputs, in the signature's order.
#[derive(Default)]
struct Buffers {
    ports: Vec<RuntimePort>,
    handles: Vec<Handle>,
    sizes: Vec<usize>,
}

impl CompiledSession {
    /// A session on the first signature, for one of many models that a launch opens.
    pub fn owning(model: Model, compiled: Compiled, task: &GraphTask) -> Result<Self> {
        let mut session = Self::open(&compiled, &model.signature(None)?, task)?;
        session.owned = Some(model);
        Ok(session)
    }

    pub fn open(compiled: &Compiled, signature: &Signature, task: &GraphTask) -> Result<Self> {
        let model = compiled.handle;
        let index = signature.index;
        let signature = signature.handle;
        let mut inputs = Buffers::default();
        let mut outputs = Buffers::default();
        // SAFETY: the handles are live, and positions are below the counts.
        unsafe {
            let mut names = Vec::new();
            for at in 0..written(|out| LiteRtGetNumSignatureInputs(signature, out))? {
                let name = owned_text(written(|out| {
                    LiteRtGetSignatureInputName(signature, at, out)
                })?);
                if let Some(sizes) = task.sizes_of(&name)?.filter(|sizes| !sizes.is_empty()) {
                    LiteRtCompiledModelResizeInputTensorNonStrict(
                        model,
                        index,
                        at,
                        sizes.as_ptr(),
                        sizes.len(),
                    )?;
                }
                names.push(name);
            }
            // Some outputs get their shapes only now, when the graph is prepared.
            let count = written(|out| LiteRtGetNumSignatureOutputs(signature, out))?;
            let layouts = output_layouts(model, index, count, true)?;
            for (at, name) in names.into_iter().enumerate() {
                let tensor =
                    written(|out| LiteRtGetSignatureInputTensorByIndex(signature, at, out))?;
                let layout =
                    written(|out| LiteRtGetCompiledModelInputTensorLayout(model, index, at, out))?;
                let needs = written(|out| {
                    LiteRtGetCompiledModelInputBufferRequirements(model, index, at, out)
                })?;
                inputs.add(compiled, name, tensor, layout, needs)?;
            }
            for (at, layout) in layouts.into_iter().enumerate() {
                let name = owned_text(written(|out| {
                    LiteRtGetSignatureOutputName(signature, at, out)
                })?);
                let tensor =
                    written(|out| LiteRtGetSignatureOutputTensorByIndex(signature, at, out))?;
                let needs = written(|out| {
                    LiteRtGetCompiledModelOutputBufferRequirements(model, index, at, out)
                })?;
                outputs.add(compiled, name, tensor, layout, needs)?;
            }
        }
        Ok(Self {
            compiled: *compiled,
            owned: None,
            signature: index,
            inputs,
            outputs,
        })
    }

    pub fn outputs(&self) -> &[RuntimePort] {
        &self.outputs.ports
    }

    /// Starts an inference. On a GPU, only reading an output waits for it.
    pub fn submit(&self) -> Result {
        let inputs = &self.inputs.handles;
        let outputs = &self.outputs.handles;
        // SAFETY: the buffers were made for this signature, in its order.
        unsafe {
            LiteRtRunCompiledModel(
                self.compiled.handle,
                self.signature,
                inputs.len(),
                inputs.as_ptr(),
                outputs.len(),
                outputs.as_ptr(),
            )
        }
    }

    pub fn copy_output(&self, position: usize) -> Result<Vec<u8>> {
        let mut copy = Vec::new();
        self.outputs.locked(position, LOCK_READ, |bytes| {
            copy.extend_from_slice(bytes);
            Ok(())
        })?;
        Ok(copy)
    }

    /// Makes the last result at `output` the next value of `input`, if the two have one size.
    pub fn swap_buffers(&mut self, input: usize, output: usize) {
        if self.inputs.sizes[input] == self.outputs.sizes[output] {
            let result = &mut self.outputs.handles[output];
            std::mem::swap(&mut self.inputs.handles[input], result);
        }
    }

    /// Makes `output` overwrite `input`, if the two have one size.
    pub fn share_buffer(&mut self, input: usize, output: usize) {
        if self.inputs.sizes[input] == self.outputs.sizes[output] {
            self.outputs.handles[output] = self.inputs.handles[input];
        }
    }
}

impl Drop for CompiledSession {
    fn drop(&mut self) {
        let Some(model) = &self.owned else { return };
        // These fail only in a runtime that lacks the functions, which then keeps the memory.
        for buffer in self.inputs.handles.iter().chain(&self.outputs.handles) {
            // SAFETY: the session made the buffer, and nothing else has it.
            let _ = unsafe { LiteRtDestroyTensorBuffer(*buffer) };
        }
        let _ = self.compiled.close().and_then(|()| model.close());
    }
}

fn output_layouts(
    compiled: Handle,
    signature: usize,
    count: usize,
    prepare: bool,
) -> Result<Vec<Layout>> {
    let mut layouts = vec![Layout::default(); count];
    // SAFETY: the compiled model is live, and there is room for `count` layouts.
    unsafe {
        LiteRtGetCompiledModelOutputTensorLayouts(
            compiled,
            signature,
            count,
            layouts.as_mut_ptr(),
            prepare,
        )?
    };
    Ok(layouts)
}

fn only_on_the_cpu(what: String) -> Box<dyn std::error::Error> {
    format!("{what}, which LiteRT supports only in its interpreter, on the CPU").into()
}

impl Buffers {
    /// # Safety
    /// `tensor` and `needs`, its buffer's requirements, must belong to `compiled`.
    unsafe fn add(
        &mut self,
        compiled: &Compiled,
        name: String,
        tensor: Handle,
        layout: Layout,
        needs: Handle,
    ) -> Result {
        // SAFETY: the caller vouches for the handles.
        unsafe {
            let declared = written(|out| LiteRtGetRankedTensorType(tensor, out))?;
            let kind = TensorType { layout, ..declared };
            let element = element(declared.element);
            if element == Element::String {
                return Err(only_on_the_cpu(format!("{name} is a string")));
            }
            let quantization = match written(|out| LiteRtGetQuantizationTypeId(tensor, out))? {
                PER_TENSOR_QUANTIZATION => {
                    written(|out| LiteRtGetPerTensorQuantization(tensor, out))?
                        .scale_and_zero_point()
                }
                _ => None,
            };
            let buffer = written(|out| {
                LiteRtCreateManagedTensorBufferFromRequirements(
                    compiled.environment,
                    &kind,
                    needs,
                    out,
                )
            })?;
            self.sizes
                .push(written(|out| LiteRtGetTensorBufferPackedSize(buffer, out))?);
            self.handles.push(buffer);
            self.ports.push(RuntimePort {
                name,
                element,
                shape: layout.shape(),
                quantization,
            });
        }
        Ok(())
    }

    fn locked(
        &self,
        position: usize,
        mode: c_int,
        work: impl FnOnce(&mut [u8]) -> Result,
    ) -> Result {
        let buffer = self.handles[position];
        let bytes = self.sizes[position];
        if bytes == 0 {
            return work(&mut []);
        }
        // SAFETY: while a buffer is locked, its packed size in the CPU's memory is ours alone.
        unsafe {
            work(memory(
                written(|out| LiteRtLockTensorBuffer(buffer, out, mode))?,
                bytes,
            ))?;
            LiteRtUnlockTensorBuffer(buffer)
        }
    }
}

impl Session for CompiledSession {
    fn inputs(&self) -> &[RuntimePort] {
        &self.inputs.ports
    }

    fn write(&self, position: usize, fill: &dyn Fn(&mut [u8]) -> Result) -> Result {
        self.inputs.locked(position, LOCK_WRITE, fill)
    }

    fn write_text(&self, _: usize, _: &str) -> Result {
        Err(only_on_the_cpu("an input is a string".to_owned()))
    }

    fn infer(&self) -> Result {
        self.submit()?;
        // A piece is never timed, and its many outputs are read next in any case.
        if self.owned.is_some() {
            return Ok(());
        }
        let mut outputs = 0..self.outputs.handles.len();
        outputs.try_for_each(|at| self.outputs.locked(at, LOCK_READ, |_| Ok(())))
    }

    fn read_outputs(&self, read: &mut dyn FnMut(&RuntimePort, &[u8]) -> Result) -> Result {
        let ports = &self.outputs.ports;
        let layouts = output_layouts(self.compiled.handle, self.signature, ports.len(), false)?;
        for (at, (port, layout)) in ports.iter().zip(layouts).enumerate() {
            // The buffer then holds a part of the output, or none of it.
            if layout.shape() != port.shape {
                let what = format!("the shape of {} is computed as the model runs", port.name);
                return Err(only_on_the_cpu(what));
            }
            self.outputs
                .locked(at, LOCK_READ, |bytes| read(port, bytes))?;
        }
        Ok(())
    }

    fn is_all_off_cpu(&self) -> Option<bool> {
        self.compiled.all_off_cpu().ok()
    }

    fn profile(&self) -> Result<Vec<Kernel>> {
        profiler::kernels(self.compiled.handle, || self.infer())
    }
}
