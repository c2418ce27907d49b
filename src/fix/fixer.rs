//! The steps of `bench fix`: run the original, search for a rewrite, write it and measure it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::destination::Destination;
use super::outcome::{self, Conclusion, DroppedRule, Obstacle, Outcome, Prediction};
use super::proof::{self, GpuJudge};
use super::rewriter::Rewriter;
use super::search::Search;
use super::trials::Trials;
use crate::model::Model;
use crate::plan::Cell;
use crate::record::{Accelerator, Verdict};
use crate::result::CellResult;
use crate::rewrite::{Rule, When};

/// What a language model scores, unless the user gives a text.
const SCORED_TEXT: &str = include_str!("scored_text.txt");

pub struct FixRequest<'a> {
    /// The original's cells on the GPU.
    pub cells: &'a [Cell],
    pub output: Option<&'a Path>,
    /// Rules to apply besides the usual ones.
    pub with: &'a [&'static Rule],
    pub without: &'a [&'static Rule],
    pub has_gpu: bool,
    /// Is called with each line of progress.
    pub say: &'a dyn Fn(&str),
}

pub fn fix(request: &FixRequest, mut trials: Trials) -> Result<Outcome> {
    let rewriter = Rewriter::new(request.cells, request.with, request.without)?;
    let text = tempfile::NamedTempFile::new()?;
    if rewriter.original.is_language_model() && trials.request.checks.text.is_none() {
        std::fs::write(&text, SCORED_TEXT)?;
        trials.request.checks.text = Some(text.path().to_owned());
    }
    let outcome = run(request, &rewriter, trials);
    // If the original changed meanwhile, that is reported instead of any other result or error.
    rewriter.check_original_is_unchanged()?;
    outcome
}

fn run(request: &FixRequest, rewriter: &Rewriter, mut trials: Trials) -> Result<Outcome> {
    let original = rewriter.original;
    let has_gpu = request.has_gpu;
    let destination = Destination::new(request.output, original)?;
    // This refuses a model that cannot be rewritten, before any device is touched. Without a GPU
    // nothing shows a wrong output, so every rule that applies is wanted.
    let changing = rewriter.changing(When::Always)?;
    let is_wanted = (changing.iter()).any(|rule| !has_gpu || request.with.contains(rule));

    let on_cpu = trials.check_on(&original.file.path, Accelerator::Cpu)?;
    let judge = GpuJudge::after(&on_cpu);
    let mut outcome = Outcome {
        original_sha256: original.file.sha256.clone(),
        ..Outcome::default()
    };
    if has_gpu {
        outcome.before = trials.check_on(&original.file.path, Accelerator::Gpu)?;
        outcome.remaining = outcome::obstacles(&outcome.before, judge);
        // The search for a wrong node is slow, and only the original's is reported.
        trials.request.checks.skips_nodes = true;
    } else {
        let (before, obstacles) = outcome::predict(&original.model);
        outcome.prediction = Some(Prediction {
            before,
            after: None,
        });
        outcome.remaining = obstacles;
    }
    outcome.caveats = Vec::from_iter(further_rules(rewriter, &outcome.before)?);
    if outcome.remaining.is_empty() && !is_wanted {
        outcome.conclusion = Conclusion::NothingToFix;
        return Ok(outcome);
    }
    if let Some(obstacle) = on_cpu.iter().find_map(obstacle_to_any_proof) {
        outcome.remaining.insert(0, obstacle);
        return Ok(outcome);
    }

    let search = Search {
        rewriter,
        trials: &trials,
        destination: &destination,
        judge,
        before: &outcome.before,
        say: request.say,
    };
    let proved;
    (proved, outcome.dropped_rules) = search.run()?;
    let Some(proved) = proved else {
        return Ok(outcome);
    };
    let was_right = judge.all(&outcome.before).is_ok();
    if was_right && !is_wanted && delegation(&proved.on_gpu) <= delegation(&outcome.before) {
        let useless = proved.changes.iter().map(|change| DroppedRule {
            name: change.rule.name,
            reason: "The GPU takes no more of the rewritten model than of the original.".to_owned(),
        });
        outcome.dropped_rules.extend(useless);
        return Ok(outcome);
    }

    let output = destination.put_in_place(proved.draft)?;
    outcome.rules = proved.changes.iter().map(Into::into).collect();
    outcome.rewrite_seconds = Some(proved.rewrite_time.as_secs_f64());
    outcome.cpu_proof = Some(proved.cpu_proof);
    if has_gpu {
        // The output is right now, so these replace the advice to try further rules.
        outcome.caveats = Vec::from_iter(proved.on_gpu.into_iter().flat_map(|it| it.audit.caveats));
        outcome.caveats.dedup();
        (request.say)("measuring the speed before and after");
    }
    conclude(outcome, &original.file.path, output, &trials, judge)
}

