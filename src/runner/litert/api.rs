//! Every C signature of Google's library that we call: LiteRT, its classic interpreter and LiteRT-LM.
//!
//! They hold for the versions in `runtime/builds.toml`, and `bench` hands the runner no other.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;

use crate::runner::Result;
use crate::runner::ffi::{Handle, Object, Returned, c_functions, exported, owned_text};
use crate::runner::wire::Element;

type Text = *const c_char;

c_functions! { exported;
    fn LiteRtGetStatusString(status: c_int) -> Text;
    fn LiteRtCreateEnvironment(count: c_int, options: *const EnvironmentOption, out: *mut Handle) -> Status;
    fn LiteRtCreateModelFromFile(environment: Handle, path: Text, out: *mut Handle) -> Status;
    fn LiteRtCreateModelFromBuffer(environment: Handle, start: *const u8, bytes: usize, out: *mut Handle) -> Status;
    fn LiteRtCreateOptions(out: *mut Handle) -> Status;
    fn LiteRtSetOptionsHardwareAccelerators(options: Handle, accelerators: c_int) -> Status;
    fn LiteRtCreateOpaqueOptions(identifier: Text, toml: Text, free: extern "C" fn(Handle), out: *mut Handle) -> Status;
    fn LiteRtAddOpaqueOptions(options: Handle, opaque: Handle) -> Status;
    fn LiteRtCreateCompiledModel(environment: Handle, model: Handle, options: Handle, out: *mut Handle) -> Status;
    fn LiteRtDestroyModel(model: Handle);
    fn LiteRtDestroyTensorBuffer(buffer: Handle);
    fn LiteRtDestroyCompiledModel(compiled: Handle);
    fn LiteRtCompiledModelIsNonCpuFullyAccelerated(compiled: Handle, out: *mut bool) -> Status;
    fn LiteRtGetNumModelSignatures(model: Handle, out: *mut usize) -> Status;
    fn LiteRtGetModelSignature(model: Handle, index: usize, out: *mut Handle) -> Status;
    fn LiteRtGetSignatureKey(signature: Handle, out: *mut Text) -> Status;
    fn LiteRtGetNumSignatureInputs(signature: Handle, out: *mut usize) -> Status;
    fn LiteRtGetNumSignatureOutputs(signature: Handle, out: *mut usize) -> Status;
    fn LiteRtGetSignatureInputName(signature: Handle, position: usize, out: *mut Text) -> Status;
    fn LiteRtGetSignatureOutputName(signature: Handle, position: usize, out: *mut Text) -> Status;
    fn LiteRtGetSignatureInputTensorByIndex(signature: Handle, position: usize, out: *mut Handle) -> Status;
    fn LiteRtGetSignatureOutputTensorByIndex(signature: Handle, position: usize, out: *mut Handle) -> Status;
    fn LiteRtGetRankedTensorType(tensor: Handle, out: *mut TensorType) -> Status;
    fn LiteRtGetQuantizationTypeId(tensor: Handle, out: *mut c_int) -> Status;
    fn LiteRtGetPerTensorQuantization(tensor: Handle, out: *mut Quantization<i64>) -> Status;
    fn LiteRtCompiledModelResizeInputTensorNonStrict(compiled: Handle, signature: usize, position: usize, sizes: *const c_int, rank: usize) -> Status;
    fn LiteRtGetCompiledModelInputTensorLayout(compiled: Handle, signature: usize, position: usize, out: *mut Layout) -> Status;
    fn LiteRtGetCompiledModelOutputTensorLayouts(compiled: Handle, signature: usize, count: usize, out: *mut Layout, allocate: bool) -> Status;
    fn LiteRtGetCompiledModelInputBufferRequirements(compiled: Handle, signature: usize, position: usize, out: *mut Handle) -> Status;
    fn LiteRtGetCompiledModelOutputBufferRequirements(compiled: Handle, signature: usize, position: usize, out: *mut Handle) -> Status;
    fn LiteRtCreateManagedTensorBufferFromRequirements(environment: Handle, tensor: *const TensorType, requirements: Handle, out: *mut Handle) -> Status;
    fn LiteRtGetTensorBufferPackedSize(buffer: Handle, out: *mut usize) -> Status;
    fn LiteRtLockTensorBuffer(buffer: Handle, out: *mut Handle, mode: c_int) -> Status;
    fn LiteRtUnlockTensorBuffer(buffer: Handle) -> Status;
    fn LiteRtRunCompiledModel(compiled: Handle, signature: usize, input_count: usize, inputs: *const Handle, output_count: usize, outputs: *const Handle) -> Status;
    fn LiteRtCompiledModelGetProfiler(compiled: Handle, out: *mut Handle) -> Status;
    fn LiteRtStartProfiler(profiler: Handle) -> Status;
    fn LiteRtGetNumProfilerEvents(profiler: Handle, out: *mut c_int) -> Status;
    fn LiteRtGetProfilerEvents(profiler: Handle, count: c_int, out: *mut ProfiledEvent) -> Status;

    fn TfLiteModelCreateFromFile(path: Text) -> Object;
    fn TfLiteInterpreterOptionsCreate() -> Object;
    fn TfLiteInterpreterOptionsSetNumThreads(options: Handle, threads: c_int);
    fn TfLiteXNNPackDelegateOptionsDefault() -> XnnpackOptions;
    fn TfLiteXNNPackDelegateCreate(options: *const XnnpackOptions) -> Object;
    fn TfLiteInterpreterOptionsAddDelegate(options: Handle, delegate: Handle);
    fn TfLiteInterpreterCreate(model: Handle, options: Handle) -> Object;
    fn TfLiteInterpreterGetSignatureRunner(interpreter: Handle, key: Text) -> Object;
    fn TfLiteSignatureRunnerGetInputCount(runner: Handle) -> usize;
    fn TfLiteSignatureRunnerGetOutputCount(runner: Handle) -> usize;
    fn TfLiteSignatureRunnerGetInputName(runner: Handle, position: c_int) -> Text;
    fn TfLiteSignatureRunnerGetOutputName(runner: Handle, position: c_int) -> Text;
    fn TfLiteSignatureRunnerGetInputTensor(runner: Handle, name: Text) -> Object;
    fn TfLiteSignatureRunnerGetOutputTensor(runner: Handle, name: Text) -> Object;
    fn TfLiteSignatureRunnerResizeInputTensor(runner: Handle, name: Text, sizes: *const c_int, rank: c_int) -> InterpreterStatus;
    fn TfLiteSignatureRunnerAllocateTensors(runner: Handle) -> InterpreterStatus;
    fn TfLiteSignatureRunnerInvoke(runner: Handle) -> InterpreterStatus;
    fn TfLiteTensorType(tensor: Handle) -> c_int;
    fn TfLiteTensorNumDims(tensor: Handle) -> c_int;
    fn TfLiteTensorDim(tensor: Handle, axis: c_int) -> c_int;
    fn TfLiteTensorQuantizationParams(tensor: Handle) -> Quantization<i32>;
    fn TfLiteTensorByteSize(tensor: Handle) -> usize;
    fn TfLiteTensorData(tensor: Handle) -> Handle;
    fn TfLiteTensorRealloc(bytes: usize, tensor: Handle) -> InterpreterStatus;

    fn litert_lm_set_min_log_level(level: c_int);
    fn litert_lm_engine_settings_create(path: Text, backend: Text, vision_backend: Text, audio_backend: Text) -> Object;
    fn litert_lm_engine_settings_set_cache_dir(settings: Handle, folder: Text);
    fn litert_lm_engine_settings_enable_benchmark(settings: Handle);
    fn litert_lm_engine_settings_set_num_prefill_tokens(settings: Handle, tokens: c_int);
    fn litert_lm_engine_settings_set_num_decode_tokens(settings: Handle, tokens: c_int);
    fn litert_lm_engine_settings_set_max_num_tokens(settings: Handle, tokens: c_int);
    fn litert_lm_engine_settings_set_num_threads(settings: Handle, threads: c_int);
    fn litert_lm_engine_settings_set_activation_data_type(settings: Handle, kind: c_int);
    fn litert_lm_engine_settings_set_gpu_wait_for_weight_uploads(settings: Handle, wait: bool);
    fn litert_lm_engine_settings_set_litert_dispatch_lib_dir(settings: Handle, folder: Text);
    fn litert_lm_engine_settings_set_enable_speculative_decoding(settings: Handle, enable: bool);
    fn litert_lm_engine_create(settings: Handle) -> Object;
    fn litert_lm_engine_delete(engine: Handle);
    fn litert_lm_engine_create_session(engine: Handle, config: Handle) -> Object;
    fn litert_lm_engine_tokenize(engine: Handle, text: Text) -> Object;
    fn litert_lm_tokenize_result_get_num_tokens(tokens: Handle) -> usize;
    fn litert_lm_tokenize_result_get_tokens(tokens: Handle) -> Handle;
    fn litert_lm_engine_get_start_token(engine: Handle) -> Handle;
    fn litert_lm_token_union_get_string(token: Handle) -> Text;
    fn litert_lm_token_union_get_ids(token: Handle, ids: *mut *const c_int, count: *mut usize) -> c_int;
    fn litert_lm_token_union_delete(token: Handle);
    fn litert_lm_tokenize_result_delete(tokens: Handle);
    fn litert_lm_input_data_create(kind: c_int, data: *const u8, bytes: usize) -> Object;
    fn litert_lm_input_data_delete(input: Handle);
    fn litert_lm_session_generate_content(session: Handle, inputs: *const Handle, count: usize) -> Object;
    fn litert_lm_session_run_prefill(session: Handle, inputs: *const Handle, count: usize) -> c_int;
    fn litert_lm_session_run_text_scoring(session: Handle, texts: *const Text, count: usize, keep_lengths: bool) -> Object;
    fn litert_lm_session_get_benchmark_info(session: Handle) -> Object;
    fn litert_lm_session_delete(session: Handle);
    fn litert_lm_responses_get_num_token_scores_at(responses: Handle, index: c_int) -> c_int;
    fn litert_lm_responses_get_token_scores_at(responses: Handle, index: c_int) -> *const f32;
    fn litert_lm_responses_delete(responses: Handle);
    fn litert_lm_benchmark_info_get_num_prefill_turns(info: Handle) -> c_int;
    fn litert_lm_benchmark_info_get_num_decode_turns(info: Handle) -> c_int;
    fn litert_lm_benchmark_info_get_prefill_token_count_at(info: Handle, turn: c_int) -> c_int;
    fn litert_lm_benchmark_info_get_decode_token_count_at(info: Handle, turn: c_int) -> c_int;
    fn litert_lm_benchmark_info_get_prefill_tokens_per_sec_at(info: Handle, turn: c_int) -> f64;
    fn litert_lm_benchmark_info_get_decode_tokens_per_sec_at(info: Handle, turn: c_int) -> f64;
    fn litert_lm_benchmark_info_delete(info: Handle);
    fn litert_lm_sampler_params_create(kind: c_int) -> Object;
    fn litert_lm_sampler_params_set_top_k(sampler: Handle, k: c_int);
    fn litert_lm_sampler_params_set_top_p(sampler: Handle, p: f32);
    fn litert_lm_sampler_params_set_temperature(sampler: Handle, temperature: f32);
    fn litert_lm_session_config_create() -> Object;
    fn litert_lm_session_config_set_sampler_params(config: Handle, sampler: Handle);
    fn litert_lm_session_config_set_max_output_tokens(config: Handle, tokens: c_int);
    fn litert_lm_session_config_set_apply_prompt_template(config: Handle, apply: bool);
    fn litert_lm_session_config_delete(config: Handle);
    fn litert_lm_thinking_config_create() -> Object;
    fn litert_lm_thinking_config_set_enable_thinking(config: Handle, enable: bool);
    fn litert_lm_conversation_config_create() -> Object;
    fn litert_lm_conversation_config_set_session_config(config: Handle, session: Handle);
    fn litert_lm_conversation_config_set_thinking_config(config: Handle, thinking: Handle);
    fn litert_lm_conversation_create(engine: Handle, config: Handle) -> Object;
    fn litert_lm_conversation_send_message(conversation: Handle, message: Text, context: Text, options: Handle) -> Object;
    fn litert_lm_conversation_render_message_to_string(conversation: Handle, message: Text) -> Text;
    fn litert_lm_conversation_get_token_count(conversation: Handle) -> c_int;
    fn litert_lm_conversation_get_benchmark_info(conversation: Handle) -> Object;
    fn litert_lm_conversation_delete(conversation: Handle);
    fn litert_lm_json_response_get_string(response: Handle) -> Text;
    fn litert_lm_json_response_delete(response: Handle);
}

