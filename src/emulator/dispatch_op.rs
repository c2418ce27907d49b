//! `DISPATCH_OP` as a custom op of LiteRT's interpreter.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::hash_map::{Entry, HashMap};
use std::error::Error;
use std::ffi::{c_char, c_int};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::partition::{Partition, Port};
use crate::runner::Result;
use crate::runner::ffi::{
    Handle, Object, Returned, c_functions, exported, memory, owned_text, written,
};
use crate::runner::litert::api::{InterpreterStatus, element};
use crate::runner::onnxruntime::environment::Environment;
use crate::runner::wire::RuntimePort;

const CUSTOM: c_int = 32;
const OK: c_int = 0;
const ERROR: c_int = 1;

/// Takes the operator's data, a context and a node.
type Callback = unsafe extern "C" fn(Handle, Handle, Handle) -> c_int;

c_functions! { exported;
    fn TfLiteOperatorCreate(code: c_int, name: *const c_char, version: c_int, data: Handle) -> Object;
    fn TfLiteOperatorSetPrepareWithData(operator: Handle, prepare: Callback) -> InterpreterStatus;
    fn TfLiteOperatorSetInvokeWithData(operator: Handle, invoke: Callback) -> InterpreterStatus;
    fn TfLiteOpaqueNodeGetCustomInitialData(node: Handle, out: *mut Handle, bytes: *mut c_int) -> InterpreterStatus;
    fn TfLiteOpaqueNodeNumberOfInputs(node: Handle) -> c_int;
    fn TfLiteOpaqueNodeNumberOfOutputs(node: Handle) -> c_int;
    fn TfLiteOpaqueNodeGetInput(context: Handle, node: Handle, position: c_int) -> Object;
    fn TfLiteOpaqueNodeGetOutput(context: Handle, node: Handle, position: c_int) -> Object;
    fn TfLiteOpaqueTensorName(tensor: Handle) -> *const c_char;
    fn TfLiteOpaqueTensorType(tensor: Handle) -> c_int;
    fn TfLiteOpaqueTensorNumDims(tensor: Handle) -> c_int;
    fn TfLiteOpaqueTensorDim(tensor: Handle, axis: c_int) -> c_int;
    fn TfLiteOpaqueTensorByteSize(tensor: Handle) -> usize;
    fn TfLiteOpaqueTensorData(tensor: Handle) -> Handle;
}

/// The state of the op in one compiled model.
pub struct DispatchOp {
    model: PathBuf,
    onnx_runtime: Rc<Environment>,
    /// By the options of their nodes. Each is loaded when it first runs.
    partitions: RefCell<HashMap<Vec<u8>, Partition>>,
    /// The interpreter passes on only that a node failed.
    error: Cell<Option<Box<dyn Error>>>,
}

impl DispatchOp {
    /// It is boxed, because the operator keeps its address.
    pub fn new(model: &Path, onnx_runtime: Rc<Environment>) -> Box<Self> {
        Box::new(Self {
            model: model.to_owned(),
            onnx_runtime,
            partitions: RefCell::default(),
            error: Cell::default(),
        })
    }

    /// A `TfLiteOperator`, which must not be invoked once `self` has been dropped.
    pub fn operator(&self) -> Result<Handle> {
        let data = std::ptr::from_ref(self).cast_mut().cast();
        // SAFETY: the name is static, and the callbacks only read through `data`.
        unsafe {
            let operator = TfLiteOperatorCreate(CUSTOM, c"DISPATCH_OP".as_ptr(), 1, data)?;
            TfLiteOperatorSetPrepareWithData(operator, prepare)?;
            TfLiteOperatorSetInvokeWithData(operator, invoke)?;
            Ok(operator)
        }
    }

    pub fn take_error(&self) -> Option<Box<dyn Error>> {
        self.error.take()
    }

    /// # Safety
    /// `node` must be the node of `context` that is being invoked.
    unsafe fn run(&self, context: Handle, node: Handle) -> Result {
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        // SAFETY: positions are below the counts, and the tensors are the node's while it runs.
        let options = unsafe {
            for position in 0..TfLiteOpaqueNodeNumberOfInputs(node)? {
                inputs.push(port(TfLiteOpaqueNodeGetInput(context, node, position)?)?);
            }
            for position in 0..TfLiteOpaqueNodeNumberOfOutputs(node)? {
                outputs.push(port(TfLiteOpaqueNodeGetOutput(context, node, position)?)?);
            }
            let mut start = Handle::default();
            let bytes = written(|out| TfLiteOpaqueNodeGetCustomInitialData(node, &mut start, out))?;
            memory(start, bytes.try_into()?).to_vec()
        };
        let mut partitions = self.partitions.borrow_mut();
        let partition = match partitions.entry(options) {
            Entry::Occupied(loaded) => loaded.into_mut(),
            Entry::Vacant(place) => {
                let runtime = &self.onnx_runtime;
                let loaded = Partition::load(runtime, &self.model, place.key(), &inputs, &outputs)?;
                place.insert(loaded)
            }
        };
        partition.run(&inputs, &mut outputs)
    }
}

/// The shapes of the outputs are in the file, so there is nothing to do.
unsafe extern "C" fn prepare(_: Handle, _: Handle, _: Handle) -> c_int {
    OK
}

unsafe extern "C" fn invoke(data: Handle, context: Handle, node: Handle) -> c_int {
    // SAFETY: `data` is the op that made this operator, and the interpreter vouches for the rest.
    let op = unsafe { &*data.cast::<DispatchOp>() };
    // SAFETY: as above.
    match unsafe { op.run(context, node) } {
        Ok(()) => OK,
        Err(error) => {
            op.error.set(Some(error));
            ERROR
        }
    }
}

/// # Safety
/// `tensor` must be live, and its memory ours, during `'a`.
unsafe fn port<'a>(tensor: Handle) -> Result<Port<'a>> {
    // SAFETY: the caller vouches for the tensor, and axes are below its rank.
    unsafe {
        let sizes = (0..TfLiteOpaqueTensorNumDims(tensor)?)
            .map(|axis| Ok(TfLiteOpaqueTensorDim(tensor, axis)?.try_into()?));
        let description = RuntimePort {
            name: owned_text(TfLiteOpaqueTensorName(tensor)?),
            element: element(TfLiteOpaqueTensorType(tensor)?),
            shape: sizes.collect::<Result<_>>()?,
            quantization: None,
        };
        let bytes = TfLiteOpaqueTensorByteSize(tensor)?;
        Ok(Port {
            description,
            memory: memory(TfLiteOpaqueTensorData(tensor)?, bytes),
        })
    }
}
