//! LiteRT-LM's engine, for `.litertlm` bundles. Only its log gives the reason for a failure.
#![allow(unsafe_code)]

use std::ffi::{CString, c_int};
use std::ptr::{null, null_mut};

use super::api::*;
use crate::runner::Result;
use crate::runner::ffi::{Handle, owned_text};
use crate::runner::wire::{Backend, Job, LanguageTask};

const TEXT_INPUT: c_int = 0;
/// With one candidate this sampler is greedy; the runtime's own greedy sampler is unimplemented.
const TOP_P_SAMPLER: c_int = 2;

pub struct Engine {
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

impl Engine {
    pub fn create(job: &Job, task: &LanguageTask, mode: Mode) -> Result<Self> {
        let path = CString::new(job.model.as_str())?;
        let cache = CString::new(job.cache_dir.as_deref().unwrap_or(":nocache"))?;
        let backend = match job.backend {
            Backend::Cpu => c"cpu",
            Backend::Gpu => c"gpu",
            Backend::Npu => c"npu",
        };
        // SAFETY: the settings are live throughout, and copy the strings they are given.
        unsafe {
            let settings =
                litert_lm_engine_settings_create(path.as_ptr(), backend.as_ptr(), null(), null())?;
            litert_lm_engine_settings_set_cache_dir(settings, cache.as_ptr())?;
            if mode == Mode::Benchmark {
                litert_lm_engine_settings_enable_benchmark(settings)?;
                litert_lm_engine_settings_set_num_prefill_tokens(
                    settings,
                    task.prefill_tokens.try_into()?,
                )?;
                litert_lm_engine_settings_set_num_decode_tokens(
                    settings,
                    task.decode_tokens.try_into()?,
                )?;
            }
            if let Some(tokens) = task.context_length {
                litert_lm_engine_settings_set_max_num_tokens(settings, tokens.try_into()?)?;
            }
            if let (Some(threads), Backend::Cpu) = (job.threads, job.backend) {
                litert_lm_engine_settings_set_num_threads(settings, threads.try_into()?)?;
            }
            if let Some(fp32) = job.fp32 {
                litert_lm_engine_settings_set_activation_data_type(
                    settings,
                    if fp32 { 0 } else { 1 },
                )?;
            }
            if job.backend == Backend::Gpu {
                // Otherwise start-up ends early and the upload is timed as prefill.
                litert_lm_engine_settings_set_gpu_wait_for_weight_uploads(settings, true)?;
            }
            if let Some(folder) = &job.npu_library_dir {
                let folder = CString::new(folder.as_str())?;
                litert_lm_engine_settings_set_litert_dispatch_lib_dir(settings, folder.as_ptr())?;
            }
            let engine = litert_lm_engine_create(settings)?;
            Ok(Self { engine })
        }
    }

    /// Prefills and decodes in a fresh session of a [`Mode::Benchmark`] engine.
    pub fn turn(&self) -> Result<Turn> {
        let prompt = "How are you";
        // SAFETY: each object is used between its creation and its deletion, and turn 0 exists.
        unsafe {
            let session = litert_lm_engine_create_session(self.engine, null_mut())?;
            let input = litert_lm_input_data_create(TEXT_INPUT, prompt.as_ptr(), prompt.len())?;
            let reply = litert_lm_session_generate_content(session, &input, 1)?;
            let info = litert_lm_session_get_benchmark_info(session)?;
            let prefills = litert_lm_benchmark_info_get_num_prefill_turns(info)?;
            let decodes = litert_lm_benchmark_info_get_num_decode_turns(info)?;
            if prefills < 1 || decodes < 1 {
                return Err("the runtime decoded nothing".into());
            }
            let turn = Turn {
                prefill_tokens: litert_lm_benchmark_info_get_prefill_token_count_at(info, 0)?
                    .into(),
                prefill_tokens_per_s: litert_lm_benchmark_info_get_prefill_tokens_per_sec_at(
                    info, 0,
                )?,
                decode_tokens: litert_lm_benchmark_info_get_decode_token_count_at(info, 0)?.into(),
                decode_tokens_per_s: litert_lm_benchmark_info_get_decode_tokens_per_sec_at(
                    info, 0,
                )?,
                seconds_to_first_token: litert_lm_benchmark_info_get_time_to_first_token(info)?,
            };
            litert_lm_benchmark_info_delete(info)?;
            litert_lm_responses_delete(reply)?;
            litert_lm_input_data_delete(input)?;
            litert_lm_session_delete(session)?;
            Ok(turn)
        }
    }

