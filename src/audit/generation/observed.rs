//! What the check of a bundle gave on each side of a comparison.

use super::scores::Gap;
use crate::runner::wire::{BundleFindings, Probe, ScoredTokens, TextScore};

/// One launch's results.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub replies: Vec<String>,
    pub text_score: Option<TextScore>,
    pub findings: BundleFindings,
    /// Why the launch did not finish its check.
    pub failure: Option<String>,
}

/// Something that a cell is compared with.
#[derive(Clone, Copy)]
pub struct Other<'a> {
    /// `cpu`, or a file's name.
    pub name: &'a str,
    /// The error says why it gave nothing.
    pub observed: &'a Result<Observed, String>,
}

pub struct Sides<'a> {
    /// Every side ran these.
    pub probes: &'a [Probe],
    pub own: &'a Observed,
    /// The same bundle on the CPU, for a cell on an accelerator.
    pub cpu: Option<Other<'a>>,
    pub reference: Option<Other<'a>>,
    /// The old side of `--against`.
    pub base: Option<Other<'a>>,
    /// One of the bundles has quantised weights.
    pub is_quantized: bool,
}

impl Observed {
    pub fn perplexity(&self) -> Option<f64> {
        let score = self.text_score.filter(|score| score.tokens > 0)?;
        let perplexity = (-score.log_probability? / score.tokens as f64).exp();
        perplexity.is_finite().then_some(perplexity)
    }

    pub fn probe(&self, position: usize) -> Option<&ScoredTokens> {
        self.findings.probes.get(position)?.as_ref().ok()
    }

    pub(super) fn gap(&self, other: &Self, position: usize) -> Option<Gap> {
        Gap::between(self.probe(position)?, other.probe(position)?)
    }

    pub fn has_finite_scores(&self) -> bool {
        let mut probes = self.findings.probes.iter().flatten();
        probes.all(|probe| probe.scores.is_some())
    }

    /// Takes each result from a second launch of the same work, if it is closer to the CPU's.
    /// A wrong model cannot come close by chance. Scores that were not finite stay so.
    pub fn take_better(&mut self, again: &Self, cpu: &Self) {
        for position in 0..self.findings.probes.len() {
            let error = |side: &Self| side.gap(cpu, position).map_or(f64::INFINITY, Gap::error);
            let is_not_finite = self.probe(position).is_some_and(|it| it.scores.is_none());
            if !is_not_finite && error(again) < error(self) {
                self.findings.probes[position] = again.findings.probes[position].clone();
            }
        }
        let candidates = again.replies.iter().zip(&cpu.replies);
        for (reply, (second, on_cpu)) in self.replies.iter_mut().zip(candidates) {
            let shared = |reply: &str| {
                let pairs = reply.chars().zip(on_cpu.chars());
                pairs.take_while(|(ours, theirs)| ours == theirs).count()
            };
            if second == on_cpu || shared(second) > shared(reply) {
                reply.clone_from(second);
            }
        }
        let distance = |side: &Self| match (side.perplexity(), cpu.perplexity()) {
            (Some(ours), Some(theirs)) => (ours - theirs).abs(),
            _ => f64::INFINITY,
        };
        if distance(again) < distance(self) {
            self.text_score = again.text_score;
        }
    }
}

impl<'a> Other<'a> {
    pub(super) fn results(self) -> Option<&'a Observed> {
        self.observed.as_ref().ok()
    }
}

impl<'a> Sides<'a> {
    /// What the quality figures refer to.
    pub fn first_other(&self) -> Option<Other<'a>> {
        self.reference.or(self.base).or(self.cpu)
    }

    pub fn on_cpu(&self) -> Option<&'a Observed> {
        self.cpu?.results()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_launch_replaces_only_what_it_does_better() {
        let launch = |scores: [f32; 2], replies: [&str; 2]| Observed {
            replies: replies.map(String::from).to_vec(),
            findings: BundleFindings {
                probes: (scores.iter())
                    .map(|score| Ok(ScoredTokens::new(vec![1, 2], vec![*score])))
                    .collect(),
                ..BundleFindings::default()
            },
            ..Observed::default()
        };
        let cpu = launch([-1.0, -2.0], ["Paris", "43"]);
        let mut first = launch([-1.0, -9.0], ["Paris Paris", "43"]);
        first.take_better(&launch([-7.0, -2.0], ["Paris", "4?"]), &cpu);
        assert_eq!(first.replies, cpu.replies);
        assert_eq!(first.findings.probes, cpu.findings.probes);
    }
}
