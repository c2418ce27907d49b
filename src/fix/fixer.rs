//! The loop of `bench fix`: run the model, rewrite it, prove the result, and drop what fails.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::destination::{Destination, Draft};
use super::narrowing::narrow;
use super::outcome::{self, Conclusion, DroppedRule, Obstacle, Outcome, Prediction};
use super::proof::{self, CpuProof, GpuJudge, Rejection};
use super::trials::Trials;
use crate::model::Model;
use crate::plan::subject::Subject;
use crate::plan::{Cell, Options};
use crate::record::{Accelerator, Side, Verdict};
use crate::result::CellResult;
use crate::rewrite::{self, Change, RULES, Rule, When};
use crate::runtime::digest::sha256_of;
use crate::transport::Fault;

/// The seeded inputs on which the two models must agree, unless the user gives data.
const SAMPLES: NonZeroU32 = NonZeroU32::new(4).unwrap();
/// What a language model scores, unless the user gives a text.
const SCORED_TEXT: &str = include_str!("scored_text.txt");

pub struct Request<'a> {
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

/// A rewritten model that passed its proofs.
struct Proved {
    changes: Vec<Change>,
    draft: Draft,
    rewrite_time: Duration,
    cpu_proof: CpuProof,
    on_gpu: Vec<CellResult>,
}

/// `None` stands for the original, when no rule changes it and its output is right.
type Attempt = Result<Option<Proved>, Rejection>;

struct Fixer<'a> {
    request: Request<'a>,
    trials: Trials<'a>,
    original: Arc<Subject>,
    shapes: BTreeMap<String, Vec<usize>>,
    destination: Destination,
    judge: GpuJudge,
    outcome: Outcome,
}

pub fn fix(request: Request, mut trials: Trials) -> Result<Outcome> {
    let original = request.cells[0].subject.clone();
    let mut shapes = BTreeMap::new();
    for (name, shape) in request
        .cells
        .iter()
        .flat_map(|cell| &cell.conditions.shapes)
    {
        let other = shapes.insert(name.clone(), shape.clone());
        ensure!(
            other.is_none_or(|other| other == *shape),
            "a fixed model has one size for each input, so give --shape only once for {name}"
        );
    }
    let text = tempfile::NamedTempFile::new()?;
    if original.is_language_model() && trials.options.text.is_none() {
        std::fs::write(&text, SCORED_TEXT)?;
        trials.options.text = Some(text.path().to_owned());
    }
    let fixer = Fixer {
        destination: Destination::new(request.output, &original)?,
        outcome: Outcome {
            original_sha256: original.file.sha256.clone(),
            ..Outcome::default()
        },
        request,
        trials,
        original: original.clone(),
        shapes,
        judge: GpuJudge::default(),
    };
    // Whatever error a changed file caused, the change is the thing to report.
    fixer.run().or_else(|error| {
        check_unchanged(&original)?;
        Err(error)
    })
}

