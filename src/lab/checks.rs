//! Checks a cell's output, with the further launches that this takes.

use anyhow::Result;

use super::divergence;
use super::held_device::HeldDevice;
use super::launch::{LaunchResult, LaunchSpec};
use crate::audit::generation;
use crate::audit::parity::{self, Outputs, Tolerance};
use crate::engine::Engine;
use crate::plan::Cell;
use crate::record::{Accelerator, Audit, Conditions, Precision, failure};

pub struct Checker<'a> {
    pub held: &'a HeldDevice<'a>,
    pub cell: &'a Cell,
    pub engine: &'a dyn Engine,
}

impl Checker<'_> {
    /// Adds what the output of `trial`, which ran, shows to its audit.
    pub fn check(&self, trial: &mut LaunchResult) -> Result<()> {
        let is_on_cpu = self.cell.conditions.accelerator == Accelerator::Cpu;
        let reference = if is_on_cpu {
            None
        } else {
            self.reference(&mut trial.audit)?
        };
        if self.cell.subject.is_language_model() {
            self.check_replies(trial, reference);
            return Ok(());
        }
        let Some(outputs) = trial.outputs.take() else {
            return Ok(());
        };
        let audit = &mut trial.audit;
        match reference.and_then(|reference| reference.outputs) {
            Some(reference) => self.check_parity(&outputs, &reference, audit)?,
            None => audit.caveats.extend(outputs.oddities()),
        }
        if outputs.is_degenerate() {
            audit.failure_class = Some(failure::DEGENERATE_OUTPUT.to_owned());
            audit.error = outputs.oddities().into_iter().next();
        }
        Ok(())
    }

    pub fn on_cpu(&self) -> Conditions {
        Conditions {
            accelerator: Accelerator::Cpu,
            precision: None,
            ..self.cell.conditions.clone()
        }
    }

    pub fn tolerance(&self, conditions: &Conditions) -> Tolerance {
        Tolerance::of(conditions, self.cell.subject.model.has_quantized_weights())
    }

    fn reference(&self, audit: &mut Audit) -> Result<Option<LaunchResult>> {
        if self.cell.subject.model.is_precompiled() {
            audit.caveats.push("the output was not compared with the CPU's, which cannot run a model compiled for an NPU".to_owned());
            return Ok(None);
        }
        // Only the replies are wanted, so a language model's timed turn is made as short as can be.
        let cpu = self.on_cpu();
        let cpu = Conditions {
            prefill_tokens: cpu.prefill_tokens.map(|_| 1),
            decode_tokens: cpu.decode_tokens.map(|_| 1),
            ..cpu
        };
        let reference = LaunchSpec::check(self.cell, self.engine, "reference on the CPU", &cpu)
            .run(self.held)?;
        if !reference.audit.runs {
            let error = reference
                .audit
                .error
                .as_deref()
                .unwrap_or("no reason given");
            audit.caveats.push(format!(
                "the output was not compared with the CPU's, where the model does not run: {error}"
            ));
        }
        Ok(Some(reference).filter(|reference| reference.audit.runs))
    }

    fn check_replies(&self, trial: &mut LaunchResult, reference: Option<LaunchResult>) {
        let prompts = generation::prompts(&self.cell.subject.entry.prompts);
        let cpu_replies = reference
            .map(|reference| reference.reading.report.replies)
            .unwrap_or_default();
        let (replies, failed) = (
            &trial.reading.report.replies,
            trial.reading.check_failure.as_deref(),
        );
        let check = generation::check(&prompts, replies, &cpu_replies, failed);
        let audit = &mut trial.audit;
        if check.problem.is_some() {
            let class = if failed.is_some() {
                failure::RUN_ERROR
            } else {
                failure::DEGENERATE_OUTPUT
            };
            audit.failure_class = Some(class.to_owned());
            audit.error = failed.map(String::from).or_else(|| check.problem.clone());
        } else if replies
            .iter()
            .zip(&cpu_replies)
            .any(|(reply, cpu_reply)| reply != cpu_reply)
        {
            audit.caveats.push(
                "a reply is worded differently from the CPU's; rounding alone can do that"
                    .to_owned(),
            );
        }
        audit.generation = Some(check);
    }

    fn check_parity(
        &self,
        outputs: &Outputs,
        reference: &Outputs,
        audit: &mut Audit,
    ) -> Result<()> {
        let conditions = &self.cell.conditions;
        let mut found = parity::compare(outputs, reference, self.tolerance(conditions));
        if !found.output_match {
            if conditions.accelerator == Accelerator::Gpu
                && conditions.precision != Some(Precision::Fp32)
            {
                let in_fp32 = Conditions {
                    precision: Some(Precision::Fp32),
                    ..conditions.clone()
                };
                let retried = LaunchSpec::check(self.cell, self.engine, "trying fp32", &in_fp32)
                    .run(self.held)?;
                let outputs = retried.outputs.filter(|_| retried.audit.runs);
                found.fp32_cures = outputs.map(|outputs| {
                    parity::compare(&outputs, reference, self.tolerance(conditions)).output_match
                });
            }
            match divergence::search(self)? {
                Ok(node) => found.first_divergence = Some(node),
                Err(why) => audit
                    .caveats
                    .push(format!("no first diverging node was found: {why}")),
            }
        }
        audit.parity = Some(found);
        Ok(())
    }
}
