//! LiteRT-LM's C interface, for `.litertlm` bundles. It tells the reasons for a failure only to the log.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

use super::Outcome;
use super::library::{Handle, Library, call, owned_text};
use super::wire::{Backend, Job, LanguageTask};

const TEXT_INPUT: c_int = 0;
/// With one candidate this sampler is greedy; the runtime's own greedy sampler is unimplemented.
const TOP_P_SAMPLER: c_int = 2;

pub struct Engine<'a> {
    library: &'a Library,
    engine: Handle,
}

/// One prompt and its reply, by the runtime's count and clock.
pub struct Turn {
    pub prefill_tokens: f64,
    pub prefill_tokens_per_s: f64,
    pub decode_tokens: f64,
    pub decode_tokens_per_s: f64,
    pub seconds_to_first_token: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Pads every prompt and ignores stop tokens, to reach the task's token counts.
    Benchmark,
    Chat,
}

fn created(handle: Handle, function: &str) -> Outcome<Handle> {
    if handle.is_null() {
        Err(format!("{function} failed").into())
    } else {
        Ok(handle)
    }
}

/// Calls a function that returns an object, and leaves with its name if that is null.
macro_rules! create {
    ($library:expr, $name:ident($($arguments:tt)*)) => {
        created(call!($library, $name($($arguments)*) -> Handle), stringify!($name))?
    };
}

impl<'a> Engine<'a> {
    pub fn create(
        library: &'a Library,
        job: &Job,
        task: &LanguageTask,
        mode: Mode,
    ) -> Outcome<Self> {
        let path = CString::new(job.model.as_str())?;
        let cache = CString::new(job.cache_dir.as_deref().unwrap_or(":nocache"))?;
        let backend = match job.backend {
            Backend::Cpu => c"cpu",
            Backend::Gpu => c"gpu",
            Backend::Npu => c"npu",
        };
        // SAFETY: the settings are live throughout, and copy the strings they are given.
        unsafe {
            let settings = create!(library, litert_lm_engine_settings_create(path.as_ptr() => *const c_char, backend.as_ptr() => *const c_char, null() => *const c_char, null() => *const c_char));
            let set = |name: &str, value: u32| -> Outcome {
                let setter: unsafe extern "C" fn(Handle, c_int) =
                    library.symbol(&format!("litert_lm_engine_settings_set_{name}"))?;
                setter(settings, value.try_into()?);
                Ok(())
            };
            call!(library, litert_lm_engine_settings_set_cache_dir(settings => Handle, cache.as_ptr() => *const c_char));
            if mode == Mode::Benchmark {
                call!(library, litert_lm_engine_settings_enable_benchmark(settings => Handle));
                set("num_prefill_tokens", task.prefill_tokens)?;
                set("num_decode_tokens", task.decode_tokens)?;
            }
            if let Some(tokens) = task.context_length {
                set("max_num_tokens", tokens)?;
            }
            if let (Some(threads), Backend::Cpu) = (job.threads, job.backend) {
                set("num_threads", threads)?;
            }
            if let Some(fp32) = job.fp32 {
                set("activation_data_type", if fp32 { 0 } else { 1 })?;
            }
            if job.backend == Backend::Gpu {
                // Otherwise start-up ends early and the upload is timed as prefill.
                call!(library, litert_lm_engine_settings_set_gpu_wait_for_weight_uploads(settings => Handle, true => bool));
            }
            if let Some(folder) = &job.npu_library_dir {
                let folder = CString::new(folder.as_str())?;
                call!(library, litert_lm_engine_settings_set_litert_dispatch_lib_dir(settings => Handle, folder.as_ptr() => *const c_char));
            }
            let engine = create!(library, litert_lm_engine_create(settings => Handle));
            Ok(Self { library, engine })
        }
    }

