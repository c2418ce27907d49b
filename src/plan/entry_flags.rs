//! Lays the flags over a model's entry in the suite, and refuses what could have no effect.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::options::Options;
use super::subject::Subject;
use super::suite::{ModelEntry, Shapes};
use crate::audit::budget::Budget;
use crate::record::Accelerator;

pub fn apply(mut entry: ModelEntry, options: &Options) -> ModelEntry {
    entry.id = options.model_id.clone().or(entry.id);
    entry.inputs.extend(options.input.iter().cloned());
    entry.data = options.data.clone().or(entry.data);
    entry.samples = options.samples.or(entry.samples);
    entry.pixel_range = options.pixel_range.or(entry.pixel_range);
    entry.reference = options.reference.clone().or(entry.reference);
    entry.text = options.text.clone().or(entry.text);
    entry.save_outputs = options.save_outputs.clone().or(entry.save_outputs);
    entry.check = options.no_check.then_some(false).or(entry.check);
    entry.search = options.no_search.then_some(false).or(entry.search);
    if !options.signature.is_empty() {
        entry.signatures = options.signature.clone();
    }

    // In `ids=1x8,1x16` the second shape has the name of the first.
    let (mut name, mut sweeps) = ("", std::collections::BTreeMap::<_, Vec<_>>::new());
    for word in &options.shape {
        let sizes;
        (name, sizes) = word.rsplit_once('=').unwrap_or((name, word));
        sweeps
            .entry(name.trim().to_owned())
            .or_default()
            .push(sizes.to_owned());
    }
    (entry.shapes).extend(
        sweeps
            .into_iter()
            .map(|(name, sweep)| (name, Shapes::Sweep(sweep))),
    );

    let typed = Budget {
        min_cosine: options.min_cosine,
        min_agreement: options.min_agreement,
        min_accuracy: options.min_accuracy,
        max_perplexity: options.max_perplexity,
        ..Budget::default()
    };
    for budget in &mut entry.budgets {
        budget.min_cosine.take_if(|_| typed.min_cosine.is_some());
        budget
            .min_agreement
            .take_if(|_| typed.min_agreement.is_some());
        budget
            .min_accuracy
            .take_if(|_| typed.min_accuracy.is_some());
        budget
            .max_perplexity
            .take_if(|_| typed.max_perplexity.is_some());
    }
    entry.budgets.extend(typed.sets_a_limit().then_some(typed));
    entry
}

/// Refuses inputs that this kind of model does not take.
pub fn check_inputs(subject: &Subject) -> Result<()> {
    let (entry, path) = (&subject.entry, &subject.entry.path);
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
            "{} is a text for a language model, but {path} is none; a string input takes its text with --input",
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
    tempfile::tempfile_in(existing.unwrap_or(Path::new("."))).with_context(|| {
        format!(
            "--save-outputs takes a folder, and cannot write to {}",
            folder.display()
        )
    })?;
    Ok(())
}

/// Refuses a limit on quality that is out of range, or on a figure that will not be measured.
pub fn check_limits(subject: &Subject, options: &Options) -> Result<()> {
    let (entry, is_graph) = (&subject.entry, !subject.is_language_model());
    let has_labels = subject.cases.iter().all(|case| case.labels.is_some());
    let is_own_reference = options.accelerator == [Accelerator::Cpu]
        && entry.reference.is_none()
        && options.against.is_none();
    let needs_reference =
        "a graph, and --reference, --against or an accelerator other than the CPU";
    // A suite's limit may be meant for other runs, so only a typed one must apply to this run.
    let has_reference = |typed: Option<f64>| is_graph && !(is_own_reference && typed.is_some());
    let rules = [
        (
            "cosine",
            -1.0..=1.0,
            "from -1 to 1",
            has_reference(options.min_cosine),
            needs_reference,
        ),
        (
            "agreement",
            0.0..=1.0,
            "from 0 to 1",
            has_reference(options.min_agreement),
            needs_reference,
        ),
        (
            "accuracy",
            0.0..=1.0,
            "from 0 to 1",
            has_labels,
            "--data with `labels`, or with a sub-folder for each class",
        ),
        (
            "perplexity",
            1.0..=f64::MAX,
            "from 1 up",
            entry.text.is_some(),
            "a language model and --text",
        ),
    ];
    for budget in &entry.budgets {
        for (limit, (figure, range, range_in_words, is_measured, needs)) in
            budget.quality_limits().iter().zip(&rules)
        {
            let (Some(limit), path) = (limit, &entry.path) else {
                continue;
            };
            ensure!(
                range.contains(limit),
                "the limit on the {figure} of {path} is {limit}, but must be {range_in_words}"
            );
            ensure!(
                *is_measured,
                "the limit on the {figure} of {path} needs {needs}"
            );
        }
    }
    Ok(())
}
