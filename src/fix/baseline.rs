//! Runs the original, and repairs it first if it is broken on the CPU.

use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;

use super::checked::Checked;
use super::proof;
use super::prover::{Baseline, Candidate, ModelFile, Workbench};
use super::trials::Unplannable;
use crate::record::{Audit, OutputCheck};
use crate::rewrite::When;

/// The original, with its cells on the CPU and on the accelerator.
pub fn of_original(bench: Workbench) -> Result<Baseline> {
    let path = &bench.rewriter.original.file.path;
    let on_cpu = bench.trials.check_on_cpu(path, None)?;
    if poor_reply(&on_cpu).is_some() {
        bench.trials.skip_replies();
    }
    let trial = bench.check_on_target(path, "the original")?;
    Ok(Baseline {
        candidate: Candidate {
            recipe: bench.rewriter.recipe(&[]),
            changes: Vec::new(),
            withheld: Vec::new(),
            trial: Rc::new(trial),
        },
        on_cpu,
        file: ModelFile::Original(path.clone()),
    })
}

/// The original after the rules that mend a model for the CPU. `None` if it needs none, or if they
/// do not help.
pub fn repaired(bench: Workbench, original: &Baseline) -> Result<Option<Baseline>> {
    if !original.on_cpu.iter().any(is_broken) {
        return Ok(None);
    }
    let began = Instant::now();
    let rewriter = bench.rewriter;
    let recipe = rewriter.recipe(&rewriter.rules(When::CpuFails));
    let rewritten = rewriter.rewrite(&recipe)?;
    if rewritten
        .changes
        .iter()
        .all(|it| it.rule.when != When::CpuFails)
    {
        return Ok(None);
    }
    let names = Vec::from_iter(rewritten.changes.iter().map(|change| change.rule.name));
    let names = names.join(", ");
    (bench.say)(&format!(
        "the original is broken on the CPU too; trying {names}"
    ));
    let file = bench.write(&rewritten, began)?;
    let on_cpu = match check_repair(bench, &file, original) {
        Ok(Some(on_cpu)) => on_cpu,
        Err(error) if !error.is::<Unplannable>() => return Err(error),
        _ => {
            (bench.say)("that does not mend it");
            return Ok(None);
        }
    };
    if poor_reply(&on_cpu).is_some() {
        bench.trials.skip_replies();
    }
    let trial = bench.check_on_target(file.path(), "the mended model")?;
    Ok(Some(Baseline {
        candidate: Candidate {
            recipe,
            changes: rewritten.changes,
            withheld: Vec::new(),
            trial: Rc::new(trial),
        },
        on_cpu,
        file,
    }))
}

/// What is wrong with a language model's replies on the CPU, if no fault of the file explains it.
/// A model with random weights replies like that.
pub fn poor_reply(on_cpu: &[Checked]) -> Option<&String> {
    on_cpu.iter().find_map(|cell| {
        let audit = &cell.result.audit;
        let generation = audit.generation.as_ref()?;
        if generation.template_fault.is_some() || has_wrong_signature(audit) {
            return None;
        }
        generation.problem.as_ref()
    })
}

fn has_wrong_signature(audit: &Audit) -> bool {
    let mut sections = audit.sections.iter();
    sections.any(|section| section.output_check == OutputCheck::Wrong)
}

fn is_broken(cell: &Checked) -> bool {
    let audit = &cell.result.audit;
    audit.is_failure() || audit.output_check() >= OutputCheck::Unsettled
}

/// The repaired model's cells on the CPU, if it runs there and has lost nothing.
fn check_repair(
    bench: Workbench,
    file: &ModelFile,
    original: &Baseline,
) -> Result<Option<Vec<Checked>>> {
    // A graph must keep every number that the original does give. A language model's numbers depend
    // on its template, which is one of the things that are repaired.
    let is_graph = !bench.rewriter.original.is_language_model();
    let has_numbers = is_graph
        && original
            .on_cpu
            .iter()
            .any(|cell| cell.result.verdict().works());
    let reference = has_numbers.then(|| original.file.path());
    let on_cpu = bench.trials.check_on_cpu(file.path(), reference)?;
    if has_numbers && proof::on_cpu(&on_cpu, &original.on_cpu)?.is_err() {
        return Ok(None);
    }
    let is_no_worse = |(new, old): (&Checked, &Checked)| {
        let runs = new.result.audit.runs || !new.is_chosen;
        runs && (!new.result.audit.is_failure() || old.result.audit.is_failure())
    };
    let is_mended = on_cpu.iter().zip(&original.on_cpu).all(is_no_worse);
    Ok(is_mended.then_some(on_cpu))
}
