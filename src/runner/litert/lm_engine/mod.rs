//! LiteRT-LM's engine, for `.litertlm` bundles. Only its log gives the reason for a failure.
#![allow(unsafe_code)]

mod conversation;

use std::ffi::{CString, c_int};
use std::ptr::{null, null_mut};
use std::time::Instant;

use super::api::*;
use crate::runner::Result;
use crate::runner::ffi::{Handle, owned_text};
use crate::runner::wire::{Backend, Job, LanguageTask, Media, ScoredTokens};
use conversation::Conversation;

const TEXT_INPUT: c_int = 0;
/// With one candidate this sampler is greedy; the runtime's own greedy sampler is unimplemented.
const TOP_P_SAMPLER: c_int = 2;
/// The runtime starts this many threads on the CPU, however few cores there are.
const DEFAULT_THREADS: usize = 4;

pub struct Engine {
    engine: Handle,
}

/// One prompt and its reply, by the runtime's count and clock.
pub struct Turn {
    pub prefill_tokens: f64,
    pub prefill_tokens_per_s: f64,
    pub decode_tokens: f64,
    pub decode_tokens_per_s: f64,
    /// By our clock: reading, resizing and encoding the pictures and recordings.
    pub encoder_seconds: Option<f64>,
}

impl Turn {
    /// The last prefill and the decode.
    ///
    /// # Safety
    /// `info` must be live benchmark information. It is deleted.
    unsafe fn take(info: Handle) -> Result<Self> {
        // SAFETY: the caller vouches for `info`, and both turns exist.
        unsafe {
            let prefill = litert_lm_benchmark_info_get_num_prefill_turns(info)? - 1;
            if prefill < 0 || litert_lm_benchmark_info_get_num_decode_turns(info)? < 1 {
                return Err("the runtime decoded nothing".into());
            }
            let prompt = litert_lm_benchmark_info_get_prefill_token_count_at(info, prefill)?;
            let rate = litert_lm_benchmark_info_get_prefill_tokens_per_sec_at(info, prefill)?;
            let reply = litert_lm_benchmark_info_get_decode_token_count_at(info, 0)?;
            let turn = Self {
                prefill_tokens: prompt.into(),
                prefill_tokens_per_s: rate,
                decode_tokens: reply.into(),
                decode_tokens_per_s: litert_lm_benchmark_info_get_decode_tokens_per_sec_at(
                    info, 0,
                )?,
                encoder_seconds: None,
            };
            litert_lm_benchmark_info_delete(info)?;
            Ok(turn)
        }
    }

    fn prefill_seconds(&self) -> f64 {
        self.prefill_tokens / self.prefill_tokens_per_s
    }

    pub fn decode_seconds(&self) -> f64 {
        self.decode_tokens / self.decode_tokens_per_s
    }

    /// The runtime's own figure is the same sum, but leaves out the encoders and any later prefill.
    pub fn seconds_to_first_token(&self) -> f64 {
        let encoding = self.encoder_seconds.unwrap_or_default();
        encoding + self.prefill_seconds() + 1.0 / self.decode_tokens_per_s
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Ignores stop tokens and pads a plain prompt, to reach the task's token counts.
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
        let encoder = |media: &Option<Media>| match (media, mode) {
            (Some(media), Mode::Benchmark) if media.is_on_cpu => c"cpu".as_ptr(),
            (Some(_), Mode::Benchmark) => backend.as_ptr(),
            _ => null(),
        };
        let vision = encoder(&task.image);
        let audio = encoder(&task.audio);
        let is_plain = task.depth.is_none() && task.image.is_none() && task.audio.is_none();
        // With 0, each prompt keeps its own length.
        let padded_length = if is_plain { task.prefill_tokens } else { 0 };
        // SAFETY: the settings are live throughout, and copy the strings they are given.
        unsafe {
            let settings =
                litert_lm_engine_settings_create(path.as_ptr(), backend.as_ptr(), vision, audio)?;
            litert_lm_engine_settings_set_cache_dir(settings, cache.as_ptr())?;
            if mode == Mode::Benchmark {
                litert_lm_engine_settings_enable_benchmark(settings)?;
                litert_lm_engine_settings_set_num_prefill_tokens(
                    settings,
                    padded_length.try_into()?,
                )?;
                litert_lm_engine_settings_set_num_decode_tokens(
                    settings,
                    task.decode_tokens.try_into()?,
                )?;
            }
            if let Some(tokens) = task.context_length {
                litert_lm_engine_settings_set_max_num_tokens(settings, tokens.try_into()?)?;
            }
            if let Some(is_on) = task.speculative {
                litert_lm_engine_settings_set_enable_speculative_decoding(settings, is_on)?;
            }
            if let (Some(threads), Backend::Cpu) = (threads(job, mode), job.backend) {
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

    /// Prefills and decodes in a fresh session of a [`Mode::Benchmark`] engine, after `earlier`.
    pub fn turn(&self, earlier: Option<&str>, prompt: &str) -> Result<Turn> {
        // SAFETY: each object is used between its creation and its deletion.
        unsafe {
            let session = match earlier {
                Some(earlier) => self.plain_session(Some(earlier))?,
                None => litert_lm_engine_create_session(self.engine, null_mut())?,
            };
            let input = litert_lm_input_data_create(TEXT_INPUT, prompt.as_ptr(), prompt.len())?;
            let reply = litert_lm_session_generate_content(session, &input, 1)?;
            let turn = Turn::take(litert_lm_session_get_benchmark_info(session)?)?;
            litert_lm_responses_delete(reply)?;
            litert_lm_input_data_delete(input)?;
            litert_lm_session_delete(session)?;
            Ok(turn)
        }
    }

    /// Like [`Self::turn`], for a JSON message. The runtime does not time its encoders, so they are
    /// given the time that neither the prefill nor the decode took.
    pub fn turn_with_media(&self, message: &str) -> Result<Turn> {
        // SAFETY: the configuration and the conversation are live.
        unsafe {
            let conversation = Conversation::create(self, litert_lm_conversation_config_create()?)?;
            let started = Instant::now();
            conversation.send(message)?;
            let seconds = started.elapsed().as_secs_f64();
            let mut turn = Turn::take(litert_lm_conversation_get_benchmark_info(
                conversation.handle,
            )?)?;
            turn.encoder_seconds = Some(seconds - turn.prefill_seconds() - turn.decode_seconds());
            Ok(turn)
        }
    }

    /// A new session without the chat template, with `prompt` in its context. The caller deletes it.
    fn plain_session(&self, prompt: Option<&str>) -> Result<Handle> {
        // SAFETY: each object is used between its creation and its deletion.
        unsafe {
            let config = litert_lm_session_config_create()?;
            litert_lm_session_config_set_apply_prompt_template(config, false)?;
            let session = litert_lm_engine_create_session(self.engine, config)?;
            litert_lm_session_config_delete(config)?;
            if let Some(text) = prompt {
                let input = litert_lm_input_data_create(TEXT_INPUT, text.as_ptr(), text.len())?;
                let status = litert_lm_session_run_prefill(session, &input, 1)?;
                litert_lm_input_data_delete(input)?;
                if status != 0 {
                    litert_lm_session_delete(session)?;
                    return Err("litert_lm_session_run_prefill failed".into());
                }
            }
            Ok(session)
        }
    }

    /// A new conversation with greedy replies.
    pub fn conversation(&self, most_tokens: c_int) -> Result<Conversation<'_>> {
        // SAFETY: each object is live when it is used.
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
            Conversation::create(self, config)
        }
    }

    pub fn tokenize(&self, text: &str) -> Result<Vec<i32>> {
        let text = CString::new(text)?;
        // SAFETY: the tokens are copied before their result is deleted.
        unsafe {
            let result = litert_lm_engine_tokenize(self.engine, text.as_ptr())?;
            let count = litert_lm_tokenize_result_get_num_tokens(result)?;
            let tokens = copied(litert_lm_tokenize_result_get_tokens(result)?.cast(), count);
            litert_lm_tokenize_result_delete(result)?;
            Ok(tokens)
        }
    }

    pub fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(self.tokenize(text)?.len())
    }

