//! What a reader should know before trusting a run's figures.

use super::advice::missing_opencl;
use super::scope::Scope;
use super::{fallback, title};
use crate::model::Model;
use crate::parse::{Facts, Program};
use crate::record::display::counted;
use crate::record::{Accelerator, Audit, Metric};

/// The command returns when the GPU has been given its work, not when it has done it.
pub fn times_submission_only(facts: &Facts, accelerator: Accelerator) -> bool {
    facts.program == Some(Program::LitertBenchmarkCommand) && accelerator == Accelerator::Gpu
}

pub fn gather(scope: &Scope, audit: &Audit) -> Vec<String> {
    let facts = scope.facts;
    let accelerator = scope.accelerator;
    let mut caveats = Vec::new();
    if audit.runs && accelerator != Accelerator::Cpu && !fallback::is_shown_at_work(scope) {
        let name = title(accelerator);
        caveats.push(format!(
            "no line shows that the {name} ran it; a verbose log would"
        ));
    }
    if facts.compiled.is_empty()
        && let Some(claim) = scope.working().find(|claim| claim.counts_partitions())
    {
        let name = &claim.delegate;
        caveats.push(format!(
            "the {name} lines count compiled partitions, not ops"
        ));
    }
    if let Some(row) = &facts.stated.summary_row {
        caveats.push(format!("this run is the row `{row}` of a summary"));
    }
    if facts.npu.on_cpu_device.is_some() {
        caveats.push("OpenVINO ran the model on its CPU device, so there is no NPU speed".into());
    }
    if audit.failure_class.is_none() {
        if let (Accelerator::Gpu, Some(advice)) = (accelerator, missing_opencl(facts)) {
            caveats.push(advice.into());
        }
        let is_news = !audit.runs && facts.errors.best_line != facts.no_opencl;
        if is_news && let Some(line) = &facts.errors.best_line {
            caveats.push("the log has an error that a run may survive: ".to_owned() + &line.text);
        }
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
        caveats.push("the program ignored part of its command line: ".to_owned() + &line.text);
    }
    if audit.runs
        && let Some(program) = facts.program
    {
        caveats.extend(of_program(program, scope));
        if facts.live && program != Program::OnnxRuntime {
            caveats.push("the output was not checked: only the built-in runner can do that".into());
        }
    }
    caveats
}

fn of_program(program: Program, scope: &Scope) -> Option<String> {
    let facts = scope.facts;
    let stated = &scope.facts.stated;
    if times_submission_only(facts, scope.accelerator) {
        let time = Metric::LatencyAvgMs.show(*facts.figures.get(&Metric::LatencyAvgMs)?);
        return Some(format!(
            "litert-benchmark's {time} covers only the submission of work to the GPU, so no latency is given; nor does it check the output"
        ));
    }
    match program {
        Program::RunModel => Some("run_model's average includes the first run".into()),
        Program::LitertLmCommand => {
            let asked = stated.decode_tokens?;
            let context = (stated.context_length).or(scope.model.and_then(Model::context_length));
            let Some((context, prompt)) = context.zip(stated.prefill_tokens) else {
                return Some(format!(
                    "litert-lm states the {asked} decode tokens that it asked for; a full context ends the decoding sooner"
                ));
            };
            let room = context.saturating_sub(prompt);
            (room < asked).then(|| format!(
                "the context had room for only {room} of the {asked} tokens that litert-lm says it decoded"
            ))
        }
        _ => None,
    }
}
