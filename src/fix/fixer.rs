//! The steps of `bench fix`: run the original, search for a rewrite, write it and measure it.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::checked::Checked;
use super::destination::Destination;
use super::grade::Health;
use super::outcome::{AppliedRule, Conclusion, Outcome, Prediction};
use super::prover::{Candidate, ModelFile, Prover, Workbench};
use super::rewriter::Rewriter;
use super::search::{Findings, Search};
use super::setup::TrialSetup;
use super::trials::Trials;
use super::{baseline, excerpt, faster, obstacles, proof};
use crate::fault::Fault;
use crate::files::digest::sha256_of;
use crate::model::Model;
use crate::plan::Cell;
use crate::record::OutputCheck;
use crate::result::CellResult;
use crate::rewrite::{Rule, When};
use crate::target::Target;

pub struct FixRequest<'a> {
    /// The original's cells on the target.
    pub cells: &'a [Cell],
    pub target: &'static Target,
    pub output: Option<&'a Path>,
    /// Rules to apply besides the usual ones.
    pub with: &'a [&'static Rule],
    pub without: &'a [&'static Rule],
    /// False if the target's part is only to be predicted.
    pub has_accelerator: bool,
    /// Also try the rules that only gain speed.
    pub is_faster_wanted: bool,
    /// Is called with each line of progress.
    pub say: &'a dyn Fn(&str),
}

pub fn fix(request: &FixRequest, setup: &TrialSetup) -> Result<Outcome> {
    let rewriter = Rewriter::new(request.cells, request.target, request.with, request.without)?;
    let outcome = run(request, &rewriter, setup);
    // If the original changed meanwhile, that is reported instead of any other result or error.
    rewriter.check_original_is_unchanged()?;
    outcome
}

fn run(request: &FixRequest, rewriter: &Rewriter, setup: &TrialSetup) -> Result<Outcome> {
    let original = rewriter.original;
    let extension = if original.is_language_model() {
        "fixed.litertlm"
    } else {
        "fixed.tflite"
    };
    let destination = Destination::new(request.output, original, extension)?;
    // This refuses a model that cannot be rewritten, before any device is touched.
    let usual_changes = rewriter.rewrite(&rewriter.usual_recipe())?.changes;
    let trials = Trials::open(setup, request.target, original)?;
    let bench = Workbench {
        rewriter,
        trials: &trials,
        destination: &destination,
        has_accelerator: request.has_accelerator,
        say: request.say,
    };
    let mut outcome = Outcome {
        target: request.target.name,
        original_sha256: original.file.sha256.clone(),
        ..Outcome::default()
    };
    let (mut start, repaired) = baseline::establish(bench)?;
    outcome.before = chosen_results(&start.candidate.trial.cells);
    if let Some(repaired) = repaired {
        start = repaired;
        outcome.is_repaired = true;
    }
    if let Some(problem) = baseline::poor_reply(&start.on_cpu) {
        outcome.caveats.push(format!(
            "the replies are poor on the CPU too ({problem}), so only the scores are checked"
        ));
    }
    let chosen_on_cpu = start.on_cpu.iter().filter(|cell| cell.is_chosen);
    let cpu_obstacles = Vec::from_iter(chosen_on_cpu.clone().filter_map(obstacles::of_cpu_cell));
    let can_be_proved = cpu_obstacles.len() < chosen_on_cpu.count();
    outcome.remaining = cpu_obstacles;
    outcome.remaining.dedup();

    let mut prover = Prover::new(bench, start);
    let mut best = prover.baseline.candidate.clone();
    let mut findings = Findings::default();
    let is_asked_for = usual_changes
        .iter()
        .any(|it| rewriter.is_named_by_user(it.rule));
    // Without an accelerator nothing shows which rules are needed, so all that apply are wanted.
    let has_fault = !best.is_cured() || best.grade().has_large_tensors();
    let needs_search = has_fault || is_asked_for || !request.has_accelerator;
    if can_be_proved && needs_search {
        (best, findings) = Search::run(&mut prover, original.entry.data.is_some())?;
    }
    let mut gains = Vec::new();
    if request.is_faster_wanted && best.grade().worst_health() >= Health::Unsettled {
        let found = faster::speed_up(&mut prover, best)?;
        best = found.best;
        gains = found.gains;
        findings.dropped.extend(found.dropped);
    }

    outcome.rules = best.changes.iter().map(AppliedRule::from).collect();
    for (rule, gain) in gains {
        if let Some(applied) = outcome.rules.iter_mut().find(|it| it.name == rule.name) {
            applied.gain = Some(gain);
        }
    }
    write_and_measure(&mut prover, &best, &mut outcome)?;
    conclude(bench, &best, findings, outcome)
}