    /// The token that the runtime puts before every text. A bundle names it by its text or its id.
    pub fn start_token(&self) -> Result<Option<i32>> {
        // SAFETY: the token's text and ids are copied before it is deleted.
        unsafe {
            let token = litert_lm_engine_get_start_token(self.engine)?;
            if token.is_null() {
                return Ok(None);
            }
            let text = owned_text(litert_lm_token_union_get_string(token)?);
            let mut first = null();
            let mut count = 0;
            let ids = if text.is_empty() {
                litert_lm_token_union_get_ids(token, &mut first, &mut count)?;
                copied(first, count)
            } else {
                self.tokenize(&text)?
            };
            litert_lm_token_union_delete(token)?;
            Ok(ids.last().copied().filter(|id| *id >= 0))
        }
    }

    /// Scores `text` after `prompt`, in a fresh session without the chat template.
    pub fn score(&self, prompt: Option<&str>, text: &str) -> Result<ScoredTokens> {
        let tokens = self.tokenize(text)?;
        let text = CString::new(text)?;
        let session = self.plain_session(prompt)?;
        // SAFETY: each object is live when used, and the scores are copied before they are deleted.
        let scores = unsafe {
            let scored = litert_lm_session_run_text_scoring(session, &text.as_ptr(), 1, true);
            litert_lm_session_delete(session)?;
            let scored = scored?;
            let count = litert_lm_responses_get_num_token_scores_at(scored, 0)?.try_into()?;
            let scores = copied(litert_lm_responses_get_token_scores_at(scored, 0)?, count);
            litert_lm_responses_delete(scored)?;
            scores
        };
        if scores.len() != tokens.len() || tokens.len() < 2 {
            return Err("the runtime did not score every token of the text".into());
        }
        // In an empty context, the runtime takes the first score from whatever ran before.
        Ok(ScoredTokens::new(tokens, scores[1..].to_vec()))
    }

    /// Frees the engine's memory, which a phone needs before it can hold another.
    pub fn close(self) -> Result {
        // SAFETY: its sessions are gone, and `self` is not used again.
        unsafe { litert_lm_engine_delete(self.engine) }
    }
}

/// `None` leaves the choice to the runtime, as an app does. Threads beyond the cores only wait for
/// each other, so untimed work goes without them.
fn threads(job: &Job, mode: Mode) -> Option<u32> {
    if job.threads.is_some() || mode == Mode::Benchmark {
        return job.threads;
    }
    let cores = std::thread::available_parallelism().ok()?.get();
    (cores < DEFAULT_THREADS).then_some(cores as u32)
}

/// # Safety
/// `first` must be null, or point to `count` values.
unsafe fn copied<T: Copy>(first: *const T, count: usize) -> Vec<T> {
    if first.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller vouches for it.
    unsafe { std::slice::from_raw_parts(first, count) }.to_vec()
}
