//! LiteRT's C interface, for `.tflite` models. Its objects live until the process ends.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use super::Outcome;
use super::library::{Handle, Library, call, owned_text};
use super::wire::{Backend, Element, Job};

/// Calls a function that returns a `LiteRtStatus`, and leaves with its name if that is not 0.
macro_rules! checked {
    ($library:expr, $name:ident($($arguments:tt)*)) => {
        check($library, stringify!($name), call!($library, $name($($arguments)*) -> c_int))?
    };
}
pub(super) use checked;

pub fn check(library: &Library, function: &str, status: c_int) -> Outcome {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: any status gives a static string.
    let name = unsafe {
        owned_text(call!(library, LiteRtGetStatusString(status => c_int) -> *const c_char))
    };
    Err(format!("{function} failed: {name}").into())
}

/// `LiteRtEnvOption`, holding a string.
#[repr(C)]
struct EnvironmentOption {
    tag: c_int,
    value: AnyText,
}

#[repr(C)]
struct AnyText {
    kind: c_int,
    text: *const c_char,
}

const ANY_STRING: c_int = 8;
const COMPILER_PLUGIN_DIR: c_int = 0;
const DISPATCH_DIR: c_int = 1;
const COMPILER_CACHE_DIR: c_int = 18;
const PER_TENSOR_QUANTIZATION: c_int = 1;
const LOCK_READ: c_int = 0;
const LOCK_WRITE: c_int = 1;

/// `LiteRtRankedTensorType`. The layout is a rank, eight dimensions and eight strides.
#[repr(C)]
#[derive(Default)]
struct TensorType {
    element: c_int,
    layout: [u32; 17],
}

/// `LiteRtQuantizationPerTensor`.
#[repr(C)]
#[derive(Default)]
struct Quantization {
    scale: f32,
    zero_point: i64,
}

/// A model that has been read.
pub struct Model<'a> {
    library: &'a Library,
    environment: Handle,
    model: Handle,
}

/// A model that is ready to run.
pub struct Compiled<'a> {
    source: Model<'a>,
    compiled: Handle,
}

/// A signature, with a buffer for each of its tensors.
pub struct Signature<'a> {
    owner: &'a Compiled<'a>,
    index: usize,
    pub inputs: Vec<Buffer>,
    pub outputs: Vec<Buffer>,
    handles: Vec<Handle>,
    // Looked up once: a search for a symbol would be timed with each inference.
    run: unsafe extern "C" fn(Handle, usize, usize, *const Handle, usize, *const Handle) -> c_int,
    lock: unsafe extern "C" fn(Handle, *mut *mut c_void, c_int) -> c_int,
    unlock: unsafe extern "C" fn(Handle) -> c_int,
}

pub struct Buffer {
    handle: Handle,
    pub name: String,
    pub element: Element,
    pub bytes: usize,
    pub quantization: Option<(f32, i64)>,
}

impl<'a> Model<'a> {
    pub fn load(library: &'a Library, job: &Job) -> Outcome<Self> {
        let npu_cache = job
            .cache_dir
            .as_ref()
            .filter(|_| job.backend == Backend::Npu);
        let npu_libraries = job.npu_library_dir.as_ref();
        let mut options = Vec::new();
        for (tag, folder) in [
            (COMPILER_PLUGIN_DIR, npu_libraries),
            (DISPATCH_DIR, npu_libraries),
            (COMPILER_CACHE_DIR, npu_cache),
        ] {
            if let Some(folder) = folder {
                options.push(EnvironmentOption {
                    tag,
                    value: AnyText {
                        kind: ANY_STRING,
                        text: lasting(folder)?,
                    },
                });
            }
        }
        let (mut environment, mut model) = (null_mut(), null_mut());
        let path = lasting(&job.model)?;
        // SAFETY: the options and strings outlive the calls, and the results go to locals.
        unsafe {
            checked!(library, LiteRtCreateEnvironment(options.len() as c_int => c_int, options.as_ptr() => *const EnvironmentOption, &mut environment => *mut Handle));
            checked!(library, LiteRtCreateModelFromFile(environment => Handle, path => *const c_char, &mut model => *mut Handle));
        }
        Ok(Self {
            library,
            environment,
            model,
        })
    }

