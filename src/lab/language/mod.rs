//! Checks a bundle, with the further launches that this takes.

mod logits;
mod observe;
mod sections;

use anyhow::Result;

use super::launch::LaunchResult;
use super::launch_spec::Launcher;
use crate::audit::generation::{self, Finding, Grounds, Measured, Observed, Sides};
use crate::plan::language::probes_of;
use crate::record::{Audit, GpuApi, OutputCheck};
use crate::runner::wire::Probe;
use observe::{Peer, Peers};

/// How often a launch on WebGPU is repeated before its differences from the CPU are believed.
const MAX_CONFIRMATIONS: usize = 2;

/// Adds the verdict and the quality figures to the audit of the cell's first launch.
pub fn check(launcher: Launcher, first: &mut LaunchResult) -> Result<()> {
    let cell = launcher.cell;
    let entry = &cell.subject.entry;
    let case = cell.case();
    if !launcher.engine.capabilities().outputs {
        if case.reference.is_some() {
            let name = &launcher.engine.info().name;
            let caveat = format!("{name} gives no outputs, so none were compared");
            first.audit.caveats.push(caveat);
        }
        return Ok(());
    }
    if !first.audit.runs || !cell.subject.is_checked() {
        return Ok(());
    }
    let probes = probes_of(cell);
    let mut own = observe::remember(launcher, first, &probes)?;
    let mut peers = Peers::observe(launcher, &probes)?;
    let is_judged = entry.check != Some(false);
    let audit = &mut first.audit;
    if is_judged && first.reading.facts.gpu_api == Some(GpuApi::WebGpu) {
        confirm(launcher, &probes, &mut own, &peers, audit)?;
    }
    if generation::breach_of_gate(
        &peers.sides(launcher, &probes, &own),
        &case.bundle.questions,
    )
    .is_some()
    {
        peers.try_base_on_cpu(launcher, &probes, &own)?;
    }
    let sides = peers.sides(launcher, &probes, &own);

    let mut compare = |peer: &Peer| logits::compare(launcher, &own, peer, audit);
    let divergence = peers.first().map(&mut compare).transpose()?.flatten();
    let divergence_from_base = match (&peers.reference, &peers.base) {
        (Some(_), Some(base)) => compare(base)?,
        (None, Some(_)) => divergence,
        (_, None) => None,
    };
    let measured = Measured {
        questions: &case.bundle.questions,
        data: case.digest.as_ref(),
        divergence,
        divergence_from_base,
    };
    generation::record_figures(&sides, &measured, audit);
    if !is_judged {
        return Ok(());
    }

    if let Some(base) = audit.quality.as_mut().and_then(|it| it.base.as_mut())
        && !entry.allow_output_change
    {
        base.breach = generation::breach_of_gate(&sides, measured.questions);
    }
    let findings = generation::judge_probes(&sides, limits_predictions(launcher));
    let not_finite = sections::check(launcher, &probes, findings, audit)?;
    let grounds = Grounds {
        prompts: &generation::prompts(&entry.prompts),
        judges_replies: entry.check_replies != Some(false),
        forks: &observe::forks(launcher, &sides)?,
        has_text: case.text.is_some(),
        questions: measured.questions.len(),
        not_finite,
    };
    generation::conclude(&sides, &grounds, audit);
    Ok(())
}

fn limits_predictions(Launcher { held, cell, .. }: Launcher) -> bool {
    let accelerator = cell.conditions.accelerator;
    let mut budgets = cell.subject.entry.budgets.iter();
    budgets.any(|it| it.applies_to(accelerator, &held.profile.name) && it.limits_predictions())
}

/// On WebGPU the runtime now and then loses a part of the context, above all when the CPU is busy.
/// The runner prevents that only on Linux. It is no fault of the model, so a difference from the CPU
/// counts only if every launch has it.
fn confirm(
    launcher: Launcher,
    probes: &[Probe],
    own: &mut Observed,
    peers: &Peers,
    audit: &mut Audit,
) -> Result<()> {
    let Some(cpu) = peers.cpu.as_ref().and_then(Peer::results) else {
        return Ok(());
    };
    let first_difference = |own: &Observed| -> Result<Option<String>> {
        let sides = Sides {
            reference: None,
            base: None,
            ..peers.sides(launcher, probes, own)
        };
        let findings = generation::judge_probes(&sides, false);
        // Scores that are not finite are believed at once. Those of `decode` hide every other.
        if findings.first().is_some_and(|decode| decode.is_not_finite) {
            return Ok(None);
        }
        let differs = |it: &Finding| it.answer > OutputCheck::Right && !it.is_not_finite;
        if let Some(position) = findings.iter().position(differs) {
            let signature = &probes[position].signature;
            return Ok(Some(format!("{signature} {}", findings[position].reason)));
        }
        if !own.has_finite_scores() {
            return Ok(None);
        }
        let is_rounding = (observe::forks(launcher, &sides)?.iter()).all(|it| it.is_rounding());
        Ok((!is_rounding).then(|| "a reply differs from the CPU's".to_owned()))
    };
    if own.failure.is_some() {
        return Ok(());
    }
    let Some(difference) = first_difference(own)? else {
        return Ok(());
    };
    for attempt in 1..=MAX_CONFIRMATIONS {
        if let Ok(again) = &*observe::again(launcher, probes, attempt)? {
            own.take_better(again, cpu);
        }
        if first_difference(own)?.is_none() {
            audit.caveats.push(format!(
                "in the first launch {difference}, but not in a later one; LiteRT-LM gives such unsteady results on WebGPU when the CPU is busy"
            ));
            break;
        }
    }
    Ok(())
}
