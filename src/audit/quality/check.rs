//! A cell's outputs beside those that they are compared with, and the verdict on them.

use std::collections::BTreeMap;
use std::io;

use super::difference::{Difference, UNRELATED, differences};
use super::kind::Kind;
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
    pub(super) differences: Vec<Difference>,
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
        let differences = match own.outputs.as_ref().zip(theirs) {
            Some((ours, theirs)) => differences(ours, theirs, output_names)?,
            None => Vec::new(),
        };
        Ok(Self {
            name,
            produced,
            differences,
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
            audit.caveats.extend(own.oddities());
        }
        // An accelerator may round to zero what is next to zero on the CPU.
        let cpu = self.cpu.as_ref().and_then(|cpu| cpu.produced.ok());
        if own.is_degenerate() && (mismatch.is_some() || cpu.is_none_or(Produced::is_degenerate)) {
            audit.fail(
                FailureClass::DegenerateOutput,
                own.oddities().into_iter().next(),
            );
        }
        mismatch
    }

    /// Whether `other`, the CPU beside another launch of this cell, shows no wrong output.
    pub fn is_match(&self, other: &Other) -> Option<bool> {
        let is_wrong = |difference| self.closeness_to_cpu(difference) == Closeness::Wrong;
        (!other.differences.is_empty()).then(|| !other.differences.iter().any(is_wrong))
    }

    fn closeness_to_cpu(&self, difference: &Difference) -> Closeness {
        (self.tolerance).against_cpu(difference, self.own.kind(&difference.name))
    }

    fn judge_against_cpu(&self, audit: &mut Audit) -> Option<Mismatch> {
        let cpu = self.cpu.as_ref()?;
        let (found, cpu) = (&cpu.differences, cpu.produced.ok()?);
        if found
            .iter()
            .all(|output| output.values == 0 && !output.sizes_differ)
        {
            let caveat = "the outputs are empty, so nothing was compared with the CPU";
            audit.caveats.push(caveat.to_owned());
            return None;
        }
        let with = |closeness| {
            found
                .iter()
                .filter(move |output| self.closeness_to_cpu(output) == closeness)
        };
        let worst = with(Closeness::Wrong).max_by(by_error);
        let mut parity = self.parity(found, worst, self.tolerance.rule_against_cpu());
        let on_cpu = cpu.oddities();
        for oddity in parity
            .oddities
            .iter_mut()
            .filter(|oddity| on_cpu.contains(oddity))
        {
            *oddity += ", as on the CPU";
        }
        audit.parity = Some(parity);
        let Some(worst) = worst else {
            let unsettled = with(Closeness::Unsettled).max_by(by_error);
            audit
                .caveats
                .extend(unsettled.and_then(|output| self.doubt(output, "the CPU's")));
            return None;
        };
        Some(Mismatch {
            outputs: with(Closeness::Wrong)
                .map(|output| output.name.clone())
                .collect(),
            worst_sample: worst.worst_sample.0,
        })
    }

    fn judge_against_reference(&self, reference: &Other, audit: &mut Audit) {
        let found = &reference.differences;
        let worst = |closeness| {
            let judge = |output: &Difference| {
                (self.tolerance).against_reference(output, self.own.kind(&output.name))
            };
            found
                .iter()
                .filter(|output| judge(output) == closeness)
                .max_by(by_error)
        };
        if let Some(wrong) = worst(Closeness::Wrong) {
            audit.parity = Some(Parity {
                reference: Some(reference.name.to_owned()),
                ..self.parity(found, Some(wrong), self.tolerance.rule_against_reference())
            });
        } else if let Some(unsettled) = worst(Closeness::Unsettled) {
            audit
                .caveats
                .extend(self.doubt(unsettled, "the reference's"));
        }
    }

    fn parity(&self, found: &[Difference], wrong: Option<&Difference>, rule: String) -> Parity {
        let is_finite = (found.iter()).all(|output| !output.is_unbounded && !output.sizes_differ);
        let max = |figure: fn(&Difference) -> f64| {
            is_finite.then(|| found.iter().map(figure).fold(0.0, f64::max))
        };
        Parity {
            output_match: wrong.is_none(),
            max_abs_diff: max(|output| output.max_abs),
            max_rel_diff: max(|output| output.max_rel),
            tolerance: rule,
            oddities: self.own.oddities(),
            worst_output: wrong.map(in_words),
            ..Parity::default()
        }
    }

    fn doubt(&self, output: &Difference, other: &str) -> Option<String> {
        let figures = in_words(output);
        let kind = self.own.kind(&output.name);
        match self.data {
            _ if kind == Kind::Selection => Some(format!(
                "the selected items differ from {other} ({figures}); near ties between their scores can do that"
            )),
            None => Some(format!(
                "seeded noise cannot settle whether the output is as good as {other} ({figures}); run it on real inputs with --data"
            )),
            Some(_) if kind == Kind::Probability && output.max_abs < 0.01 => None,
            Some(_) => Some(format!(
                "the output is further from {other} than rounding usually is ({figures}); if that is too far, set --min-cosine or --min-agreement"
            )),
        }
    }

    /// Whether a mismatch may be only fp16's rounding, amplified. On real inputs, an output that is
    /// unrelated to the CPU's is wrong whatever the cause.
    pub fn may_be_rounding(&self, parity: &Parity) -> bool {
        let mut outputs = self.cpu.iter().flat_map(|cpu| &cpu.differences);
        let is_ruined = outputs.any(|output| {
            self.closeness_to_cpu(output) == Closeness::Wrong && output.relative_error() > UNRELATED
        });
        parity.fp32_cures == Some(true)
            && parity.oddities.is_empty()
            && (self.data.is_none() || !is_ruined)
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

fn by_error(left: &&Difference, right: &&Difference) -> std::cmp::Ordering {
    left.relative_error().total_cmp(&right.relative_error())
}

fn in_words(output: &Difference) -> String {
    let name = &output.name;
    match output.contents.oddity() {
        _ if output.sizes_differ => format!("output {name} has another size"),
        Some(oddity) if output.relative_error() >= 1.0 => format!("output {name} {oddity}"),
        _ => format!("output {name}: {}", describe(&output.figures())),
    }
}
