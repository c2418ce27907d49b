//! What a reader should know before trusting a run's figures.

use super::advice::{missing_opencl, title};
use super::scope::{Scope, accelerated};
use super::share;
use crate::model::Model;
use crate::parse::{Facts, Program};
use crate::record::display::counted;
use crate::record::{Accelerator, Audit, Metric};

/// The command returns when the GPU has been given its work, not when it has done it.
pub fn times_submission_only(facts: &Facts, accelerator: Accelerator) -> bool {
    facts.program == Some(Program::LitertBenchmarkCommand) && accelerator == Accelerator::Gpu
}

pub fn gather(scope: &Scope, audit: &Audit, model: Option<&Model>) -> Vec<String> {
    let (facts, accelerator) = (scope.facts, scope.accelerator);
    let mut caveats = Vec::new();
    if audit.runs && accelerated(accelerator) && !share::is_shown_at_work(scope) {
        caveats.push(format!(
            "no line shows that the {} ran it; a verbose log would",
            title(accelerator)
        ));
    }
    if let Some(claim) = scope.working().find(|claim| claim.counts_partitions()) {
        let delegate = &claim.delegate;
        caveats.push(format!(
            "the {delegate} lines count compiled partitions, not ops"
        ));
    }
    if let Some(row) = &facts.stated.summary_row {
        caveats.push(format!("this run is the row `{row}` of a summary"));
    }
    if audit.failure_class.is_none() {
        let on_gpu = accelerator == Accelerator::Gpu;
        caveats.extend(missing_opencl(facts).filter(|_| on_gpu).map(String::from));
        let error = facts.errors.best_line.as_ref();
        let error = error.filter(|line| !audit.runs && facts.no_opencl.as_ref() != Some(line));
        caveats.extend(
            error.map(|line| format!("the log has an error that a run may survive: {}", line.text)),
        );
    }
    for provider in &facts.providers {
        let name = &provider.name;
        if provider.fuses {
            caveats.push(format!(
                "{name} fuses each partition into one node, so node counts give no share of the ops"
            ));
        }
        if provider.transfers > 0 {
            let nodes = counted(provider.transfers as usize, "inserted Memcpy node");
            caveats.push(format!(
                "not counted as ops, since they only move data: {nodes} on {name}"
            ));
        }
    }
    if let Some(line) = &facts.ignored_flags {
        caveats.push(format!(
            "the program ignored part of its command line: {}",
            line.text
        ));
    }
    if audit.runs {
        caveats.extend(of_program(scope, model));
        if facts.live
            && facts
                .program
                .is_some_and(|program| program != Program::OnnxRuntime)
        {
            caveats.push("the output was not checked: only the built-in runner can do that".into());
        }
    }
    caveats
}

fn of_program(scope: &Scope, model: Option<&Model>) -> Option<String> {
    let facts = scope.facts;
    if times_submission_only(facts, scope.accelerator) {
        let stated = Metric::LatencyAvgMs.show(*facts.figures.get(&Metric::LatencyAvgMs)?);
        return Some(format!(
            "litert-benchmark's {stated} covers only the submission of work to the GPU, so no latency is given; nor does it check the output"
        ));
    }
    match facts.program? {
        Program::RunModel => Some("run_model's average includes the first run".into()),
        Program::LitertLmCommand => {
            let stated = &facts.stated;
            let context = stated
                .context_length
                .or(model.and_then(Model::context_length));
            let room = context
                .zip(stated.prefill_tokens)
                .map(|(all, prompt)| all.saturating_sub(prompt));
            match (room, stated.decode_tokens?) {
                (Some(room), asked) if room < asked => Some(format!(
                    "the context had room for only {room} of the {asked} tokens that litert-lm says it decoded"
                )),
                (Some(_), _) => None,
                (None, asked) => Some(format!(
                    "litert-lm states the {asked} decode tokens that it asked for; a full context ends the decoding sooner"
                )),
            }
        }
        _ => None,
    }
}