/// `LiteRtStatus`.
#[repr(transparent)]
pub struct Status(c_int);

impl Returned for Status {
    type Value = ();
    fn into_result(self, function: &str) -> Result {
        if self.0 == 0 {
            return Ok(());
        }
        // SAFETY: any status gives a static string.
        let name = unsafe { owned_text(LiteRtGetStatusString(self.0)?) };
        Err(format!("{function} failed: {name}").into())
    }
}

/// `TfLiteStatus`. Only the log gives the reason for a failure.
#[repr(transparent)]
pub struct InterpreterStatus(c_int);

impl Returned for InterpreterStatus {
    type Value = ();
    fn into_result(self, function: &str) -> Result {
        match self.0 {
            0 => Ok(()),
            _ => Err(format!("{function} failed").into()),
        }
    }
}

/// `LiteRtEnvOption`, holding a string.
#[repr(C)]
pub struct EnvironmentOption {
    tag: c_int,
    value: AnyText,
}

#[repr(C)]
struct AnyText {
    kind: c_int,
    text: Text,
}

impl EnvironmentOption {
    pub fn new(tag: c_int, text: Text) -> Self {
        const ANY_STRING: c_int = 8;
        let value = AnyText {
            kind: ANY_STRING,
            text,
        };
        Self { tag, value }
    }
}

