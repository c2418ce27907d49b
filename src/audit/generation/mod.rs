//! Judges a language model: each of its signatures, its chat template, and its replies.

mod figures;
mod observed;
mod parts;
mod questions;
mod replies;
mod scores;
mod signatures;
mod template;
mod verdict;

pub use figures::{Divergence, Measured, breach_of_gate, record_figures};
pub use observed::{Observed, Other, Sides};
pub use parts::{Alone, Part, add_parts};
pub use questions::Question;
#[cfg(test)]
pub use replies::check;
pub use replies::{Fork, Prompt, prompts};
pub use signatures::{Finding, judge_probes};
pub use verdict::{Grounds, advise, conclude};