fn write_and_measure(prover: &mut Prover, best: &Candidate, outcome: &mut Outcome) -> Result<()> {
    let bench = prover.bench;
    let ModelFile::Draft(draft, rewrite_time) = prover.file_of(&best.recipe)? else {
        return Ok(());
    };
    if let Some(proved) = best.trial.cells.first() {
        let is_proved = proved.result.model.sha256 == Some(sha256_of(&draft.path)?);
        let reason = "the rewritten model changed after it was checked; run again";
        ensure!(is_proved, Fault::Unusable(reason.to_owned()));
    }
    bench.rewriter.check_original_is_unchanged()?;
    let output = bench.destination.put_in_place(&draft)?;
    outcome.rewrite_seconds = Some(rewrite_time.as_secs_f64());
    outcome.cpu_proof = best.trial.cpu_proof.clone();
    outcome.after = chosen_results(&best.trial.cells);

    let original = &bench.rewriter.original.file.path;
    let is_written = || {
        format!(
            "{} is checked and written, but not measured",
            output.display()
        )
    };
    if bench.has_accelerator && bench.trials.can_time() {
        (bench.say)("measuring the speed before and after");
        let sides = bench
            .trials
            .measure_both(original, &output, !outcome.is_repaired);
        let sides = sides.with_context(is_written)?;
        outcome.before = sides.old;
        let proved = std::mem::replace(&mut outcome.after, sides.new);
        // The model has now been checked twice. If the two answers differ, the worse one counts.
        for (measured, proved) in outcome.after.iter_mut().zip(&proved) {
            let answer = proved.audit.output_check();
            if answer > measured.audit.output_check() {
                measured
                    .audit
                    .conclude(answer, proof::reason_of(&proved.audit) + ".");
            }
        }
    } else if bench.has_accelerator {
        bench
            .trials
            .store_check(original)
            .with_context(is_written)?;
        bench.trials.store_check(&output).with_context(is_written)?;
    }
    outcome.output = Some(output);
    Ok(())
}

/// Says what remains, from the same cells that the summary shows, so that the two always agree.
fn conclude(
    bench: Workbench,
    best: &Candidate,
    findings: Findings,
    mut outcome: Outcome,
) -> Result<Outcome> {
    let target = bench.trials.target;
    let original = bench.rewriter.original;
    let cells = match outcome.output {
        Some(_) => &outcome.after,
        None => &outcome.before,
    };
    let mut remaining = obstacles::of_cells(cells, target);
    let checks = Vec::from_iter(cells.iter().map(|cell| cell.audit.output_check()));
    outcome.output_check = overall_check(&checks);
    if outcome.output.is_some() {
        // Those of only the trial are about its haste, and those of only the last measurement are
        // about its other side, the original.
        let trial = best.trial.cells.iter();
        let of_trial = Vec::from_iter(trial.flat_map(|cell| &cell.result.audit.caveats));
        for caveat in cells.iter().flat_map(|cell| &cell.audit.caveats) {
            if of_trial.contains(&caveat) && !outcome.caveats.contains(caveat) {
                outcome.caveats.push(caveat.clone());
            }
        }
    }
    if !bench.has_accelerator {
        let before;
        (before, remaining) = obstacles::predict(&original.model, target);
        let mut after = None;
        if let Some(output) = &outcome.output {
            let count;
            (count, remaining) = obstacles::predict(&Model::open(output)?, target);
            after = Some(count);
        }
        outcome.prediction = Some(Prediction { before, after });
    }
    let model = match &outcome.output {
        Some(output) => &Model::open(output)?,
        None => &*original.model,
    };
    outcome
        .caveats
        .extend(obstacles::large_tensor(model, target));
    let is_moved = !best.recipe.on_cpu.is_empty();
    if is_moved {
        // The delegate's words about the ops that hold those nodes back would only mislead.
        let refused_before = obstacles::of_cells(&outcome.before, target);
        remaining.retain(|it| it.ops.is_empty() || refused_before.contains(it));
    }
    outcome.remaining.extend(remaining);
    for fault in &findings.faults {
        let command = excerpt::command_that_shows(fault, bench.trials, original)?;
        let obstacle = obstacles::of_fault(fault, command, original, target, is_moved);
        outcome.remaining.push(obstacle);
    }
    outcome.dropped_rules = findings.dropped;
    outcome.withheld_rules = findings.withheld.iter().map(Into::into).collect();
    outcome
        .caveats
        .extend(further_rules(bench, outcome.output_check)?);
    outcome.conclusion = match (outcome.output.is_some(), outcome.remaining.is_empty()) {
        (true, true) => Conclusion::Fixed,
        (true, false) => Conclusion::PartlyFixed,
        (false, true) => Conclusion::NothingToFix,
        (false, false) => Conclusion::NotFixed,
    };
    Ok(outcome)
}

/// A model is right only if all its cells are.
fn overall_check(checks: &[OutputCheck]) -> OutputCheck {
    match checks.iter().max() {
        Some(OutputCheck::Right) if checks.contains(&OutputCheck::Unchecked) => {
            OutputCheck::Unsettled
        }
        worst => worst.copied().unwrap_or_default(),
    }
}

fn chosen_results(cells: &[Checked]) -> Vec<CellResult> {
    let chosen = cells.iter().filter(|cell| cell.is_chosen);
    chosen.map(|cell| cell.result.clone()).collect()
}

/// Names the rules that apply and may help, but that only the user can choose.
fn further_rules(bench: Workbench, check: OutputCheck) -> Result<Option<String>> {
    let (kind, condition) = if !bench.has_accelerator {
        (When::Fp16Fails, "if the output turns out wrong in fp16")
    } else if check == OutputCheck::Wrong {
        let condition = "if your program can use other types for the inputs and outputs";
        (When::OnRequest, condition)
    } else {
        return Ok(None);
    };
    let names = Vec::from_iter(bench.rewriter.further(kind)?.iter().map(|rule| rule.name));
    Ok((!names.is_empty()).then(|| format!("{condition}, try --with {}", names.join(","))))
}