    /// Sends a JSON message through the chat template, and gives the greedy reply's JSON.
    pub fn chat(&self, message: &str, most_tokens: c_int) -> Result<String> {
        let message = CString::new(message)?;
        // SAFETY: each object is live when used, and the reply is copied before it is deleted.
        unsafe {
            let sampler = litert_lm_sampler_params_create(TOP_P_SAMPLER)?;
            litert_lm_sampler_params_set_top_k(sampler, 1)?;
            litert_lm_sampler_params_set_top_p(sampler, 1.0)?;
            litert_lm_sampler_params_set_temperature(sampler, 1.0)?;
            let session = litert_lm_session_config_create()?;
            litert_lm_session_config_set_sampler_params(session, sampler)?;
            litert_lm_session_config_set_max_output_tokens(session, most_tokens)?;
            // A model that thinks first would spend all its tokens before the answer.
            let thinking = litert_lm_thinking_config_create()?;
            litert_lm_thinking_config_set_enable_thinking(thinking, false)?;
            let config = litert_lm_conversation_config_create()?;
            litert_lm_conversation_config_set_session_config(config, session)?;
            litert_lm_conversation_config_set_thinking_config(config, thinking)?;
            let conversation = litert_lm_conversation_create(self.engine, config)?;
            let reply = litert_lm_conversation_send_message(
                conversation,
                message.as_ptr(),
                c"{}".as_ptr(),
                null_mut(),
            )?;
            let json = owned_text(litert_lm_json_response_get_string(reply)?);
            litert_lm_json_response_delete(reply)?;
            litert_lm_conversation_delete(conversation)?;
            Ok(json)
        }
    }

    pub fn count_tokens(&self, text: &str) -> Result<usize> {
        let text = CString::new(text)?;
        // SAFETY: the result is counted before it is deleted.
        unsafe {
            let tokens = litert_lm_engine_tokenize(self.engine, text.as_ptr())?;
            let count = litert_lm_tokenize_result_get_num_tokens(tokens)?;
            litert_lm_tokenize_result_delete(tokens)?;
            Ok(count)
        }
    }

    /// The logarithm of each token's probability, in a fresh session without the chat template.
    pub fn score(&self, text: &str) -> Result<Vec<f32>> {
        let text = CString::new(text)?;
        // SAFETY: each object is live when used, and the scores are copied before they are deleted.
        unsafe {
            let config = litert_lm_session_config_create()?;
            litert_lm_session_config_set_apply_prompt_template(config, false)?;
            let session = litert_lm_engine_create_session(self.engine, config)?;
            let scored = litert_lm_session_run_text_scoring(session, &text.as_ptr(), 1, true)?;
            let count = litert_lm_responses_get_num_token_scores_at(scored, 0)?.try_into()?;
            let first = litert_lm_responses_get_token_scores_at(scored, 0)?;
            if first.is_null() {
                return Err("the runtime scored no token of the text".into());
            }
            let scores = std::slice::from_raw_parts(first, count).to_vec();
            litert_lm_responses_delete(scored)?;
            litert_lm_session_delete(session)?;
            litert_lm_session_config_delete(config)?;
            Ok(scores)
        }
    }

    /// Frees the engine's memory, which a phone needs before it can hold another.
    pub fn close(self) -> Result {
        // SAFETY: its sessions are gone, and `self` is not used again.
        unsafe { litert_lm_engine_delete(self.engine) }
    }
}
