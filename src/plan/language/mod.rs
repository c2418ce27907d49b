//! What is asked of a language model.

mod probes;
mod sections;
mod work;

pub use sections::{GpuOptions, SectionPlan, accelerator_of, is_small};
pub use work::{
    Work, compared_windows, context_notes, logits_task, needs_builtin_runner, probes_of, task,
};
