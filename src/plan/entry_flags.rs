//! Overrides a model's entry in the suite with the flags, and refuses what could have no effect.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Request;
use super::counterpart::OutputSource;
use super::subject::Subject;
use super::suite::ModelEntry;
use crate::audit::budget::{Budget, QualityFigure};
use crate::record::Accelerator;
use crate::record::display::tidy;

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
    /// A later request of the same session compares its outputs with these.
    pub is_compared_later: bool,
    pub is_bundle_section: bool,
}

pub fn apply(mut entry: ModelEntry, request: &Request) -> ModelEntry {
    let checks = &request.checks;
    entry.id = request.model_id.clone().or(entry.id);
    request.inputs.apply(&mut entry);
    entry.reference = checks.reference.clone().or(entry.reference);
    entry.text = checks.text.clone().or(entry.text);
    if !request.sweep.images.is_empty() {
        entry.images.clone_from(&request.sweep.images);
    }
    if !request.sweep.audio.is_empty() {
        entry.audio.clone_from(&request.sweep.audio);
    }
    entry.save_outputs = checks.save_outputs.clone().or(entry.save_outputs);
    entry.allow_output_change |= checks.allows_output_change;
    entry.is_bundle_section = checks.is_bundle_section;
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
            (&mut budget.max_kl, requested.max_kl),
            (&mut budget.max_ttft_ms, requested.max_ttft_ms),
            (
                &mut budget.min_decode_tokens_per_s,
                requested.min_decode_tokens_per_s,
            ),
            (&mut budget.max_peak_mem_mb, requested.max_peak_mem_mb),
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
            entry.inputs.is_empty() && entry.shapes.is_empty(),
            "{path} is a language model, which takes prompts, --text and --data, but no input files or shapes"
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
    } else if !entry.images.is_empty() || !entry.audio.is_empty() {
        bail!(
            "--image and --audio are for a language model, but {path} is not one; give its inputs with --input"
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

/// Refuses a limit that is out of range, or on a figure that will not be measured, and a reference
/// with which no figure can be.
pub fn check_limits(subject: &Subject, request: &Request) -> Result<()> {
    let path = &subject.entry.path;
    check_vocabulary(subject)?;
    let requested = &request.checks.limits;
    ensure!(
        subject.is_language_model()
            || (requested.max_ttft_ms.is_none() && requested.min_decode_tokens_per_s.is_none()),
        "--max-ttft-ms and --min-decode-tokens-per-s are for a language model, but {path} is not one"
    );
    for (figure, limit) in subject
        .entry
        .budgets
        .iter()
        .flat_map(Budget::quality_limits)
    {
        let what = format!("the limit on the {figure} of {path}");
        let (low, high) = range_of(figure);
        let is_share = matches!(figure, QualityFigure::Agreement | QualityFigure::Accuracy);
        ensure!(
            !(is_share && limit > 1.0 && limit <= 100.0),
            "{what} is {limit}, but must be from 0 to 1: write {} for {limit}%",
            tidy(limit / 100.0)
        );
        ensure!(
            (low..=high.unwrap_or(f64::MAX)).contains(&limit),
            "{what} is {limit}, but must be from {low} {}",
            high.map_or("up".to_owned(), |high| format!("to {high}"))
        );
        if let Some(lacking) = lacking_for(figure, subject, request) {
            bail!("{what} needs {lacking}");
        }
    }
    Ok(())
}

fn range_of(figure: QualityFigure) -> (f64, Option<f64>) {
    match figure {
        QualityFigure::Cosine => (-1.0, Some(1.0)),
        QualityFigure::Sqnr => (-100.0, None),
        QualityFigure::Agreement | QualityFigure::Accuracy => (0.0, Some(1.0)),
        QualityFigure::Perplexity => (1.0, None),
        QualityFigure::KlDivergence => (0.0, None),
    }
}

/// What the figure needs, if this run lacks it.
fn lacking_for(
    figure: QualityFigure,
    subject: &Subject,
    request: &Request,
) -> Option<&'static str> {
    let entry = &subject.entry;
    let is_language_model = subject.is_language_model();
    // A suite's limit may be meant for other runs, so only a typed one must apply to this run.
    let typed = request.checks.limits.quality_limits();
    let lacks_reference = typed.iter().any(|(typed, _)| *typed == figure)
        && request.accelerators == [Accelerator::Cpu]
        && entry.reference.is_none()
        && request.against.is_none();
    match figure {
        QualityFigure::Cosine | QualityFigure::Sqnr | QualityFigure::Agreement => {
            lacks_reference.then_some("--reference, --against or an accelerator other than the CPU")
        }
        QualityFigure::KlDivergence => (!is_language_model || lacks_reference).then_some(
            "a language model, and --reference, --against or an accelerator other than the CPU",
        ),
        QualityFigure::Accuracy if is_language_model => {
            (entry.data.is_none()).then_some("--data with a JSON Lines file of questions")
        }
        QualityFigure::Accuracy => (subject.cases.iter().any(|case| case.labels.is_none()))
            .then_some("--data with `labels`, or with a sub-folder for each class"),
        QualityFigure::Perplexity => entry
            .text
            .is_none()
            .then_some("a language model and --text"),
    }
}

fn check_vocabulary(subject: &Subject) -> Result<()> {
    let Some(case) = subject.cases.first() else {
        return Ok(());
    };
    if let Some(OutputSource::Model(reference, _)) = case.reference.as_ref().map(|it| &it.source) {
        let theirs = &reference.cases[0].bundle.contents;
        ensure!(
            !case.bundle.contents.has_another_vocabulary_than(theirs),
            "{} cannot be the reference of {}: they have different tokenizers, so their predictions cannot be compared",
            reference.entry.path,
            subject.entry.path
        );
    }
    Ok(())
}
