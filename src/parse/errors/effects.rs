//! What the phrases and the places in an error line add to the facts.

use super::phrase::{Note, Phrase};
use crate::parse::message::{Message, contains_any};
use crate::parse::{Encoder, Facts, RunnerStep};
use crate::record::{Accelerator, Evidence, Runtime};

/// The source files in which a language model's engine is put together.
const ENGINE_FILES: [&str; 3] = [
    "engine_impl.cc",
    "engine_advanced_impl.cc",
    "_executor_factory.cc",
];

/// What the errors so far show that is no field of [`Facts`].
#[derive(Default)]
pub struct Effects {
    /// The program said that it gave up, or that an inference failed.
    pub run_failed: bool,
    /// The program printed the line with which it ends after a failure.
    pub gave_up: bool,
    first_webgpu_error: Option<Evidence>,
}

impl Effects {
    pub fn add_phrase(&mut self, phrase: &Phrase, line: &Message, facts: &mut Facts) {
        if let Some(step) = phrase.step {
            self.add_failed_step(step, facts);
        }
        for note in phrase.notes {
            self.add_note(*note, line, facts);
        }
    }

    /// The earliest step counts, since its failure makes the later ones fail.
    pub fn add_failed_step(&mut self, step: RunnerStep, facts: &mut Facts) {
        self.run_failed |= matches!(step, RunnerStep::Invoke | RunnerStep::Unnamed);
        let earliest = facts.errors.step.get_or_insert(step);
        *earliest = step.min(*earliest);
    }

    /// `text` may name the source file in which an error was raised.
    pub fn add_place(&mut self, text: &str, facts: &mut Facts) {
        facts.began_engine |= self.gave_up && contains_any(text, &ENGINE_FILES);
        if text.contains("vision_litert_compiled_model_executor") {
            facts.errors.failed_encoder = Some(Encoder::Vision);
        } else if text.contains("audio_litert_compiled_model_executor") {
            facts.errors.failed_encoder = Some(Encoder::Audio);
        }
    }

    pub fn add_note(&mut self, note: Note, line: &Message, facts: &mut Facts) {
        let errors = &mut facts.errors;
        match note {
            Note::OutOfMemory => keep_first(&mut errors.out_of_memory, line),
            Note::Aborts => errors.crashed = true,
            Note::GivesUp => self.gave_up = true,
            Note::ModelLoaded => facts.loaded = Some(true),
            Note::LanguageModel => facts.runtime = Some(Runtime::LitertLm),
            Note::OnnxModel => facts.runtime = Some(Runtime::Onnxruntime),
            Note::PlanRestored => facts.plan_restored = Some(line.evidence()),
            Note::NoOpenCl => facts.no_opencl = Some(line.evidence()),
            Note::NpuCompileFailed => {
                keep_first(&mut errors.npu_compile_failed, line);
                facts.attempted = Some(Accelerator::Npu);
            }
            Note::WebGpuError => keep_first(&mut self.first_webgpu_error, line),
            Note::ShaderFailed => errors.shader_failed = true,
            Note::SkippedGpuWork => {
                keep_first(&mut self.first_webgpu_error, line);
                (errors.skipped_gpu_work).clone_from(&self.first_webgpu_error);
                facts.attempted = Some(Accelerator::Gpu);
            }
            Note::Unavailable(accelerator) => {
                facts.attempted = Some(accelerator);
                facts.active.remove(&accelerator);
                facts.unavailable.insert(accelerator, line.evidence());
            }
        }
    }
}

fn keep_first(slot: &mut Option<Evidence>, line: &Message) {
    slot.get_or_insert_with(|| line.evidence());
}
