//! A cell's quality figures, which hold no verdict.

use statrs::distribution::{Beta, ContinuousCDF};

use super::closeness::Closeness;
use super::distance::Distance;
use super::{Check, Other, Produced, summary};
use crate::record::{Audit, BaseAgreement, Quality};

impl Check<'_> {
    pub fn record_figures(&self, audit: &mut Audit) {
        let own = self.own;
        let others = [&self.reference, &self.base, &self.cpu];
        let reference = others.into_iter().flatten().next();
        let theirs = reference.and_then(|other| other.produced.ok());
        let quality = Quality {
            samples: own.outputs.as_ref().map(|outputs| outputs.samples),
            reference: reference.map(|other| other.name.to_owned()),
            accuracy: own.accuracy(),
            scored_output: own.scored_output.clone(),
            accuracy_interval: accuracy_interval(&own.correct),
            reference_accuracy: theirs.and_then(Produced::accuracy),
            outputs: (reference.iter().flat_map(|other| &other.distances))
                .map(Distance::figures)
                .collect(),
            data: self.data.cloned(),
            base: self.base.as_ref().map(|base| self.agreement(base)),
            ..Quality::default()
        };
        if let Some((sentence, false)) = summary::agreement_with_base(&quality) {
            audit.caveats.push(sentence);
        }
        for (other, whose) in [(&self.cpu, "CPU's"), (&self.reference, "reference's")] {
            if let Some(Err(why)) = other.as_ref().map(|other| other.produced) {
                let caveat = format!("the output was not compared with the {whose}: {why}");
                audit.caveats.push(caveat);
            }
        }
        audit.quality = Some(quality);
    }

    fn agreement(&self, base: &Other) -> BaseAgreement {
        let own = self.own;
        let nothing = Produced::default();
        let outputs = &base.distances;
        let old = base.produced.unwrap_or(&nothing);
        let count = |wanted| {
            let pairs = old.correct.iter().copied().zip(own.correct.iter().copied());
            pairs.filter(|&pair| pair == wanted).count() as u64
        };
        let is_close = |output| {
            self.other_model.judge(output) == Closeness::Close
                && self.other_model.keeps_cosine_limit(output)
        };
        let is_compared = !outputs.is_empty();
        let obstacle = base.produced.err().unwrap_or("one of them gave no output");
        BaseAgreement {
            name: base.name.to_owned(),
            not_compared_because: (!is_compared).then(|| obstacle.to_owned()),
            is_within_rounding: is_compared && outputs.iter().all(is_close),
            outputs: outputs.iter().map(Distance::figures).collect(),
            accuracy: old.accuracy(),
            samples_lost: count((true, false)),
            samples_gained: count((false, true)),
            ..BaseAgreement::default()
        }
    }
}

fn accuracy_interval(correct: &[bool]) -> Option<(f64, f64)> {
    let right = correct.iter().filter(|&&is_right| is_right).count();
    share_interval(right as u64, correct.len() as u64)
}

/// The exact (Clopper-Pearson) 95% interval of the share of `hits` among `all`.
pub fn share_interval(hits: u64, all: u64) -> Option<(f64, f64)> {
    let right = hits as f64;
    let wrong = all.checked_sub(hits)? as f64;
    let quantile = |a, b, share| Beta::new(a, b).ok().map(|beta| beta.inverse_cdf(share));
    let low = quantile(right, wrong + 1.0, 0.025).unwrap_or(0.0);
    let high = quantile(right + 1.0, wrong, 0.975).unwrap_or(1.0);
    (all > 0).then_some((low, high))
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
