//! Writes what a cell's outputs show into its audit: the figures, and the verdict on them.

use std::collections::BTreeMap;
use std::io;

use statrs::distribution::{Beta, ContinuousCDF};

use super::difference::{Difference, differences};
use super::kind::Kind;
use super::summary::{self, describe};
use super::tolerance::{Closeness, Tolerance};
use super::{Produced, language};
use crate::audit::generation::Prompt;
use crate::record::{Audit, BaseAgreement, DataDigest, FailureClass, Parity, Quality};

/// Something that a cell's outputs are compared with.
pub struct Other<'a> {
    /// `cpu`, or a file's name.
    pub name: &'a str,
    /// The error says why it gave nothing.
    pub produced: Result<&'a Produced, &'a str>,
    /// Its names for the cell's outputs, where they differ.
    pub output_names: &'a BTreeMap<String, String>,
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
    pub fn apply(&self, audit: &mut Audit) -> io::Result<Option<Mismatch>> {
        let own = self.own;
        let with_cpu = self.compare(self.cpu.as_ref())?;
        let with_reference = self.compare(self.reference.as_ref())?;
        let with_base = self.compare(self.base.as_ref())?;
        let choices = [
            (&self.reference, &with_reference),
            (&self.base, &with_base),
            (&self.cpu, &with_cpu),
        ];
        let shown = (choices.into_iter()).find_map(|(other, found)| Some((other.as_ref()?, found)));
        let shown_produced = shown.and_then(|(other, _)| other.produced.ok());
        let quality = Quality {
            samples: own.outputs.as_ref().map(|outputs| outputs.samples),
            reference: shown.map(|(other, _)| other.name.to_owned()),
            accuracy: own.accuracy(),
            accuracy_interval: accuracy_interval(&own.correct),
            reference_accuracy: shown_produced.and_then(Produced::accuracy),
            perplexity: own.perplexity(),
            reference_perplexity: shown_produced.and_then(Produced::perplexity),
            outputs: (shown.iter().flat_map(|(_, found)| *found))
                .map(Difference::figures)
                .collect(),
            data: self.data.cloned(),
            base: self
                .base
                .as_ref()
                .map(|base| self.agreement(base, &with_base)),
        };
        let agreement = summary::agreement_with_base(&quality).filter(|(_, agrees)| !agrees);
        audit
            .caveats
            .extend(agreement.map(|(sentence, _)| sentence));
        audit.quality = Some(quality);
        for (other, title) in [
            (&self.cpu, "the CPU's"),
            (&self.reference, "the reference's"),
        ] {
            if let Some(Err(why)) = other.as_ref().map(|other| other.produced) {
                audit
                    .caveats
                    .push(format!("the output was not compared with {title}: {why}"));
            }
        }
        if own.outputs.is_none() {
            language::judge(self, audit);
            return Ok(None);
        }

        let mismatch = self.judge_against_cpu(&with_cpu, audit);
        if mismatch.is_none() {
            self.judge_against_reference(&with_reference, audit);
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
        Ok(mismatch)
    }

    /// Whether the outputs of another launch of this cell match the CPU's.
    pub fn matches_cpu(&self, produced: &Produced) -> io::Result<Option<bool>> {
        let found = compare(produced, self.cpu.as_ref())?;
        let is_wrong = |difference| self.closeness_to_cpu(difference) == Closeness::Wrong;
        Ok((!found.is_empty()).then(|| !found.iter().any(is_wrong)))
    }

    fn compare(&self, other: Option<&Other>) -> io::Result<Vec<Difference>> {
        compare(self.own, other)
    }

    fn closeness_to_cpu(&self, difference: &Difference) -> Closeness {
        (self.tolerance).against_cpu(difference, self.own.kind(&difference.name))
    }

    fn judge_against_cpu(&self, found: &[Difference], audit: &mut Audit) -> Option<Mismatch> {
        let cpu = self.cpu.as_ref()?.produced.ok()?;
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

    fn judge_against_reference(&self, found: &[Difference], audit: &mut Audit) {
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
                reference: self.reference.as_ref().map(|other| other.name.to_owned()),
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
        match self.data {
            None => Some(format!(
                "seeded noise cannot settle whether the output is as good as {other} ({figures}); run it on real inputs with --data"
            )),
            Some(_)
                if self.own.kind(&output.name) == Kind::Probability && output.max_abs < 0.01 =>
            {
                None
            }
            Some(_) => Some(format!(
                "the output is further from {other} than rounding usually is ({figures}); if that is too far, set --min-cosine or --min-agreement"
            )),
        }
    }

    /// Whether the mismatch in `parity` may be only what fp16 makes of inputs that mean nothing.
    pub fn may_be_due_to_noise(&self, parity: &Parity) -> bool {
        self.data.is_none() && parity.fp32_cures == Some(true) && parity.oddities.is_empty()
    }

    /// Withdraws a mismatch whose error grew gradually. Some healthy models amplify rounding that
    /// much on noise, while an overflow or a faulty kernel makes the error jump at one node.
    pub fn blame_noise(&self, audit: &mut Audit) {
        if let Some(parity) = audit
            .parity
            .take_if(|parity| self.may_be_due_to_noise(parity))
        {
            audit.caveats.push(format!(
                "seeded noise cannot settle whether fp16 is good enough ({}): fp32 matches the CPU, and no node is faulty, but the model amplifies rounding; run it on real inputs with --data",
                parity.worst_output.unwrap_or_default()
            ));
        }
    }

    fn agreement(&self, base: &Other, found: &[Difference]) -> BaseAgreement {
        let (own, name) = (self.own, base.name.to_owned());
        let old = match base.produced {
            Ok(old) => old,
            Err(why) => {
                return BaseAgreement {
                    name,
                    not_compared_because: Some(why.to_owned()),
                    ..BaseAgreement::default()
                };
            }
        };
        let count = |wanted| {
            let pairs = old.correct.iter().copied().zip(own.correct.iter().copied());
            pairs.filter(|&pair| pair == wanted).count() as u64
        };
        let replies = old.replies.iter().zip(&own.replies);
        let same_replies = replies.clone().filter(|(old, new)| old == new).count();
        let is_close = |output: &Difference| {
            (self.tolerance).against_reference(output, own.kind(&output.name))
                == Closeness::Rounding
        };
        let is_compared = !found.is_empty()
            || replies.len() > 0
            || old.perplexity().and(own.perplexity()).is_some();
        BaseAgreement {
            name,
            not_compared_because: (!is_compared).then(|| "one of them gave no output".to_owned()),
            is_within_rounding: is_compared
                && found.iter().all(is_close)
                && same_replies == replies.len()
                && language::is_as_fluent(own, old)
                && language::is_as_fluent(old, own),
            outputs: found.iter().map(Difference::figures).collect(),
            accuracy: old.accuracy(),
            samples_lost: count((true, false)),
            samples_gained: count((false, true)),
            perplexity: old.perplexity(),
            same_replies: (replies.len() > 0).then(|| same_replies as f64 / replies.len() as f64),
        }
    }
}

/// Empty if either side has no outputs.
fn compare(own: &Produced, other: Option<&Other>) -> io::Result<Vec<Difference>> {
    let theirs = other.and_then(|other| Some((other.produced.ok()?.outputs.as_ref()?, other)));
    match own.outputs.as_ref().zip(theirs) {
        Some((ours, (theirs, other))) => differences(ours, theirs, other.output_names),
        None => Ok(Vec::new()),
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

/// The exact (Clopper-Pearson) 95% interval.
fn accuracy_interval(correct: &[bool]) -> Option<(f64, f64)> {
    let right = correct.iter().filter(|&&is_right| is_right).count() as f64;
    let wrong = correct.len() as f64 - right;
    let quantile = |a, b, share| Beta::new(a, b).ok().map(|beta| beta.inverse_cdf(share));
    let low = quantile(right, wrong + 1.0, 0.025).unwrap_or(0.0);
    let high = quantile(right + 1.0, wrong, 0.975).unwrap_or(1.0);
    (!correct.is_empty()).then_some((low, high))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_an_accuracy_is_the_exact_one() {
        let interval = |right, all| {
            let (low, high) =
                accuracy_interval(&Vec::from_iter((0..all).map(|sample| sample < right))).unwrap();
            format!("{low:.4} {high:.4}")
        };
        assert_eq!(interval(90, 100), "0.8238 0.9510");
        assert_eq!(interval(10, 10), "0.6915 1.0000");
        assert_eq!(interval(0, 10), "0.0000 0.3085");
        assert_eq!(interval(900_000, 1_000_000), "0.8994 0.9006");
    }
}
