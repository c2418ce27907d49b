//! A cell's outputs beside those that they are compared with, and the verdict on them.

use std::collections::BTreeMap;
use std::io;

use super::distance::{Distance, UNRELATED, distances};
use super::kind::OutputKind;
use super::summary::describe;
use super::tolerance::{Closeness, Tolerance};
use super::{Produced, language};
use crate::audit::generation::Prompt;
use crate::record::{Audit, DataDigest, FailureClass, Parity};

/// Something that a cell's outputs are compared with.
pub struct Other<'a> {
    /// `cpu`, or a file's name.
    pub(super) name: &'a str,
    /// The error says why it gave nothing.
    pub(super) produced: Result<&'a Produced, &'a str>,
    /// Empty if either side has no outputs.
    pub(super) distances: Vec<Distance>,
}

impl<'a> Other<'a> {
    /// `output_names` gives its names for the outputs of `own`, where they differ.
    pub fn compare(
        own: &Produced,
        name: &'a str,
        produced: &'a Result<Produced, String>,
        output_names: &BTreeMap<String, String>,
    ) -> io::Result<Self> {
        let produced = produced.as_ref().map_err(String::as_str);
        let theirs = produced.ok().and_then(|other| other.outputs.as_ref());
        let mut distances = match own.outputs.as_ref().zip(theirs) {
            Some((ours, theirs)) => distances(ours, theirs, output_names)?,
            None => Vec::new(),
        };
        for output in &mut distances {
            output.kind = own.kinds.get(&output.name).copied().unwrap_or_default();
        }
        Ok(Self {
            name,
            produced,
            distances,
        })
    }
}

pub struct Check<'a> {
    pub own: &'a Produced,
    /// The same model on the CPU, for a cell on an accelerator.
    pub cpu: Option<Other<'a>>,
    pub reference: Option<Other<'a>>,
    /// The old side of `--against`.
    pub base: Option<Other<'a>>,
    pub tolerance: Tolerance,
    /// `None` for seeded inputs.
    pub data: Option<&'a DataDigest>,
    pub prompts: &'a [Prompt],
}

/// An accelerator's wrong outputs, for the search for their cause.
pub struct Mismatch {
    pub outputs: Vec<String>,
    pub worst_sample: u64,
}