/// Finds out what remains in the model that was written: by measuring it, or else by prediction.
fn conclude(
    mut outcome: Outcome,
    original: &Path,
    output: PathBuf,
    trials: &Trials,
    judge: GpuJudge,
) -> Result<Outcome> {
    if let Some(prediction) = &mut outcome.prediction {
        let (after, obstacles) = outcome::predict(&Model::open(&output)?);
        prediction.after = Some(after);
        outcome.remaining = obstacles;
    } else {
        let name = output.display();
        (outcome.before, outcome.after) =
            (trials.measure_both(original, &output)).with_context(|| {
                format!("{name} is checked and written, but its speed is not measured")
            })?;
        outcome.remaining = outcome::obstacles(&outcome.after, judge);
    }
    outcome.conclusion = if outcome.remaining.is_empty() {
        Conclusion::Fixed
    } else {
        Conclusion::PartlyFixed
    };
    outcome.output = Some(output);
    Ok(outcome)
}

/// Names the rules that apply and may help, but that nothing here shows to be needed.
fn further_rules(rewriter: &Rewriter, on_gpu: &[CellResult]) -> Result<Option<String>> {
    let is_wrong = |cell: &CellResult| cell.verdict() == Verdict::WrongOutput;
    let (kind, condition) = match on_gpu {
        [] => (When::Fp16Fails, "if the output turns out wrong in fp16"),
        cells if cells.iter().any(is_wrong) => (
            When::OnRequest,
            "if your program can use other types for the inputs and outputs",
        ),
        _ => return Ok(None),
    };
    let names = Vec::from_iter(rewriter.further(kind)?.iter().map(|rule| rule.name));
    Ok((!names.is_empty()).then(|| format!("{condition}, try --with {}", names.join(","))))
}

/// How much the GPU takes: the cells that it takes whole, and then the sum of its shares of nodes.
fn delegation(cells: &[CellResult]) -> (usize, f64) {
    let audits = || cells.iter().map(|cell| &cell.audit);
    let whole = audits().filter(|audit| audit.full_delegation == Some(true));
    let counts = audits().filter_map(|audit| audit.delegated_ops.zip(audit.total_ops));
    let shares = counts.map(|(taken, total)| f64::from(taken) / f64::from(total));
    (whole.count(), shares.sum())
}

/// A rewrite is proved against the original on the CPU, which must give something to compare.
fn obstacle_to_any_proof(on_cpu: &CellResult) -> Option<Obstacle> {
    let audit = &on_cpu.audit;
    let (problem, remedy) = match audit.verdict() {
        _ if !audit.runs => ("does not run on the CPU", audit.advice.clone()),
        Verdict::WrongOutput if audit.generation.is_none() => (
            "gives no useful output on the CPU",
            Some("give it real inputs with --data or --input".to_owned()),
        ),
        _ => return None,
    };
    let error = proof::error_of(audit);
    let reason = format!("the model {problem}, so no rewrite can be checked: {error}");
    Some(Obstacle {
        remedy,
        ..Obstacle::because(reason)
    })
}