    /// `settings` are (identifier, TOML) pairs. The CPU is always allowed, as it is in an app.
    pub fn compile(self, backend: Backend, settings: &[(&str, String)]) -> Outcome<Compiled<'a>> {
        extern "C" fn keep(_payload: *mut c_char) {}
        let library = self.library;
        let accelerators = match backend {
            Backend::Cpu => 1,
            Backend::Gpu => 1 | 2,
            Backend::Npu => 1 | 4,
        };
        let (mut options, mut compiled) = (null_mut(), null_mut());
        // SAFETY: every handle is the runtime's own, and the strings are never freed.
        unsafe {
            checked!(library, LiteRtCreateOptions(&mut options => *mut Handle));
            checked!(library, LiteRtSetOptionsHardwareAccelerators(options => Handle, accelerators => c_int));
            for (identifier, toml) in settings {
                let mut opaque = null_mut();
                checked!(library, LiteRtCreateOpaqueOptions(lasting(identifier)? => *const c_char, lasting(toml)? => *const c_char, keep => extern "C" fn(*mut c_char), &mut opaque => *mut Handle));
                checked!(library, LiteRtAddOpaqueOptions(options => Handle, opaque => Handle));
            }
            checked!(library, LiteRtCreateCompiledModel(self.environment => Handle, self.model => Handle, options => Handle, &mut compiled => *mut Handle));
        }
        Ok(Compiled {
            source: self,
            compiled,
        })
    }

    fn find_signature(&self, wanted: Option<&str>) -> Outcome<(usize, Handle)> {
        let (library, mut count) = (self.library, 0);
        // SAFETY: the model is live, indices are below its count, and it owns the keys.
        unsafe {
            checked!(library, LiteRtGetNumModelSignatures(self.model => Handle, &mut count => *mut usize));
            for index in 0..count {
                let (mut signature, mut key) = (null_mut(), null());
                checked!(library, LiteRtGetModelSignature(self.model => Handle, index => usize, &mut signature => *mut Handle));
                checked!(library, LiteRtGetSignatureKey(signature => Handle, &mut key => *mut *const c_char));
                if wanted.is_none_or(|wanted| wanted == owned_text(key)) {
                    return Ok((index, signature));
                }
            }
        }
        Err(format!("the model has no signature {}", wanted.unwrap_or("at all")).into())
    }
}

impl Compiled<'_> {
    pub fn parts(&self) -> (&Library, Handle) {
        (self.source.library, self.compiled)
    }

    /// Fails on runtimes older than this question.
    pub fn all_off_cpu(&self) -> Outcome<bool> {
        let mut answer = false;
        // SAFETY: the compiled model is live.
        unsafe {
            checked!(self.source.library, LiteRtCompiledModelIsNonCpuFullyAccelerated(self.compiled => Handle, &mut answer => *mut bool));
        }
        Ok(answer)
    }

    pub fn signature(&self, name: Option<&str>) -> Outcome<Signature<'_>> {
        let library = self.source.library;
        let (index, signature) = self.source.find_signature(name)?;
        let inputs = self.buffers(index, signature, "Input")?;
        let outputs = self.buffers(index, signature, "Output")?;
        let handles = inputs
            .iter()
            .chain(&outputs)
            .map(|buffer| buffer.handle)
            .collect();
        // SAFETY: the fields' types are these functions' signatures.
        unsafe {
            let run = library.symbol("LiteRtRunCompiledModel")?;
            let lock = library.symbol("LiteRtLockTensorBuffer")?;
            let unlock = library.symbol("LiteRtUnlockTensorBuffer")?;
            Ok(Signature {
                owner: self,
                index,
                inputs,
                outputs,
                handles,
                run,
                lock,
                unlock,
            })
        }
    }

    /// `side` is the word in which the functions for inputs and outputs differ.
    fn buffers(&self, index: usize, signature: Handle, side: &str) -> Outcome<Vec<Buffer>> {
        type Count = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
        type Nth<T> = unsafe extern "C" fn(Handle, usize, *mut T) -> c_int;
        type Needs = unsafe extern "C" fn(Handle, usize, usize, *mut Handle) -> c_int;
        let library = self.source.library;
        let (mut count, mut buffers) = (0, Vec::new());
        // SAFETY: the types are the functions' signatures, and positions are below the count.
        unsafe {
            let count_of: Count = library.symbol(&format!("LiteRtGetNumSignature{side}s"))?;
            let name_of: Nth<*const c_char> =
                library.symbol(&format!("LiteRtGetSignature{side}Name"))?;
            let tensor_of: Nth<Handle> =
                library.symbol(&format!("LiteRtGetSignature{side}TensorByIndex"))?;
            let needs_of: Needs =
                library.symbol(&format!("LiteRtGetCompiledModel{side}BufferRequirements"))?;
            check(library, "counting tensors", count_of(signature, &mut count))?;
            for position in 0..count {
                let (mut name, mut tensor, mut needs) = (null(), null_mut(), null_mut());
                check(
                    library,
                    "naming a tensor",
                    name_of(signature, position, &mut name),
                )?;
                check(
                    library,
                    "finding a tensor",
                    tensor_of(signature, position, &mut tensor),
                )?;
                check(
                    library,
                    "asking what buffer a tensor needs",
                    needs_of(self.compiled, index, position, &mut needs),
                )?;
                buffers.push(self.buffer(owned_text(name), tensor, needs)?);
            }
        }
        Ok(buffers)
    }

    fn buffer(&self, name: String, tensor: Handle, needs: Handle) -> Outcome<Buffer> {
        let Model {
            library,
            environment,
            ..
        } = self.source;
        let (mut shape, mut scaling) = (TensorType::default(), Quantization::default());
        let (mut handle, mut bytes, mut scheme) = (null_mut(), 0, 0);
        // SAFETY: the handles are the runtime's own, and the structs have its layout.
        unsafe {
            checked!(library, LiteRtGetRankedTensorType(tensor => Handle, &mut shape => *mut TensorType));
            // A dimension left open is run at the size that the file gives it by default, 1.
            for dimension in shape.layout[1..=8]
                .iter_mut()
                .filter(|size| size.cast_signed() < 0)
            {
                *dimension = 1;
            }
            checked!(library, LiteRtCreateManagedTensorBufferFromRequirements(environment => Handle, &shape => *const TensorType, needs => Handle, &mut handle => *mut Handle));
            checked!(library, LiteRtGetTensorBufferPackedSize(handle => Handle, &mut bytes => *mut usize));
            checked!(library, LiteRtGetQuantizationTypeId(tensor => Handle, &mut scheme => *mut c_int));
            if scheme == PER_TENSOR_QUANTIZATION {
                checked!(library, LiteRtGetPerTensorQuantization(tensor => Handle, &mut scaling => *mut Quantization));
            }
        }
        let quantization = (scaling.scale > 0.0).then_some((scaling.scale, scaling.zero_point));
        Ok(Buffer {
            handle,
            name,
            element: element(shape.element),
            bytes,
            quantization,
        })
    }
}

