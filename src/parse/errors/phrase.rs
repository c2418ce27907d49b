//! What one known phrase of an error line can show.

use crate::parse::RunnerStep;
use crate::record::Accelerator;

/// How much a line says about why a run failed, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Healthy runs print it too.
    Harmless,
    OnlyThatItFailed,
    WhichStep,
    /// It gives a reason, in words that we do not know.
    SomeReason,
    /// It has a status code and a message: `NOT_FOUND: no tokenizer`.
    Status,
    TheCause,
}

/// A fact that follows from a phrase, whether or not its line is quoted.
#[derive(Clone, Copy, PartialEq)]
pub enum Note {
    OutOfMemory,
    Aborts,
    /// The program ends after this line.
    GivesUp,
    ModelLoaded,
    LanguageModel,
    OnnxModel,
    /// A delegate failed after it had claimed its nodes, and the CPU got them back.
    PlanRestored,
    NoOpenCl,
    NpuCompileFailed,
    /// The first of these explains the work that WebGPU skips later.
    WebGpuError,
    ShaderFailed,
    SkippedGpuWork,
    Unavailable(Accelerator),
}

pub struct Phrase {
    /// They may stand anywhere in a line.
    pub words: &'static str,
    pub detail: Detail,
    /// The step that has failed. Without one, the run may carry on.
    pub step: Option<RunnerStep>,
    /// Any program may print these words. They are ignored under another logcat tag than the
    /// runtime's, and do not prove that a text comes from a runtime.
    pub is_generic: bool,
    pub notes: &'static [Note],
}

pub const fn cause(words: &'static str) -> Phrase {
    Phrase::new(words, Detail::TheCause)
}

pub const fn some_reason(words: &'static str) -> Phrase {
    Phrase::new(words, Detail::SomeReason)
}

pub const fn step_only(words: &'static str) -> Phrase {
    Phrase::new(words, Detail::WhichStep)
}

pub const fn failure_only(words: &'static str) -> Phrase {
    Phrase::new(words, Detail::OnlyThatItFailed)
}

pub const fn harmless(words: &'static str) -> Phrase {
    Phrase::new(words, Detail::Harmless)
}

impl Phrase {
    const fn new(words: &'static str, detail: Detail) -> Self {
        Self {
            words,
            detail,
            step: None,
            is_generic: false,
            notes: &[],
        }
    }

    pub const fn fails(mut self, step: RunnerStep) -> Self {
        self.step = Some(step);
        self
    }

    pub const fn generic(mut self) -> Self {
        self.is_generic = true;
        self
    }

    pub const fn notes(mut self, notes: &'static [Note]) -> Self {
        self.notes = notes;
        self
    }
}