impl Fixer<'_> {
    fn run(mut self) -> Result<Outcome> {
        // This refuses a model that cannot be rewritten before any device is touched.
        let changing = self.changing(&self.rules(false))?;
        let check_original = |accelerator| {
            let options = self.trials.options(&self.original.file.path, accelerator);
            self.trials.check(&self.trials.plan(&options)?)
        };
        let on_cpu = check_original(Accelerator::Cpu)?;
        let mut replies = on_cpu.iter().flat_map(|cell| &cell.audit.generation);
        self.judge.ignores_replies = replies.any(|replies| replies.problem.is_some());
        if self.request.has_gpu {
            self.outcome.before = check_original(Accelerator::Gpu)?;
            self.outcome.remaining = outcome::obstacles(&self.outcome.before, self.judge);
            // The search for a wrong node is slow, and only the original's is reported.
            self.trials.options.no_search = true;
        } else {
            let (before, obstacles) = outcome::predict(&self.original.model);
            self.outcome.prediction = Some(Prediction {
                before,
                after: None,
            });
            self.outcome.remaining = obstacles;
        }
        // Without a GPU nothing shows a wrong output, so every rule that applies is wanted.
        let is_wanted =
            (changing.iter()).any(|rule| !self.request.has_gpu || self.request.with.contains(rule));
        self.note_optional_rules()?;
        if self.outcome.remaining.is_empty() && !is_wanted {
            self.outcome.conclusion = Conclusion::NothingToFix;
            return Ok(self.outcome);
        }
        if let Some(obstacle) = on_cpu.iter().find_map(obstacle_to_any_proof) {
            self.outcome.remaining.insert(0, obstacle);
            return Ok(self.outcome);
        }
        match self.search()? {
            Some(proved) if is_wanted || self.is_better(&proved) => self.write(proved),
            Some(proved) => {
                let reason = "The GPU takes no more of the rewritten model than of the original.";
                let dropped = proved.changes.iter().map(|change| DroppedRule {
                    name: change.rule.name,
                    reason: reason.to_owned(),
                });
                self.outcome.dropped_rules.extend(dropped);
                Ok(self.outcome)
            }
            None => Ok(self.outcome),
        }
    }

    fn rules(&self, for_fp16: bool) -> Vec<&'static Rule> {
        let is_chosen = |rule: &&'static Rule| {
            let is_usual = rule.when == When::Always || (for_fp16 && rule.when == When::Fp16Fails);
            (is_usual || self.request.with.contains(rule)) && !self.request.without.contains(rule)
        };
        RULES.iter().copied().filter(is_chosen).collect()
    }

    /// Those of `rules` that change the model.
    fn changing(&self, rules: &[&'static Rule]) -> Result<Vec<&'static Rule>> {
        let rewritten = rewrite::rewrite(&self.original.file.path, rules, &self.shapes)?;
        Ok(rewritten.changes.iter().map(|change| change.rule).collect())
    }

    /// Names the rules that apply and may help, but that nothing here shows to be needed.
    fn note_optional_rules(&mut self) -> Result<()> {
        let Request {
            with,
            without,
            has_gpu,
            ..
        } = self.request;
        let is_wrong = |cell: &CellResult| cell.verdict() == Verdict::WrongOutput;
        let (when, condition) = match has_gpu {
            false => (When::Fp16Fails, "if the output turns out wrong in fp16"),
            true if self.outcome.before.iter().any(is_wrong) => {
                (When::OnRequest, "if the output stays wrong")
            }
            true => return Ok(()),
        };
        let is_optional =
            |rule: &&Rule| rule.when == when && !with.contains(rule) && !without.contains(rule);
        let usual = self.rules(false);
        let rules = RULES
            .iter()
            .copied()
            .filter(|rule| is_optional(rule) || usual.contains(rule));
        let optional = self
            .changing(&Vec::from_iter(rules))?
            .into_iter()
            .filter(is_optional);
        let names = Vec::from_iter(optional.map(|rule| rule.name)).join(",");
        if !names.is_empty() {
            self.outcome
                .caveats
                .push(format!("{condition}, try --with {names}"));
        }
        Ok(())
    }

    fn search(&mut self) -> Result<Option<Proved>> {
        let mut rules = self.rules(false);
        let mut attempt = self.attempt(&rules)?;
        if attempt
            .as_ref()
            .is_err_and(|rejection| rejection.is_wrong_on_gpu)
            && self.changing(&self.rules(true))?.len() > self.changing(&rules)?.len()
        {
            rules = self.rules(true);
            attempt = self.attempt(&rules)?;
        }
        let rejection = match attempt {
            Ok(proved) => return Ok(proved),
            Err(rejection) => rejection,
        };
        let narrowed = narrow(&self.changing(&rules)?, &rejection, |without| {
            let others = rules.iter().copied().filter(|rule| !without.contains(rule));
            self.attempt(&Vec::from_iter(others))
        })?;
        let dropped = narrowed
            .dropped
            .into_iter()
            .map(|(rule, rejection)| DroppedRule {
                name: rule.name,
                reason: format!(
                    "The rewritten model {}.",
                    rejection.reason.trim_end_matches('.')
                ),
            });
        self.outcome.dropped_rules.extend(dropped);
        Ok(narrowed.proof.flatten())
    }

    /// Rewrites the original with `rules`, and proves the result. The outer error is a lab fault.
    fn attempt(&self, rules: &[&'static Rule]) -> Result<Attempt> {
        let (original, began) = (&self.original.file, Instant::now());
        let rewritten = rewrite::rewrite(&original.path, rules, &self.shapes)?;
        if rewritten.changes.is_empty() {
            return Ok(self.judge.all(&self.outcome.before).map(|()| None));
        }
        let names = Vec::from_iter(rewritten.changes.iter().map(|change| change.rule.name));
        (self.request.say)(&format!("trying the rules {}", names.join(", ")));
        let draft = self.destination.draft()?;
        rewritten.write(&draft.path, &original.sha256)?;
        let rewrite_time = began.elapsed();
        let proofs = self.prove(&draft.path)?;
        check_unchanged(&self.original)?;
        if let Err(rejection) = &proofs {
            (self.request.say)(&format!("the rewritten model {}", rejection.reason));
        }
        Ok(proofs.map(|(cpu_proof, on_gpu)| {
            Some(Proved {
                changes: rewritten.changes,
                draft,
                rewrite_time,
                cpu_proof,
                on_gpu,
            })
        }))
    }

    fn prove(&self, model: &Path) -> Result<Result<(CpuProof, Vec<CellResult>), Rejection>> {
        let trials = &self.trials;
        let is_seeded = !self.original.is_language_model() && trials.options.data.is_none();
        let beside_original = Options {
            reference: Some(self.original.file.path.display().to_string()),
            samples: trials.options.samples.or(is_seeded.then_some(SAMPLES)),
            ..trials.options(model, Accelerator::Cpu)
        };
        let on_cpu = match trials.plan(&beside_original) {
            Ok(plan) => trials.check(&plan)?,
            Err(error) => return Ok(Err(Rejection::because(format!("cannot be run: {error:#}")))),
        };
        let cpu_proof = match proof::on_cpu(&on_cpu, self.original.model.has_quantized_weights()) {
            Ok(cpu_proof) => cpu_proof,
            Err(rejection) => return Ok(Err(rejection)),
        };
        let on_gpu = match self.request.has_gpu {
            true => trials.check(&trials.plan(&trials.options(model, Accelerator::Gpu))?)?,
            false => Vec::new(),
        };
        Ok(self.judge.all(&on_gpu).map(|()| (cpu_proof, on_gpu)))
    }

    fn is_better(&self, proved: &Proved) -> bool {
        let delegation = |cells: &[CellResult]| {
            let audits = || cells.iter().map(|cell| &cell.audit);
            let whole = audits().filter(|audit| audit.full_delegation == Some(true));
            let shares = audits().filter_map(|audit| {
                Some(f64::from(audit.delegated_ops?) / f64::from(audit.total_ops?))
            });
            (whole.count(), shares.sum::<f64>())
        };
        let before = &self.outcome.before;
        self.judge.all(before).is_err() || delegation(&proved.on_gpu) > delegation(before)
    }

    /// Puts the model in place, and measures it in turn with the original.
    fn write(self, proved: Proved) -> Result<Outcome> {
        let (mut outcome, trials) = (self.outcome, self.trials);
        let output = self.destination.put_in_place(proved.draft)?;
        outcome.rules = proved.changes.iter().map(Into::into).collect();
        outcome.rewrite_seconds = Some(proved.rewrite_time.as_secs_f64());
        outcome.cpu_proof = Some(proved.cpu_proof);
        if let Some(prediction) = &mut outcome.prediction {
            let (after, obstacles) = outcome::predict(&Model::open(&output)?);
            (prediction.after, outcome.remaining) = (Some(after), obstacles);
        } else {
            // The output is right now, so no further rule is needed.
            outcome.caveats.clear();
            for caveat in proved
                .on_gpu
                .into_iter()
                .flat_map(|cell| cell.audit.caveats)
            {
                if !outcome.caveats.contains(&caveat) {
                    outcome.caveats.push(caveat);
                }
            }
            (self.request.say)("measuring the speed before and after");
            let original = Some(self.original.file.path.display().to_string());
            let against_original = Options {
                reference: original.clone(),
                against: original,
                ..trials.options(&output, Accelerator::Gpu)
            };
            let cells = (trials.plan(&against_original))
                .and_then(|plan| trials.measure(&plan))
                .with_context(|| {
                    format!(
                        "{} is proved and written, but its speed is not measured",
                        output.display()
                    )
                })?;
            let side = |cell: &CellResult| Some(cell.measurement()?.pairing.as_ref()?.side);
            (outcome.before, outcome.after) =
                (cells.into_iter()).partition(|cell| side(cell) == Some(Side::Base));
            outcome.remaining = outcome::obstacles(&outcome.after, self.judge);
        }
        outcome.conclusion = match outcome.remaining.is_empty() {
            true => Conclusion::Fixed,
            false => Conclusion::PartlyFixed,
        };
        outcome.output = Some(output);
        Ok(outcome)
    }
}

/// A rewrite is proved against the original on the CPU, which must give something to compare.
fn obstacle_to_any_proof(on_cpu: &CellResult) -> Option<Obstacle> {
    let audit = &on_cpu.audit;
    let (problem, remedy) = match audit.verdict() {
        _ if !audit.runs => ("does not run on the CPU", None),
        Verdict::WrongOutput if audit.generation.is_none() => (
            "gives no useful output on the CPU",
            Some("give it real inputs with --data or --input".to_owned()),
        ),
        _ => return None,
    };
    let error = proof::error_of(audit);
    let reason = format!("the model {problem}, so no rewrite can be proved: {error}");
    Some(Obstacle {
        remedy,
        ..Obstacle::because(reason)
    })
}

fn check_unchanged(original: &Subject) -> Result<(), Fault> {
    if sha256_of(&original.file.path).is_ok_and(|now| now == original.file.sha256) {
        return Ok(());
    }
    let path = &original.entry.path;
    Err(Fault::Unusable(format!(
        "{path} was changed or removed while bench was running; run again"
    )))
}
