//! Runs the original, and repairs it first if it is broken on the CPU.

use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;

use super::checked::Checked;
use super::proof;
use super::prover::{Baseline, Candidate, ModelFile, Workbench};
use super::trials::Unplannable;
use crate::record::{Audit, OutputCheck};
use crate::rewrite::{Change, Recipe, When};

/// A model that has run on the CPU, and not yet on the accelerator.
struct OnCpu {
    recipe: Recipe,
    changes: Vec<Change>,
    file: ModelFile,
    cells: Vec<Checked>,
}

/// Returns the original, and its repair if it needs one and the rules give one.
pub fn establish(bench: Workbench) -> Result<(Baseline, Option<Baseline>)> {
    let path = &bench.rewriter.original.file.path;
    let original = OnCpu {
        recipe: bench.rewriter.recipe(&[]),
        changes: Vec::new(),
        file: ModelFile::Original(path.clone()),
        cells: bench.trials.check_on_cpu(path, None)?,
    };
    let repaired = repair(bench, &original)?;
    if poor_reply(&repaired.as_ref().unwrap_or(&original).cells).is_some() {
        bench.trials.skip_replies();
    }
    let original = on_target(bench, original, "the original")?;
    let repaired = repaired.map(|model| on_target(bench, model, "the repaired model"));
    Ok((original, repaired.transpose()?))
}

fn on_target(bench: Workbench, model: OnCpu, subject: &str) -> Result<Baseline> {
    let trial = bench.check_on_target(model.file.path(), subject)?;
    Ok(Baseline {
        candidate: Candidate {
            recipe: model.recipe,
            changes: model.changes,
            withheld: Vec::new(),
            trial: Rc::new(trial),
        },
        on_cpu: model.cells,
        file: model.file,
    })
}

fn repair(bench: Workbench, original: &OnCpu) -> Result<Option<OnCpu>> {
    if !original.cells.iter().any(is_broken) {
        return Ok(None);
    }
    let began = Instant::now();
    let rewriter = bench.rewriter;
    let recipe = rewriter.recipe(&rewriter.rules(When::CpuFails));
    let rewritten = rewriter.rewrite(&recipe)?;
    if rewritten.changes.is_empty() {
        return Ok(None);
    }
    let names = Vec::from_iter(rewritten.changes.iter().map(|change| change.rule.name));
    let names = names.join(", ");
    (bench.say)(&format!(
        "the original is broken on the CPU; trying {names}"
    ));
    let file = bench.write(&rewritten, began)?;
    match check_repair(bench, &file, original) {
        Ok(Some(cells)) => Ok(Some(OnCpu {
            recipe,
            changes: rewritten.changes,
            file,
            cells,
        })),
        Err(error) if !error.is::<Unplannable>() => Err(error),
        _ => {
            (bench.say)("that does not repair it");
            Ok(None)
        }
    }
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
    original: &OnCpu,
) -> Result<Option<Vec<Checked>>> {
    // A graph must keep every number that the original does give. A language model's numbers depend
    // on its template, which is one of the things that are repaired.
    let is_graph = !bench.rewriter.original.is_language_model();
    let has_numbers = is_graph
        && original
            .cells
            .iter()
            .any(|cell| cell.result.verdict().works());
    let reference = has_numbers.then(|| original.file.path());
    let on_cpu = bench.trials.check_on_cpu(file.path(), reference)?;
    if has_numbers && proof::on_cpu(&on_cpu, &original.cells)?.is_err() {
        return Ok(None);
    }
    let is_no_worse = |(new, old): (&Checked, &Checked)| {
        let runs = new.result.audit.runs || !new.is_chosen;
        runs && (!new.result.audit.is_failure() || old.result.audit.is_failure())
    };
    let is_mended = on_cpu.iter().zip(&original.cells).all(is_no_worse);
    Ok(is_mended.then_some(on_cpu))
}
