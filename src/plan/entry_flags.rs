//! Overrides a model's entry in the suite with the flags, and refuses what could have no effect.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Request;
use super::subject::Subject;
use super::suite::ModelEntry;
use crate::audit::budget::Budget;
use crate::record::Accelerator;

/// How a request wants the outputs checked. Each field replaces that of a [`ModelEntry`].
#[derive(Clone, Debug, Default)]
pub struct CheckChoices {
    pub reference: Option<String>,
    pub text: Option<PathBuf>,
    pub save_outputs: Option<PathBuf>,
    /// Limits on quality, for every cell.
    pub limits: Budget,
    /// The new side of a comparison may give outputs that are unrelated to the base's.
    pub allows_output_change: bool,
    /// Only the outputs are checked.
    pub skips_nodes: bool,
    /// A language model's replies are recorded, but not judged.
    pub skips_replies: bool,
    pub skips_verdict: bool,
}

pub fn apply(mut entry: ModelEntry, request: &Request) -> ModelEntry {
    let checks = &request.checks;
    entry.id = request.model_id.clone().or(entry.id);
    request.inputs.apply(&mut entry);
    entry.reference = checks.reference.clone().or(entry.reference);
    entry.text = checks.text.clone().or(entry.text);
    entry.save_outputs = checks.save_outputs.clone().or(entry.save_outputs);
    entry.allow_output_change |= checks.allows_output_change;
    if checks.skips_verdict {
        entry.check = Some(false);
    }
    if checks.skips_replies {
        entry.check_replies = Some(false);
    }
    if checks.skips_nodes {
        entry.search = Some(false);
    }
    override_limits(&mut entry.budgets, &checks.limits);
    entry
}

/// A limit of the request replaces that limit in every budget.
fn override_limits(budgets: &mut Vec<Budget>, requested: &Budget) {
    for budget in budgets.iter_mut() {
        for (limit, requested) in [
            (&mut budget.min_cosine, requested.min_cosine),
            (&mut budget.min_sqnr, requested.min_sqnr),
            (&mut budget.min_agreement, requested.min_agreement),
            (&mut budget.min_accuracy, requested.min_accuracy),
            (&mut budget.max_perplexity, requested.max_perplexity),
        ] {
            if requested.is_some() {
                *limit = None;
            }
        }
    }
    if requested.sets_a_limit() {
        budgets.push(requested.clone());
    }
}

/// Refuses inputs that this kind of model does not take.
pub fn check_inputs(subject: &Subject) -> Result<()> {
    let entry = &subject.entry;
    let path = &subject.entry.path;
    if subject.is_language_model() {
        ensure!(
            entry.inputs.is_empty() && entry.data.is_none() && entry.shapes.is_empty(),
            "{path} is a language model, which takes prompts and --text, but no input files or shapes"
        );
        ensure!(
            entry.save_outputs.is_none(),
            "{path} is a language model, which has no outputs to save; its replies are in the record"
        );
    } else if let Some(text) = &entry.text {
        bail!(
            "{} is a text for a language model, but {path} is not one; a string input takes its text with --input",
            text.display()
        );
    }
    ensure!(
        entry.pixel_range.is_none_or(|range| range.is_valid()),
        "the pixel range of {path} needs two different numbers, such as [0, 1]"
    );
    entry.save_outputs.as_deref().map_or(Ok(()), check_writable)
}

fn check_writable(folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|folder| folder.exists());
    let name = folder.display();
    tempfile::tempfile_in(existing.unwrap_or(Path::new(".")))
        .with_context(|| format!("--save-outputs takes a folder, and cannot write to {name}"))?;
    Ok(())
}

/// Refuses a limit on quality that is out of range, or on a figure that will not be measured.
pub fn check_limits(subject: &Subject, request: &Request) -> Result<()> {
    let entry = &subject.entry;
    let path = &subject.entry.path;
    let is_own_reference = request.accelerators == [Accelerator::Cpu]
        && entry.reference.is_none()
        && request.against.is_none();
    // A suite's limit may be meant for other runs, so only a typed one must apply to this run.
    let lacks_reference = |typed: Option<f64>| {
        (subject.is_language_model() || (is_own_reference && typed.is_some()))
            .then_some("a graph, and --reference, --against or an accelerator other than the CPU")
    };
    let requested = &request.checks.limits;
    let for_cosine = lacks_reference(requested.min_cosine);
    let for_sqnr = lacks_reference(requested.min_sqnr);
    let for_agreement = lacks_reference(requested.min_agreement);
    let for_accuracy = (subject.cases.iter().any(|case| case.labels.is_none()))
        .then_some("--data with `labels`, or with a sub-folder for each class");
    let for_perplexity = (entry.text.is_none()).then_some("a language model and --text");
    // In the order of `quality_limits`: the figure, its range, and what it needs but lacks.
    let figures = [
        ("cosine", -1.0, Some(1.0), for_cosine),
        ("SQNR", -100.0, None, for_sqnr),
        ("agreement", 0.0, Some(1.0), for_agreement),
        ("accuracy", 0.0, Some(1.0), for_accuracy),
        ("perplexity", 1.0, None, for_perplexity),
    ];
    for limits in entry.budgets.iter().map(Budget::quality_limits) {
        for (limit, (figure, low, high, lacking)) in limits.into_iter().zip(figures) {
            let Some(limit) = limit else { continue };
            let what = format!("the limit on the {figure} of {path}");
            ensure!(
                (low..=high.unwrap_or(f64::MAX)).contains(&limit),
                "{what} is {limit}, but must be from {low} {}",
                high.map_or("up".to_owned(), |high| format!("to {high}"))
            );
            if let Some(lacking) = lacking {
                bail!("{what} needs {lacking}");
            }
        }
    }
    Ok(())
}
