//! Tries one recipe at a time: writes its model, proves it on the CPU, and checks it on the
//! accelerator. Recipes that give the same model share one trial.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::checked::Checked;
use super::destination::{Destination, Draft};
use super::grade::{self, Grade};
use super::proof::{self, CpuProof, Rejection};
use super::rewriter::Rewriter;
use super::trials::{Trials, Unplannable};
use crate::record::display::counted;
use crate::rewrite::{Change, NodeAt, Recipe, Rewritten};

/// What the launches of one model showed.
#[derive(Default)]
pub struct Trial {
    /// `None` for the original.
    pub cpu_proof: Option<CpuProof>,
    /// On the accelerator. Empty with `--no-gpu`.
    pub cells: Vec<Checked>,
    pub grade: Grade,
    /// How it is worse than the baseline, so that it must not be written. Completes "The model …".
    pub regression: Option<String>,
}

/// A recipe whose model equals the original on the CPU.
#[derive(Clone)]
pub struct Candidate {
    pub recipe: Recipe,
    pub changes: Vec<Change>,
    /// What its rules would also change, if the values were known.
    pub withheld: Vec<Change>,
    pub trial: Rc<Trial>,
}

/// What the other models are compared with: the original, or its repair if it is broken on the CPU.
pub struct Baseline {
    pub candidate: Candidate,
    pub on_cpu: Vec<Checked>,
    pub file: ModelFile,
}

/// A model on this computer.
#[derive(Clone)]
pub enum ModelFile {
    Original(PathBuf),
    /// With the time that it took to rewrite and write it.
    Draft(Rc<Draft>, Duration),
}

/// Two recipes give the same model if they make the same changes.
#[derive(Clone, PartialEq)]
struct Edits {
    changes: Vec<Change>,
    on_cpu: Vec<NodeAt>,
}

/// What every step of the search needs.
#[derive(Clone, Copy)]
pub struct Workbench<'a> {
    pub rewriter: &'a Rewriter<'a>,
    pub trials: &'a Trials<'a>,
    pub destination: &'a Destination,
    /// False with `--no-gpu`.
    pub has_accelerator: bool,
    /// Is called with each line of progress.
    pub say: &'a dyn Fn(&str),
}

pub struct Prover<'a> {
    pub bench: Workbench<'a>,
    pub baseline: Baseline,
    tried: Vec<(Edits, Result<Rc<Trial>, Rejection>)>,
    /// Only the last draft stays on the disk, since a model may take gigabytes. Any other is written
    /// again when it is needed: a recipe always gives the same bytes.
    last_draft: Option<(Edits, ModelFile)>,
}

impl ModelFile {
    pub fn path(&self) -> &Path {
        match self {
            Self::Original(path) => path,
            Self::Draft(draft, _) => &draft.path,
        }
    }
}

impl Edits {
    fn of(recipe: &Recipe, changes: &[Change]) -> Self {
        Self {
            changes: changes.to_vec(),
            on_cpu: recipe.on_cpu.clone(),
        }
    }
}

impl Candidate {
    pub fn grade(&self) -> &Grade {
        &self.trial.grade
    }

    pub fn is_cured(&self) -> bool {
        self.grade().is_cured() && self.trial.regression.is_none()
    }

    pub fn is_original(&self) -> bool {
        self.changes.is_empty() && self.recipe.on_cpu.is_empty()
    }
}

impl Workbench<'_> {
    /// `began` is when the rewriting did.
    pub fn write(&self, rewritten: &Rewritten, began: Instant) -> Result<ModelFile> {
        let draft = self.destination.draft()?;
        rewritten.write(&draft.path, &self.rewriter.original.file.sha256)?;
        Ok(ModelFile::Draft(Rc::new(draft), began.elapsed()))
    }

    /// Checks a model on the accelerator, if there is one, and says how it did.
    pub fn check_on_target(&self, model: &Path, subject: &str) -> Result<Trial> {
        if !self.has_accelerator {
            return Ok(Trial::default());
        }
        let cells = self.trials.check_on_target(model)?;
        for cell in cells.iter().filter(|cell| cell.is_chosen) {
            let result = &cell.result;
            let mut parts = vec![result.verdict().to_string()];
            parts.extend(result.delegation());
            if result.verdict().works() {
                parts.push(format!("output {}", result.audit.output_check().name()));
            }
            let workload = result
                .conditions
                .workload()
                .map(|words| format!(", {words}"));
            let place = format!(
                "{}{}",
                self.trials.target.name,
                workload.unwrap_or_default()
            );
            (self.say)(&format!("{subject} on the {place}: {}", parts.join(", ")));
        }
        Ok(Trial {
            grade: Grade::of(&cells, self.trials.target),
            cells,
            ..Trial::default()
        })
    }
}

