//! The two launches that give the KL divergence: the reference's, and then the cell's.

use anyhow::Result;
use serde_json::json;

use super::super::launch_spec::{Launcher, Wanted};
use super::observe::{self, Peer};
use crate::audit::generation::{Divergence, Observed};
use crate::files::digest::fingerprint;
use crate::plan::language::{self, Work};
use crate::plan::subject::Subject;
use crate::record::{Accelerator, Audit, OutputCheck, SectionCheck};
use crate::runner::wire::{LogitFindings, LogitsTask, ScoredTokens};

/// What one of the two launches is to do.
struct Side<'a> {
    task: LogitsTask,
    /// The engine's scores of the task's known tokens.
    by_engine: &'a ScoredTokens,
}

/// How far the cell's predictions are from the peer's. If that cannot be known, the audit says why.
pub fn compare(
    launcher: Launcher,
    own: &Observed,
    peer: &Peer,
    audit: &mut Audit,
) -> Result<Option<Divergence>> {
    let cell = launcher.cell;
    let case = cell.case();
    let entry = &cell.subject.entry;
    let is_asked = case.reference.is_some()
        || case.base.is_some()
        || case.text.is_some()
        || entry.budgets.iter().any(|it| it.limits_predictions());
    let main = case.bundle.contents.section(SectionCheck::MAIN);
    let is_cheap = main.is_some_and(language::is_small) && entry.search != Some(false);
    if !is_asked && !is_cheap {
        return Ok(None);
    }
    let windows = language::compared_windows(cell, peer.subject(), &own.findings, is_asked);
    let findings = match measure(launcher, own, peer, &windows)? {
        Ok(findings) => findings,
        Err(why) => {
            if is_asked {
                let name = &peer.name;
                (audit.caveats).push(format!("there is no KL divergence from {name}: {why}"));
            }
            return Ok(None);
        }
    };
    let Some(tokens) = findings.not_finite_after else {
        return Ok(Divergence::of(&findings));
    };
    // On an accelerator the engine has options of its own, which may avoid this.
    let is_on_cpu = cell.conditions.accelerator == Accelerator::Cpu;
    let answer = if is_on_cpu {
        OutputCheck::Wrong
    } else {
        OutputCheck::Unsettled
    };
    let words = format!("decode gives logits that are NaN or infinite after {tokens} tokens");
    if entry.check == Some(false) {
        audit.caveats.push(words);
    } else {
        audit.conclude(answer, format!("The signature {words}."));
    }
    Ok(None)
}

fn measure(
    launcher: Launcher,
    own: &Observed,
    peer: &Peer,
    windows: &[Vec<i32>],
) -> Result<Result<LogitFindings, String>> {
    let sides = || {
        let theirs = peer.results().ok_or("it does not run")?;
        if theirs.findings.text_tokens != own.findings.text_tokens {
            return Err("it splits the text into other tokens");
        }
        if windows.iter().all(|window| window.len() < 2) {
            return Err("the text gave fewer than two tokens");
        }
        if launcher.cell.conditions.accelerator == Accelerator::Npu {
            return Err("the runtime gives no logits on an NPU");
        }
        Ok((
            side(&launcher.cell.subject, own, windows)?,
            side(peer.subject(), theirs, windows)?,
        ))
    };
    let (mut ours, mut theirs) = match sides() {
        Ok(sides) => sides,
        Err(why) => return Ok(Err(why.to_owned())),
    };
    let held = launcher.held;
    let their_work = Work::Logits(theirs.task.clone());
    let their_key = peer.launch(launcher, |launcher| Ok(observe::key(launcher, &their_work)))?;
    let key = json!([
        observe::key(launcher, &Work::Logits(ours.task.clone())),
        their_key
    ]);
    let found = held.remembered(key.to_string(), || {
        let folder = held.remembered("the folder for logits".to_owned(), || {
            held.retry_on_disconnect(|| Ok(held.device.scratch("logits")?))
        })?;
        let rows = format!("{folder}/{}", fingerprint(&their_key.to_string()));
        ours.task.reference_rows.clone_from(&rows);
        theirs.task.reference_rows = rows;
        theirs.task.is_reference = true;
        let step = format!("predictions of {}", peer.name);
        match peer.launch(launcher, |launcher| run(launcher, &step, theirs))? {
            Ok(saved) if saved.not_finite_after.is_none() => run(launcher, "KL divergence", ours),
            Ok(_) => Ok(Err("its logits are not finite".to_owned())),
            Err(why) => Ok(Err(why)),
        }
    })?;
    Ok((*found).clone())
}

fn side<'a>(
    subject: &Subject,
    observed: &'a Observed,
    windows: &[Vec<i32>],
) -> Result<Side<'a>, &'static str> {
    let by_engine = observed.probe(0).filter(|probe| probe.scores.is_some());
    let by_engine = by_engine.ok_or("one of the two gives no finite scores")?;
    let task = language::logits_task(subject, windows, &by_engine.tokens)?;
    Ok(Side { task, by_engine })
}

fn run(launcher: Launcher, step: &str, side: Side) -> Result<Result<LogitFindings, String>> {
    let conditions = observe::untimed(&launcher.cell.conditions);
    let work = Work::Logits(side.task);
    let launch = launcher
        .spec(step, &conditions, Wanted::Language(&work))
        .run()?;
    let (true, Some(findings)) = (launch.audit.runs, observe::findings_of(&launch)) else {
        let error = launch.reading.report.error.or(launch.audit.error);
        let error = error.unwrap_or("the runner gave no reason".to_owned());
        return Ok(Err(format!(
            "the decode signature does not run outside the engine: {error}"
        )));
    };
    if !Divergence::is_as_in_the_engine(&findings, side.by_engine) {
        let why = "outside the engine, the decode signature gives other scores than in it";
        return Ok(Err(why.to_owned()));
    }
    Ok(Ok(findings))
}
