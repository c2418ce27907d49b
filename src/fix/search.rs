//! Looks for a set of rules whose result passes both proofs.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::destination::{Destination, Draft};
use super::narrowing::narrow;
use super::outcome::DroppedRule;
use super::proof::{self, CpuProof, GpuJudge, Rejection};
use super::rewriter::Rewriter;
use super::trials::Trials;
use crate::record::Accelerator;
use crate::result::CellResult;
use crate::rewrite::{Change, Rule, When};

/// The seeded inputs on which the two models must agree, unless the user gives data.
const SAMPLES: NonZeroU32 = NonZeroU32::new(4).unwrap();

/// A rewritten model that passed its proofs.
pub struct Proved {
    pub changes: Vec<Change>,
    pub draft: Draft,
    pub rewrite_time: Duration,
    pub cpu_proof: CpuProof,
    pub on_gpu: Vec<CellResult>,
}

pub struct Search<'a> {
    pub rewriter: &'a Rewriter<'a>,
    pub trials: &'a Trials<'a>,
    pub destination: &'a Destination,
    pub judge: GpuJudge,
    /// The original's cells on the GPU. Without a GPU there are none, and no proof is made there.
    pub before: &'a [CellResult],
    pub say: &'a dyn Fn(&str),
}

impl Search<'_> {
    /// Returns the model that passed, if any, and the rules that had to be dropped.
    pub fn run(&self) -> Result<(Option<Proved>, Vec<DroppedRule>)> {
        let rewriter = self.rewriter;
        let mut kind = When::Always;
        let mut attempt = self.attempt(&rewriter.rules(kind))?;
        if let Err(Rejection::WrongOnGpu(_) | Rejection::OverLimitOnGpu(_)) = attempt
            && !rewriter.further(When::Fp16Fails)?.is_empty()
        {
            kind = When::Fp16Fails;
            attempt = self.attempt(&rewriter.rules(kind))?;
        }
        let rejection = match attempt {
            Ok(proved) => return Ok((proved, Vec::new())),
            Err(rejection) => rejection,
        };
        let (proved, dropped) = narrow(&rewriter.changing(kind)?, &rejection, |without| {
            let mut rules = rewriter.rules(kind);
            rules.retain(|rule| !without.contains(rule));
            self.attempt(&rules)
        })?;
        let dropped = dropped.into_iter().map(|(rule, rejection)| {
            let reason = format!("The rewritten model {rejection}");
            let name = rule.name;
            let reason = format!("{}.", reason.trim_end_matches('.'));
            DroppedRule { name, reason }
        });
        Ok((proved.flatten(), dropped.collect()))
    }

    /// Rewrites the original with `rules`, and proves the result. The outer error is a lab fault.
    /// `None` stands for the original, if no rule changes it and its output is right.
    fn attempt(&self, rules: &[&'static Rule]) -> Result<Result<Option<Proved>, Rejection>> {
        let began = Instant::now();
        let rewritten = self.rewriter.rewrite(rules)?;
        if rewritten.changes.is_empty() {
            return Ok(self.judge.all(self.before).map(|()| None));
        }
        let names = Vec::from_iter(rewritten.changes.iter().map(|change| change.rule.name));
        (self.say)(&format!("trying the rules {}", names.join(", ")));
        let draft = self.destination.draft()?;
        rewritten.write(&draft.path, &self.rewriter.original.file.sha256)?;
        let rewrite_time = began.elapsed();
        let proofs = self.prove(&draft.path);
        self.rewriter.check_original_is_unchanged()?;
        match proofs {
            Ok((cpu_proof, on_gpu)) => Ok(Ok(Some(Proved {
                changes: rewritten.changes,
                draft,
                rewrite_time,
                cpu_proof,
                on_gpu,
            }))),
            Err(error) => {
                let rejection: Rejection = error.downcast()?;
                (self.say)(&format!("the rewritten model {rejection}"));
                Ok(Err(rejection))
            }
        }
    }

    /// The error is a [`Rejection`] if the model is at fault.
    fn prove(&self, model: &Path) -> Result<(CpuProof, Vec<CellResult>)> {
        let trials = self.trials;
        let original = self.rewriter.original;
        let is_seeded = !original.is_language_model() && trials.request.inputs.data.is_none();
        let mut beside_original = trials.request(model, Accelerator::Cpu);
        beside_original.checks.reference = Some(original.file.path.display().to_string());
        beside_original.inputs.samples = trials
            .request
            .inputs
            .samples
            .or(is_seeded.then_some(SAMPLES));
        let plan = trials.plan(&beside_original);
        let plan = plan.map_err(|error| Rejection::Unplannable(format!("{error:#}")))?;
        let is_quantized = original.model.has_quantized_weights();
        let cpu_proof = proof::on_cpu(&trials.check(&plan)?, is_quantized)?;
        let on_gpu = match self.before {
            [] => Vec::new(),
            _ => trials.check_on(model, Accelerator::Gpu)?,
        };
        self.judge.all(&on_gpu)?;
        Ok((cpu_proof, on_gpu))
    }
}
