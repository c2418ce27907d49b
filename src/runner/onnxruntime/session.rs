//! An ONNX Runtime session, with a tensor for each input.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::ptr::null_mut;

use super::api::*;
use crate::runner::Result;
use crate::runner::ffi::{Handle, memory, owned_text, written};
use crate::runner::graph::{Session, packed_strings};
use crate::runner::wire::{Element, GraphTask, RuntimePort};

pub struct OnnxSession {
    handle: Handle,
    ports: Vec<RuntimePort>,
    input_names: Vec<*const c_char>,
    inputs: Vec<Handle>,
    output_names: Vec<*const c_char>,
    /// Those of the last inference. The runtime makes them anew each time, at whatever size.
    outputs: RefCell<Vec<Handle>>,
}

impl OnnxSession {
    pub fn open(handle: Handle, task: &GraphTask) -> Result<Self> {
        let mut ports = Vec::new();
        let mut input_names = Vec::new();
        let mut inputs = Vec::new();
        // SAFETY: the session is live, positions are below the counts, and no name is ever freed.
        unsafe {
            let allocator = written(|out| GetAllocatorWithDefaultOptions(out))?;
            for at in 0..written(|out| SessionGetInputCount(handle, out))? {
                let c_name = written(|out| SessionGetInputName(handle, at, allocator, out))?;
                let name = owned_text(c_name);
                let kind = written(|out| SessionGetInputTypeInfo(handle, at, out))?;
                let info: Handle = written(|out| CastTypeInfoToTensorInfo(kind, out))?;
                if info.is_null() {
                    return Err(format!("the input {name} is not a tensor").into());
                }
                let (code, declared) = type_and_shape(info)?;
                let sizes: Vec<i64> = match task.sizes_of(&name)? {
                    Some(sizes) => sizes.into_iter().map(i64::from).collect(),
                    // An open dimension is negative, and is run at size 1.
                    None => declared
                        .iter()
                        .map(|&size| if size < 0 { 1 } else { size })
                        .collect(),
                };
                let value = written(|out| {
                    CreateTensorAsOrtValue(allocator, sizes.as_ptr(), sizes.len(), code, out)
                })?;
                ports.push(contents(name, value)?.0);
                input_names.push(c_name);
                inputs.push(value);
            }
            let output_names = (0..written(|out| SessionGetOutputCount(handle, out))?)
                .map(|at| written(|out| SessionGetOutputName(handle, at, allocator, out)))
                .collect::<Result<Vec<_>>>()?;
            let outputs = RefCell::new(vec![null_mut(); output_names.len()]);
            Ok(Self {
                handle,
                ports,
                input_names,
                inputs,
                output_names,
                outputs,
            })
        }
    }

    /// Frees the model and its tensors.
    #[cfg_attr(not(feature = "host"), expect(dead_code))]
    pub fn close(self) -> Result {
        // SAFETY: each value is null or ours, and nothing uses them or the session afterwards.
        unsafe {
            for value in self.inputs.into_iter().chain(self.outputs.take()) {
                ReleaseValue(value)?;
            }
            ReleaseSession(self.handle)
        }
    }
}

/// # Safety
/// `info` must be a live `OrtTensorTypeAndShapeInfo`.
unsafe fn type_and_shape(info: Handle) -> Result<(c_int, Vec<i64>)> {
    // SAFETY: the caller vouches for it, and there is room for every dimension.
    unsafe {
        let mut sizes = vec![0; written(|out| GetDimensionsCount(info, out))?];
        GetDimensions(info, sizes.as_mut_ptr(), sizes.len())?;
        Ok((written(|out| GetTensorElementType(info, out))?, sizes))
    }
}

/// A tensor's description and its memory, which is empty for strings.
///
/// # Safety
/// `value` must be a tensor that is live, and that nothing else uses, during `'a`.
unsafe fn contents<'a>(name: String, value: Handle) -> Result<(RuntimePort, &'a mut [u8])> {
    // SAFETY: the caller vouches for it.
    unsafe {
        let info = written(|out| GetTensorTypeAndShape(value, out))?;
        let (code, sizes) = type_and_shape(info)?;
        ReleaseTensorTypeAndShapeInfo(info)?;
        let (element, width) = element(code).ok_or_else(|| {
            format!("{name} has ONNX's element type {code}, which bench cannot fill or read")
        })?;
        let shape: Vec<_> = sizes.into_iter().map(|size| size as usize).collect();
        let bytes = width * shape.iter().product::<usize>();
        let data = memory(written(|out| GetTensorMutableData(value, out))?, bytes);
        Ok((
            RuntimePort {
                name,
                element,
                shape,
                quantization: None,
            },
            data,
        ))
    }
}

/// # Safety
/// `value` must be a live tensor of `count` strings.
unsafe fn strings(value: Handle, count: usize) -> Result<Vec<u8>> {
    // SAFETY: the caller vouches for it, and each call is told its room.
    unsafe {
        let mut bytes = vec![0; written(|out| GetStringTensorDataLength(value, out))?];
        let mut starts = vec![bytes.len(); count + 1];
        GetStringTensorContent(
            value,
            bytes.as_mut_ptr(),
            bytes.len(),
            starts.as_mut_ptr(),
            count,
        )?;
        let texts: Vec<_> = starts
            .windows(2)
            .map(|span| &bytes[span[0]..span[1]])
            .collect();
        Ok(packed_strings(&texts))
    }
}

impl Session for OnnxSession {
    fn inputs(&self) -> &[RuntimePort] {
        &self.ports
    }

    fn write(&self, position: usize, fill: &dyn Fn(&mut [u8]) -> Result) -> Result {
        // SAFETY: the inputs are never released, and no inference is running.
        fill(unsafe { contents(String::new(), self.inputs[position])?.1 })
    }

    fn write_text(&self, position: usize, text: &str) -> Result {
        let text = CString::new(text)?;
        let texts = vec![text.as_ptr(); self.ports[position].shape.iter().product()];
        // SAFETY: the tensor has that many strings, and copies them.
        unsafe { FillStringTensor(self.inputs[position], texts.as_ptr(), texts.len()) }
    }

    fn infer(&self) -> Result {
        let mut outputs = self.outputs.borrow_mut();
        // SAFETY: each output is null or ours to release, and names and values go in pairs.
        unsafe {
            for output in outputs.iter_mut() {
                ReleaseValue(std::mem::take(output))?;
            }
            Run(
                self.handle,
                null_mut(),
                self.input_names.as_ptr(),
                self.inputs.as_ptr(),
                self.inputs.len(),
                self.output_names.as_ptr(),
                outputs.len(),
                outputs.as_mut_ptr(),
            )
        }
    }

    /// Leaves out sequences and maps, which classical models give beside their tensors.
    fn read_outputs(&self, read: &mut dyn FnMut(&RuntimePort, &[u8]) -> Result) -> Result {
        for (&name, &value) in self.output_names.iter().zip(&*self.outputs.borrow()) {
            // SAFETY: the values are those of the last inference, and no name is ever freed.
            unsafe {
                if written(|out| IsTensor(value, out))? == 0 {
                    continue;
                }
                match contents(owned_text(name), value)? {
                    (port, _) if port.element == Element::String => {
                        read(&port, &strings(value, port.shape.iter().product())?)
                    }
                    (port, bytes) => read(&port, bytes),
                }?;
            }
        }
        Ok(())
    }
}
