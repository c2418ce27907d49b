//! Overrides a model's entry in the suite with the flags, and refuses what could have no effect.

use std::collections::BTreeMap;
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
    for (name, sweep) in sweeps_by_name(&options.shape) {
        entry.shapes.insert(name.to_owned(), Shapes::Sweep(sweep));
    }
    override_limits(&mut entry.budgets, options);
    entry
}

/// In `ids=1x8,1x16` the second shape has the name of the first.
fn sweeps_by_name(words: &[String]) -> BTreeMap<&str, Vec<String>> {
    let (mut name, mut sweeps) = ("", BTreeMap::<_, Vec<_>>::new());
    for word in words {
        let sizes;
        (name, sizes) = word.rsplit_once('=').unwrap_or((name, word));
        sweeps.entry(name.trim()).or_default().push(sizes.into());
    }
    sweeps
}

/// A limit on the command line replaces that limit in every budget.
fn override_limits(budgets: &mut Vec<Budget>, options: &Options) {
    let typed = Budget {
        min_cosine: options.min_cosine,
        min_agreement: options.min_agreement,
        min_accuracy: options.min_accuracy,
        max_perplexity: options.max_perplexity,
        ..Budget::default()
    };
    for budget in budgets.iter_mut() {
        for (limit, typed) in [
            (&mut budget.min_cosine, typed.min_cosine),
            (&mut budget.min_agreement, typed.min_agreement),
            (&mut budget.min_accuracy, typed.min_accuracy),
            (&mut budget.max_perplexity, typed.max_perplexity),
        ] {
            limit.take_if(|_| typed.is_some());
        }
    }
    budgets.extend(typed.sets_a_limit().then_some(typed));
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
pub fn check_limits(subject: &Subject, options: &Options) -> Result<()> {
    let (entry, path) = (&subject.entry, &subject.entry.path);
    let is_own_reference = options.accelerator == [Accelerator::Cpu]
        && entry.reference.is_none()
        && options.against.is_none();
    // A suite's limit may be meant for other runs, so only a typed one must apply to this run.
    let lacks_reference = |typed: Option<f64>| {
        (subject.is_language_model() || (is_own_reference && typed.is_some()))
            .then_some("a graph, and --reference, --against or an accelerator other than the CPU")
    };
    let [for_cosine, for_agreement] =
        [options.min_cosine, options.min_agreement].map(lacks_reference);
    let for_accuracy = (subject.cases.iter().any(|case| case.labels.is_none()))
        .then_some("--data with `labels`, or with a sub-folder for each class");
    let for_perplexity = (entry.text.is_none()).then_some("a language model and --text");
    // In the order of `quality_limits`: the figure, its range, and what it needs but lacks.
    let figures = [
        ("cosine", -1.0, Some(1.0), for_cosine),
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