/// `LiteRtRankedTensorType`.
#[repr(C)]
#[derive(Default)]
pub struct TensorType {
    pub element: c_int,
    pub layout: Layout,
}

/// `LiteRtLayout`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// The rank is in the lowest seven bits.
    bits: u32,
    sizes: [i32; 8],
    strides: [u32; 8],
}

impl Layout {
    pub fn shape(&self) -> Vec<usize> {
        let sizes = self.sizes.iter().take(self.bits as usize & 0x7f);
        sizes.map(|&size| size.max(0) as usize).collect()
    }
}

/// `LiteRtQuantizationPerTensor` with an `i64`, and `TfLiteQuantizationParams` with an `i32`.
#[repr(C)]
#[derive(Default)]
pub struct Quantization<ZeroPoint> {
    scale: f32,
    zero_point: ZeroPoint,
}

impl<ZeroPoint: Into<i64>> Quantization<ZeroPoint> {
    pub fn scale_and_zero_point(self) -> Option<(f32, i64)> {
        (self.scale > 0.0).then_some((self.scale, self.zero_point.into()))
    }
}

impl Returned for Quantization<i32> {
    type Value = Option<(f32, i64)>;
    fn into_result(self, _: &str) -> Result<Self::Value> {
        Ok(self.scale_and_zero_point())
    }
}

/// `TfLiteXNNPackDelegateOptions`. It begins with the threads, and is smaller than this in every version.
#[repr(C)]
pub struct XnnpackOptions {
    pub threads: c_int,
    runtime_flags: u32,
    rest: MaybeUninit<[u64; 32]>,
}

impl Returned for XnnpackOptions {
    type Value = Self;
    fn into_result(self, _: &str) -> Result<Self> {
        Ok(self)
    }
}

/// `ProfiledEventData`.
#[repr(C)]
pub struct ProfiledEvent {
    pub tag: Text,
    pub kind: c_int,
    start_us: u64,
    pub elapsed_us: u64,
    memory: [usize; 6],
    pub node: u64,
    pub subgraph: u64,
    source: c_int,
}

/// `LiteRtElementType` and `TfLiteType` share their codes.
pub fn element(code: c_int) -> Element {
    match code {
        1 => Element::Float32,
        2 => Element::Int32,
        3 => Element::Uint8,
        4 => Element::Int64,
        5 => Element::String,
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
