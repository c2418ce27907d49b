//! Gathers the proof for the verdict on a graph's outputs, with the further launches that it takes.

use std::rc::Rc;

use anyhow::Result;

use super::launch_spec::{Launcher, Wanted};
use super::nodes::{self, MaybeChecked};
use crate::audit::quality::{Check, Distance, Judge, Nodes, Other, Proof, computes_with_choices};
use crate::audit::title;
use crate::data::Outputs;
use crate::plan::OutputSource;
use crate::record::{Accelerator, Audit, Conditions, OutputCheck, Precision};
use crate::runner::seeded;

pub struct GraphCheck<'a> {
    pub launcher: Launcher<'a>,
    pub check: &'a Check<'a>,
    /// The quantised ports of the model, if its delegate is known to ignore such ports.
    pub ignored_ports: Vec<String>,
}

impl GraphCheck<'_> {
    pub fn conclude(&self, audit: &mut Audit) -> Result<()> {
        let check = self.check;
        match (&check.cpu, &check.reference) {
            // The reference is the model that it was compiled from, and takes the CPU's place.
            (Some(_), Some(source)) if self.has_source_model() => {
                self.on_accelerator(source, audit)?
            }
            (Some(cpu), _) => {
                self.on_accelerator(cpu, audit)?;
                check.judge_against_reference(audit);
            }
            (None, _) => check.judge_against_reference(audit),
        }
        check.finish(audit);
        Ok(())
    }

    /// Why the outputs fail the comparison with the base of `--against`, if they do.
    pub fn breach_of_gate(&self) -> Result<Option<String>> {
        let cell = self.launcher.cell;
        let (Some(base), Some(counterpart)) = (&self.check.base, &cell.case().base) else {
            return Ok(None);
        };
        if cell.subject.entry.allow_output_change {
            return Ok(None);
        }
        let is_same_model = matches!(&counterpart.source, OutputSource::Model(old, _) if old.file.sha256 == cell.subject.file.sha256);
        if !is_same_model {
            return Ok(self.check.breach_by_new_model());
        }
        let judge = self.judge();
        if base.needs_no_explanation(judge) {
            return Ok(None);
        }
        let on_cpu = self
            .launcher
            .produce("reference on the CPU", &self.launcher.cpu_conditions())?;
        let no_names = Default::default();
        let cpu = Other::compare(self.check.own, "cpu", &on_cpu, &no_names, false)?;
        let sensitivity = self.sensitivity(&cpu)?;
        Ok(self
            .check
            .breach_by_new_runtime(judge, sensitivity.as_deref()))
    }

    fn has_source_model(&self) -> bool {
        let cell = self.launcher.cell;
        let source = cell
            .case()
            .reference
            .as_ref()
            .map(|reference| &reference.source);
        cell.subject.model.is_precompiled() && matches!(source, Some(OutputSource::Model(..)))
    }

    fn judge(&self) -> Judge {
        let cell = self.launcher.cell;
        let arithmetic = nodes::arithmetic(cell, &cell.conditions);
        let in_8_bits = arithmetic.rounding_to_8_bits();
        let mut judge = Judge::new(self.check.other_model.min_cosine, in_8_bits.into());
        judge.has_choices = computes_with_choices(arithmetic.graph);
        judge.has_real_inputs = self.check.data.is_some();
        judge
    }

    fn on_accelerator(&self, cpu: &Other, audit: &mut Audit) -> Result<()> {
        if let Some(why) = cpu.obstacle() {
            let reason = format!("The output was not compared with the CPU's: {why}.");
            audit.conclude(OutputCheck::Unchecked, reason);
            return Ok(());
        }
        let conditions = &self.launcher.cell.conditions;
        let mut proof = Proof {
            outputs: cpu,
            nodes: Nodes::Hidden,
            copy: None,
            sensitivity: None,
            judge: self.judge(),
            place: title(conditions.accelerator),
        };
        // No precision and no node is to blame for what the delegate never reads or writes.
        if !self.ignored_ports.is_empty() && !cpu.needs_no_explanation(proof.judge) {
            proof.conclude_ignored_ports(self.check, &self.ignored_ports, audit);
            return Ok(());
        }

        let samples = proof.samples_to_check(
            self.launcher.cell.case().samples.count,
            seeded::KINDS as usize,
        );
        let checked = self.check_nodes("checking each node", conditions, audit, &samples)?;
        let verdict;
        let mut copy = None;
        match checked.as_deref() {
            None => {}
            Some(Err(why)) => proof.nodes = Nodes::Skipped(why),
            Some(Ok(checked)) => {
                verdict = if proof.own_outputs_pass() {
                    checked.verdict.clone()
                } else {
                    checked.verdict.with_harmful_overflows()
                };
                proof.nodes = Nodes::Checked(&verdict);
                proof.judge.nodes_are_right = verdict.is_right();
                if let Some(outputs) = &checked.copy {
                    copy = Some(cpu.distances_of_run(outputs, self.check.own, Some(&samples))?);
                }
            }
        }
        proof.copy = copy.as_deref();
        let has_wrong_nodes =
            matches!(proof.nodes, Nodes::Checked(nodes) if !nodes.wrong.is_empty());
        let nudged;
        let is_finite = |copy: &[Distance]| copy.iter().all(Distance::is_finite);
        if proof.judge.nodes_are_right && proof.copy.is_some_and(is_finite) {
            proof.sensitivity = proof.copy;
        } else if !has_wrong_nodes && !cpu.needs_no_explanation(proof.judge) {
            nudged = self.sensitivity(cpu)?;
            proof.sensitivity = nudged.as_deref();
        }
        let mut fp32_cures = None;
        if has_wrong_nodes || proof.outputs_are_wrong() {
            fp32_cures = self.fp32_cures(&proof, audit, &samples)?;
        }
        proof.conclude(self.check, fp32_cures, audit);
        Ok(())
    }

    /// `None` where there are no nodes to check.
    fn check_nodes(
        &self,
        step: &str,
        conditions: &Conditions,
        audit: &Audit,
        samples: &[u64],
    ) -> Result<Option<MaybeChecked>> {
        if !self.launcher.can_check_nodes() {
            return Ok(None);
        }
        if self.launcher.cell.subject.entry.search == Some(false) {
            return Ok(Some(Rc::new(Err("--no-search skips them".to_owned()))));
        }
        self.launcher
            .check_nodes(step, conditions, audit, samples)
            .map(Some)
    }

    /// Measures what rounding does to the outputs: the CPU runs again, with the rounding of all
    /// nodes put on its inputs. `None` for a model that has no real-valued input.
    fn sensitivity(&self, cpu: &Other) -> Result<Option<Vec<Distance>>> {
        let cell = self.launcher.cell;
        let case = cell.case();
        if !case.input_ports.iter().any(|port| port.encoding.is_real()) {
            return Ok(None);
        }
        let conditions = self.launcher.cpu_conditions();
        let run = |launcher: Launcher| {
            let nudge = nodes::arithmetic(launcher.cell, &cell.conditions).rounding_of_graph();
            let conditions = Conditions {
                accelerator: Accelerator::Cpu,
                precision: None,
                ..launcher.cell.conditions.clone()
            };
            let key = serde_json::json!(["nudged", launcher.key(&conditions), nudge]);
            launcher.held.remembered(key.to_string(), || {
                let step = "measuring the sensitivity to rounding";
                let launch = launcher
                    .spec(step, &conditions, Wanted::NudgedOutputs(nudge))
                    .run()?;
                let tensors = launch.reading.report.outputs;
                Ok(launch
                    .outputs_file
                    .map(|file| Outputs::new(tensors, case.samples.count, file)))
            })
        };
        let nudged = match case.reference.as_ref().map(|reference| &reference.source) {
            Some(OutputSource::Model(source, position)) if self.has_source_model() => self
                .launcher
                .on_other_model(source, *position, &conditions, None, run)?,
            _ => run(self.launcher)?,
        };
        let Some(nudged) = &*nudged else {
            return Ok(None);
        };
        Ok(Some(cpu.distances_of_own_run(nudged, self.check.own)?))
    }

    /// Whether the GPU is right in fp32. `None` where that cannot be tried.
    fn fp32_cures(&self, proof: &Proof, audit: &Audit, samples: &[u64]) -> Result<Option<bool>> {
        let cell = self.launcher.cell;
        let conditions = &cell.conditions;
        if conditions.accelerator != Accelerator::Gpu
            || conditions.precision == Some(Precision::Fp32)
            || !cell.subject.model.format().is_litert()
        {
            return Ok(None);
        }
        let in_fp32 = Conditions {
            precision: Some(Precision::Fp32),
            ..conditions.clone()
        };
        let produced = self.launcher.produce("trying fp32", &in_fp32)?;
        let Some(outputs) = (*produced).as_ref().ok().and_then(|it| it.outputs.as_ref()) else {
            return Ok(None);
        };
        let distances = proof
            .outputs
            .distances_of_run(outputs, self.check.own, None)?;
        if !proof.would_pass(&distances) {
            return Ok(Some(false));
        }
        if !matches!(proof.nodes, Nodes::Checked(nodes) if !nodes.wrong.is_empty()) {
            return Ok(Some(true));
        }
        // The outputs may hide a wrong kernel.
        let checked =
            self.launcher
                .check_nodes("checking each node in fp32", &in_fp32, audit, samples)?;
        Ok((*checked)
            .as_ref()
            .ok()
            .map(|checked| checked.verdict.wrong.is_empty()))
    }
}