impl<'a> Prover<'a> {
    pub fn new(bench: Workbench<'a>, baseline: Baseline) -> Self {
        let known = &baseline.candidate;
        let edits = Edits::of(&known.recipe, &known.changes);
        Self {
            bench,
            tried: vec![(edits, Ok(known.trial.clone()))],
            baseline,
            last_draft: None,
        }
    }

    /// The outer error is a lab fault.
    pub fn try_recipe(&mut self, recipe: Recipe) -> Result<Result<Candidate, Rejection>> {
        let began = Instant::now();
        let rewritten = self.bench.rewriter.rewrite(&recipe)?;
        let edits = Edits::of(&recipe, &rewritten.changes);
        let known = self.tried.iter().find(|(earlier, _)| *earlier == edits);
        let trial = match known {
            Some((_, trial)) => trial.clone(),
            None => {
                (self.bench.say)(&format!("trying {}", describe(&edits)));
                let file = self.write(&edits, &rewritten, began)?;
                let trial = self.prove(file.path())?.map(Rc::new);
                self.tried.push((edits, trial.clone()));
                trial
            }
        };
        Ok(trial.map(|trial| Candidate {
            recipe,
            changes: rewritten.changes,
            withheld: rewritten.withheld,
            trial,
        }))
    }

    /// The model that a recipe gives. It stays on the disk as long as the result is kept.
    pub fn file_of(&mut self, recipe: &Recipe) -> Result<ModelFile> {
        let began = Instant::now();
        let rewritten = self.bench.rewriter.rewrite(recipe)?;
        self.write(&Edits::of(recipe, &rewritten.changes), &rewritten, began)
    }

    fn write(&mut self, edits: &Edits, rewritten: &Rewritten, began: Instant) -> Result<ModelFile> {
        let baseline = &self.baseline.candidate;
        if *edits == Edits::of(&baseline.recipe, &baseline.changes) {
            return Ok(self.baseline.file.clone());
        }
        if let Some((last, file)) = &self.last_draft
            && last == edits
        {
            return Ok(file.clone());
        }
        self.last_draft = None;
        let file = self.bench.write(rewritten, began)?;
        self.last_draft = Some((edits.clone(), file.clone()));
        Ok(file)
    }

    fn prove(&self, model: &Path) -> Result<Result<Trial, Rejection>> {
        let proved = self.prove_if_plannable(model);
        self.bench.rewriter.check_original_is_unchanged()?;
        let proved = match proved.map_err(anyhow::Error::downcast) {
            Ok(proved) => proved,
            Err(Ok(Unplannable(why))) => Err(Rejection::Unplannable(why)),
            Err(Err(fault)) => return Err(fault),
        };
        if let Err(rejection) = &proved {
            (self.bench.say)(&format!("the rewritten model {rejection}"));
        }
        Ok(proved)
    }

    fn prove_if_plannable(&self, model: &Path) -> Result<Result<Trial, Rejection>> {
        let bench = self.bench;
        let baseline = &self.baseline;
        let on_cpu = bench
            .trials
            .check_on_cpu(model, Some(baseline.file.path()))?;
        let cpu_proof = match proof::on_cpu(&on_cpu, &baseline.on_cpu)? {
            Ok(proof) => proof,
            Err(rejection) => return Ok(Err(rejection)),
        };
        let trial = bench.check_on_target(model, "the rewritten model")?;
        let before = &baseline.candidate.trial.cells;
        Ok(Ok(Trial {
            cpu_proof: Some(cpu_proof),
            regression: grade::regression(&trial.cells, before, bench.trials.target)?,
            ..trial
        }))
    }
}

fn describe(edits: &Edits) -> String {
    let names = Vec::from_iter(edits.changes.iter().map(|change| change.rule.name));
    let mut parts = Vec::new();
    match names.as_slice() {
        [] => {}
        [name] => parts.push(format!("the rule {name}")),
        names => parts.push(format!("the rules {}", names.join(", "))),
    }
    if !edits.on_cpu.is_empty() {
        parts.push(format!(
            "{} on the CPU",
            counted(edits.on_cpu.len(), "node")
        ));
    }
    parts.join(", with ")
}