impl Check<'_> {
    pub fn judge(&self, audit: &mut Audit) -> Option<Mismatch> {
        let own = self.own;
        if own.outputs.is_none() {
            language::judge(self, audit);
            return None;
        }
        let mismatch = self.judge_against_cpu(audit);
        if let Some(reference) = self.reference.as_ref().filter(|_| mismatch.is_none()) {
            self.judge_against_reference(reference, audit);
        }
        if audit.parity.is_none() {
            audit.caveats.extend_from_slice(&own.oddities);
        }
        // An accelerator may round to zero what is next to zero on the CPU.
        let cpu = self.cpu.as_ref().and_then(|cpu| cpu.produced.ok());
        if own.is_degenerate && (mismatch.is_some() || cpu.is_none_or(|cpu| cpu.is_degenerate)) {
            let error = own.oddities.first().cloned();
            audit.fail(FailureClass::DegenerateOutput, error);
        }
        mismatch
    }

    /// Whether no output of another launch of this cell is wrong. `cpu` was compared with that launch.
    pub fn is_match(&self, cpu: &Other) -> Option<bool> {
        (!cpu.distances.is_empty()).then(|| self.wrong_outputs(cpu).next().is_none())
    }

    fn wrong_outputs<'b>(&self, cpu: &'b Other) -> impl Iterator<Item = &'b Distance> {
        let is_wrong = |output: &&Distance| self.tolerance.against_cpu(output) == Closeness::Wrong;
        cpu.distances.iter().filter(is_wrong)
    }

    fn judge_against_cpu(&self, audit: &mut Audit) -> Option<Mismatch> {
        let cpu = self.cpu.as_ref()?;
        let outputs = &cpu.distances;
        let cpu_oddities = &cpu.produced.ok()?.oddities;
        if outputs.iter().all(|it| it.values == 0 && !it.sizes_differ) {
            let caveat = "the outputs are empty, so nothing was compared with the CPU";
            audit.caveats.push(caveat.to_owned());
            return None;
        }
        let (closeness, worst) = worst(outputs, |output| self.tolerance.against_cpu(output))?;
        let wrong = (closeness == Closeness::Wrong).then_some(worst);
        let mut parity = self.parity(outputs, wrong, self.tolerance.rule_against_cpu());
        for oddity in &mut parity.oddities {
            if cpu_oddities.contains(oddity) {
                *oddity += ", as on the CPU";
            }
        }
        audit.parity = Some(parity);
        if closeness == Closeness::Inconclusive {
            audit.caveats.extend(self.doubt(worst, "the CPU's"));
        }
        if outputs.iter().all(Distance::is_blank) && !self.own.is_degenerate {
            let caveat = "the outputs are all zeros on the CPU too, so their match proves little; give --data with inputs that the model responds to";
            audit.caveats.push(caveat.to_owned());
        }
        wrong.map(|worst| Mismatch {
            outputs: self.wrong_outputs(cpu).map(|it| it.name.clone()).collect(),
            worst_sample: worst.worst_sample.0,
        })
    }

    fn judge_against_reference(&self, reference: &Other, audit: &mut Audit) {
        let outputs = &reference.distances;
        let tolerance = self.tolerance;
        match worst(outputs, |output| tolerance.against_reference(output)) {
            Some((Closeness::Wrong, worst)) => {
                audit.parity = Some(Parity {
                    reference: Some(reference.name.to_owned()),
                    ..self.parity(outputs, Some(worst), tolerance.rule_against_reference())
                });
            }
            Some((Closeness::Inconclusive, worst)) => {
                audit.caveats.extend(self.doubt(worst, "the reference's"));
            }
            _ => {}
        }
    }

    fn parity(&self, outputs: &[Distance], wrong: Option<&Distance>, rule: String) -> Parity {
        let is_finite = outputs.iter().all(Distance::is_finite);
        let max = |figure: fn(&Distance) -> f64| {
            is_finite.then(|| outputs.iter().map(figure).fold(0.0, f64::max))
        };
        Parity {
            output_match: Some(wrong.is_none()),
            max_abs_diff: max(|output| output.max_abs),
            max_rel_diff: max(|output| output.max_rel),
            tolerance: rule,
            oddities: self.own.oddities.clone(),
            worst_output: wrong.map(in_words),
            ..Parity::default()
        }
    }

    fn doubt(&self, output: &Distance, other: &str) -> Option<String> {
        let figures = in_words(output);
        let kind = output.kind;
        match self.data {
            _ if kind == OutputKind::Selection => Some(format!(
                "the selected items differ from {other} ({figures}); near ties between their scores can do that"
            )),
            None => Some(format!(
                "seeded noise cannot settle whether the output is as good as {other} ({figures}); run it on real inputs with --data"
            )),
            Some(_) if kind == OutputKind::Probability && output.max_abs < 0.01 => None,
            Some(_) => Some(format!(
                "the output is further from {other} than rounding usually is ({figures}); if that is too far, set --min-cosine or --min-agreement"
            )),
        }
    }

    /// Whether a mismatch may be only fp16's rounding, amplified. On real inputs, an output that is
    /// unrelated to the CPU's is wrong whatever the cause.
    pub fn may_be_rounding(&self, parity: &Parity) -> bool {
        let mut wrong = self.cpu.iter().flat_map(|cpu| self.wrong_outputs(cpu));
        let is_unrelated = wrong.any(|output| output.relative_error() > UNRELATED);
        parity.fp32_cures == Some(true)
            && parity.oddities.is_empty()
            && (self.data.is_none() || !is_unrelated)
    }

    /// Withdraws a mismatch whose error grew gradually. Some healthy models amplify rounding that
    /// much, above all on noise, while an overflow or a faulty kernel makes the error jump at one node.
    pub fn blame_rounding(&self, audit: &mut Audit) {
        if let Some(parity) = audit.parity.take_if(|parity| self.may_be_rounding(parity)) {
            let next = match self.data {
                None => {
                    "seeded noise cannot settle whether that matters, so run it on real inputs with --data"
                }
                Some(_) => "if that is too much, use --precision fp32, and set --min-cosine",
            };
            audit.caveats.push(format!(
                "no node is faulty and fp32 matches the CPU, but the model amplifies the rounding of fp16 ({}); {next}",
                parity.worst_output.unwrap_or_default()
            ));
        }
    }
}

/// The output with the worst verdict, and among those the largest error.
fn worst(
    outputs: &[Distance],
    judge: impl Fn(&Distance) -> Closeness,
) -> Option<(Closeness, &Distance)> {
    let judged = outputs.iter().map(|output| (judge(output), output));
    let error = |(_, output): &(Closeness, &Distance)| output.relative_error();
    judged.max_by(|one, other| (one.0.cmp(&other.0)).then(error(one).total_cmp(&error(other))))
}

fn in_words(output: &Distance) -> String {
    let name = &output.name;
    match output.summary.oddity() {
        _ if output.sizes_differ => format!("output {name} has another size"),
        Some(oddity) if output.relative_error() >= 1.0 => format!("output {name} {oddity}"),
        _ => format!("output {name}: {}", describe(&output.figures())),
    }
}