    /// Prefills and decodes in a fresh session of a [`Mode::Benchmark`] engine.
    pub fn turn(&self) -> Outcome<Turn> {
        let (library, prompt) = (self.library, "How are you");
        // SAFETY: each object is used between its creation and its deletion, and turn 0 exists.
        unsafe {
            let session = create!(library, litert_lm_engine_create_session(self.engine => Handle, null_mut() => Handle));
            let input = create!(library, litert_lm_input_data_create(TEXT_INPUT => c_int, prompt.as_ptr() => *const u8, prompt.len() => usize));
            let reply = create!(library, litert_lm_session_generate_content(session => Handle, &input => *const Handle, 1 => usize));
            let info = create!(library, litert_lm_session_get_benchmark_info(session => Handle));
            let prefills = call!(library, litert_lm_benchmark_info_get_num_prefill_turns(info => Handle) -> c_int);
            let decodes = call!(library, litert_lm_benchmark_info_get_num_decode_turns(info => Handle) -> c_int);
            if prefills < 1 || decodes < 1 {
                return Err("the runtime decoded nothing".into());
            }
            let turn = Turn {
                prefill_tokens: call!(library, litert_lm_benchmark_info_get_prefill_token_count_at(info => Handle, 0 => c_int) -> c_int).into(),
                prefill_tokens_per_s: call!(library, litert_lm_benchmark_info_get_prefill_tokens_per_sec_at(info => Handle, 0 => c_int) -> f64),
                decode_tokens: call!(library, litert_lm_benchmark_info_get_decode_token_count_at(info => Handle, 0 => c_int) -> c_int).into(),
                decode_tokens_per_s: call!(library, litert_lm_benchmark_info_get_decode_tokens_per_sec_at(info => Handle, 0 => c_int) -> f64),
                seconds_to_first_token: call!(library, litert_lm_benchmark_info_get_time_to_first_token(info => Handle) -> f64),
            };
            call!(library, litert_lm_benchmark_info_delete(info => Handle));
            call!(library, litert_lm_responses_delete(reply => Handle));
            call!(library, litert_lm_input_data_delete(input => Handle));
            call!(library, litert_lm_session_delete(session => Handle));
            Ok(turn)
        }
    }

    /// Sends a JSON message through the chat template, and gives the greedy reply's JSON.
    pub fn chat(&self, message: &str, most_tokens: c_int) -> Outcome<String> {
        let (library, message) = (self.library, CString::new(message)?);
        // SAFETY: each object is live when used, and the reply is copied before it is deleted.
        unsafe {
            let sampler = create!(library, litert_lm_sampler_params_create(TOP_P_SAMPLER => c_int));
            call!(library, litert_lm_sampler_params_set_top_k(sampler => Handle, 1 => c_int));
            call!(library, litert_lm_sampler_params_set_top_p(sampler => Handle, 1.0 => f32));
            call!(library, litert_lm_sampler_params_set_temperature(sampler => Handle, 1.0 => f32));
            let session = create!(library, litert_lm_session_config_create());
            call!(library, litert_lm_session_config_set_sampler_params(session => Handle, sampler => Handle));
            call!(library, litert_lm_session_config_set_max_output_tokens(session => Handle, most_tokens => c_int));
            // A model that thinks first would spend all its tokens before the answer.
            let thinking = create!(library, litert_lm_thinking_config_create());
            call!(library, litert_lm_thinking_config_set_enable_thinking(thinking => Handle, false => bool));
            let config = create!(library, litert_lm_conversation_config_create());
            call!(library, litert_lm_conversation_config_set_session_config(config => Handle, session => Handle));
            call!(library, litert_lm_conversation_config_set_thinking_config(config => Handle, thinking => Handle));
            let conversation = create!(library, litert_lm_conversation_create(self.engine => Handle, config => Handle));
            let reply = create!(library, litert_lm_conversation_send_message(conversation => Handle, message.as_ptr() => *const c_char, c"{}".as_ptr() => *const c_char, null_mut() => Handle));
            let json = owned_text(
                call!(library, litert_lm_json_response_get_string(reply => Handle) -> *const c_char),
            );
            call!(library, litert_lm_json_response_delete(reply => Handle));
            call!(library, litert_lm_conversation_delete(conversation => Handle));
            Ok(json)
        }
    }

    /// Frees the engine's memory, which a phone needs before it can hold another.
    pub fn close(self) -> Outcome {
        // SAFETY: its sessions are gone, and `self` is not used again.
        unsafe { call!(self.library, litert_lm_engine_delete(self.engine => Handle)) };
        Ok(())
    }
}
