//! Every C signature of ONNX Runtime that we call, each with its slot in `OrtApi`.
//!
//! That table only ever grows at its end, so the slots hold for every version from 1.12 on.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};

use crate::runner::Result;
use crate::runner::ffi::{Handle, Object, Returned, c_functions, exported, owned_text};
use crate::runner::wire::Element;

/// The first version of `OrtApi` that has all these slots.
const API_VERSION: u32 = 12;
/// The first that loads a provider from a library of its own.
const PLUGIN_API_VERSION: u32 = 22;

type Text = *const c_char;

c_functions! { exported;
    fn OrtGetApiBase() -> Object;
}

c_functions! { in_api;
    fn GetErrorMessage(status: Handle) -> Text = 2;
    fn CreateEnv(log_level: c_int, log_id: Text, out: *mut Handle) -> Status = 3;
    fn DisableTelemetryEvents(environment: Handle) -> Status = 6;
    fn CreateSession(environment: Handle, path: Text, options: Handle, out: *mut Handle) -> Status = 7;
    fn CreateSessionFromArray(environment: Handle, model: *const u8, bytes: usize, options: Handle, out: *mut Handle) -> Status = 8;
    fn Run(session: Handle, options: Handle, input_names: *const Text, inputs: *const Handle, input_count: usize, output_names: *const Text, output_count: usize, outputs: *mut Handle) -> Status = 9;
    fn CreateSessionOptions(out: *mut Handle) -> Status = 10;
    fn SetSessionLogSeverityLevel(options: Handle, level: c_int) -> Status = 22;
    fn SetIntraOpNumThreads(options: Handle, threads: c_int) -> Status = 24;
    fn SessionGetInputCount(session: Handle, out: *mut usize) -> Status = 30;
    fn SessionGetOutputCount(session: Handle, out: *mut usize) -> Status = 31;
    fn SessionGetInputTypeInfo(session: Handle, position: usize, out: *mut Handle) -> Status = 33;
    fn SessionGetInputName(session: Handle, position: usize, allocator: Handle, out: *mut Text) -> Status = 36;
    fn SessionGetOutputName(session: Handle, position: usize, allocator: Handle, out: *mut Text) -> Status = 37;
    fn CreateTensorAsOrtValue(allocator: Handle, sizes: *const i64, rank: usize, element: c_int, out: *mut Handle) -> Status = 48;
    fn IsTensor(value: Handle, out: *mut c_int) -> Status = 50;
    fn GetTensorMutableData(value: Handle, out: *mut Handle) -> Status = 51;
    fn FillStringTensor(value: Handle, texts: *const Text, count: usize) -> Status = 52;
    fn GetStringTensorDataLength(value: Handle, out: *mut usize) -> Status = 53;
    fn GetStringTensorContent(value: Handle, bytes: *mut u8, room: usize, offsets: *mut usize, count: usize) -> Status = 54;
    fn CastTypeInfoToTensorInfo(kind: Handle, out: *mut Handle) -> Status = 55;
    fn GetTensorElementType(info: Handle, out: *mut c_int) -> Status = 60;
    fn GetDimensionsCount(info: Handle, out: *mut usize) -> Status = 61;
    fn GetDimensions(info: Handle, out: *mut i64, rank: usize) -> Status = 62;
    fn GetTensorTypeAndShape(value: Handle, out: *mut Handle) -> Status = 65;
    fn GetAllocatorWithDefaultOptions(out: *mut Handle) -> Status = 78;
    fn ReleaseSession(session: Handle) = 95;
    fn ReleaseValue(value: Handle) = 96;
    fn ReleaseTensorTypeAndShapeInfo(info: Handle) = 99;
    fn SessionOptionsAppendExecutionProvider(options: Handle, name: Text, keys: *const Text, values: *const Text, count: usize) -> Status = 216;
}

c_functions! { in_plugin_api;
    fn RegisterExecutionProviderLibrary(environment: Handle, name: Text, path: Text) -> Status = 301;
    fn GetEpDevices(environment: Handle, out: *mut *const Handle, count: *mut usize) -> Status = 303;
    fn SessionOptionsAppendExecutionProvider_V2(options: Handle, environment: Handle, devices: *const Handle, device_count: usize, keys: *const Text, values: *const Text, count: usize) -> Status = 304;
    fn EpDevice_EpName(device: Handle) -> Text = 312;
}

fn in_api(_name: &str, slot: usize) -> Option<usize> {
    in_version(API_VERSION, slot)
}

fn in_plugin_api(_name: &str, slot: usize) -> Option<usize> {
    in_version(PLUGIN_API_VERSION, slot)
}

fn in_version(version: u32, slot: usize) -> Option<usize> {
    type GetApi = unsafe extern "C" fn(u32) -> *const usize;
    // SAFETY: `OrtApiBase` begins with `GetApi`, which gives null or a table that has the slot.
    unsafe {
        let api = OrtGetApiBase().ok()?.cast::<GetApi>().read()(version);
        (!api.is_null()).then(|| api.add(slot).read())
    }
}

/// `OrtStatus`, which is null on success.
#[repr(transparent)]
pub struct Status(Handle);

impl Returned for Status {
    type Value = ();
    fn into_result(self, function: &str) -> Result {
        if self.0.is_null() {
            return Ok(());
        }
        // SAFETY: the status is live, and owns its message.
        let message = unsafe { owned_text(GetErrorMessage(self.0)?) };
        Err(format!("{function} failed: {}", message.trim()).into())
    }
}

/// An `ONNXTensorElementDataType`, and the bytes of one element.
pub fn element(code: c_int) -> Option<(Element, usize)> {
    Some(match code {
        1 => (Element::Float32, 4),
        2 => (Element::Uint8, 1),
        3 => (Element::Int8, 1),
        4 => (Element::Uint16, 2),
        5 => (Element::Int16, 2),
        6 => (Element::Int32, 4),
        7 => (Element::Int64, 8),
        8 => (Element::String, 0),
        9 => (Element::Bool, 1),
        10 => (Element::Float16, 2),
        11 => (Element::Float64, 8),
        12 => (Element::Uint32, 4),
        13 => (Element::Uint64, 8),
        16 => (Element::Bfloat16, 2),
        _ => return None,
    })
}