impl Signature<'_> {
    /// Returns when the work is submitted; on a GPU only reading an output waits for it.
    pub fn submit(&self) -> Outcome {
        let (inputs, outputs) = self.handles.split_at(self.inputs.len());
        // SAFETY: the buffers were made for this signature, in its order.
        let status = unsafe {
            (self.run)(
                self.owner.compiled,
                self.index,
                inputs.len(),
                inputs.as_ptr(),
                outputs.len(),
                outputs.as_ptr(),
            )
        };
        check(self.owner.source.library, "LiteRtRunCompiledModel", status)
    }

    pub fn read(&self, buffer: &Buffer, reader: impl FnOnce(&[u8]) -> Outcome) -> Outcome {
        self.locked(buffer, LOCK_READ, |bytes| reader(bytes))
    }

    pub fn write(&self, buffer: &Buffer, writer: impl FnOnce(&mut [u8]) -> Outcome) -> Outcome {
        self.locked(buffer, LOCK_WRITE, writer)
    }

    fn locked(
        &self,
        buffer: &Buffer,
        mode: c_int,
        work: impl FnOnce(&mut [u8]) -> Outcome,
    ) -> Outcome {
        if buffer.bytes == 0 {
            return work(&mut []);
        }
        let (library, mut memory) = (self.owner.source.library, null_mut());
        // SAFETY: while a buffer is locked, its packed size in host memory is ours alone.
        unsafe {
            check(
                library,
                "LiteRtLockTensorBuffer",
                (self.lock)(buffer.handle, &mut memory, mode),
            )?;
            work(std::slice::from_raw_parts_mut(memory.cast(), buffer.bytes))?;
            check(
                library,
                "LiteRtUnlockTensorBuffer",
                (self.unlock)(buffer.handle),
            )
        }
    }
}

/// A C string that is never freed, since the runtime keeps some of the pointers it is given.
fn lasting(text: &str) -> Outcome<*const c_char> {
    Ok(CString::new(text)?.into_raw())
}

fn element(code: c_int) -> Element {
    match code {
        1 => Element::Float32,
        2 => Element::Int32,
        3 => Element::Uint8,
        4 => Element::Int64,
        6 => Element::Bool,
        7 => Element::Int16,
        9 => Element::Int8,
        10 => Element::Float16,
        11 => Element::Float64,
        13 => Element::Uint64,
        16 => Element::Uint32,
        17 => Element::Uint16,
        19 => Element::Bfloat16,
        _ => Element::Opaque,
    }
}
