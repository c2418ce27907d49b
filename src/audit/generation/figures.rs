//! A language model's quality figures, and its comparison with the base of `--against`.

use super::observed::{Observed, Other, Sides};
use super::questions::Question;
use super::scores::Gap;
use super::signatures::{rounding_bound, unlike_the_base};
use crate::audit::quality::{agreement_with_base, share_interval};
use crate::record::{Audit, BaseAgreement, DataDigest, OutputQuality, Quality};
use crate::runner::wire::{LogitFindings, ScoredTokens};

/// A perplexity that is this many times another's is more than rounding.
pub(super) const NOTABLE_RATIO: f64 = 1.05;
/// The engine's scores and ours differ a little where it begins with a stale recurrent state.
const MAX_GAP_FROM_ENGINE: f64 = 0.3;

/// How far a model's predictions are from another's.
#[derive(Clone, Copy, Debug)]
pub struct Divergence {
    kl: f64,
    kl_interval: Option<(f64, f64)>,
    same_top_tokens: u64,
    tokens: u64,
}

impl Divergence {
    /// Whether we ran the graph as the engine does. `by_engine` is its score of the known tokens.
    pub fn is_as_in_the_engine(findings: &LogitFindings, by_engine: &ScoredTokens) -> bool {
        let gap = Gap::between(&findings.known, by_engine);
        gap.is_some_and(|gap| gap.error() <= MAX_GAP_FROM_ENGINE)
    }

    /// `None` if no token was predicted. The interval is the normal one around the mean.
    pub fn of(findings: &LogitFindings) -> Option<Self> {
        let each = &findings.divergences;
        let count = each.len() as f64;
        let kl = each.iter().sum::<f64>() / count;
        let squares: f64 = each.iter().map(|value| (value - kl).powi(2)).sum();
        let margin = 1.96 * (squares / (count - 1.0) / count).sqrt();
        kl.is_finite().then_some(Self {
            kl,
            kl_interval: (margin.is_finite()).then_some(((kl - margin).max(0.0), kl + margin)),
            same_top_tokens: findings.same_top_tokens,
            tokens: each.len() as u64,
        })
    }

    fn agreement(self) -> f64 {
        self.same_top_tokens as f64 / self.tokens as f64
    }
}

/// What the figures are made from, besides the [`Sides`].
pub struct Measured<'a> {
    pub questions: &'a [Question],
    pub data: Option<&'a DataDigest>,
    /// From [`Sides::first_other`].
    pub divergence: Option<Divergence>,
    pub divergence_from_base: Option<Divergence>,
}

pub fn record_figures(sides: &Sides, measured: &Measured, audit: &mut Audit) {
    let own = sides.own;
    let other = sides.first_other();
    let theirs = other.and_then(Other::results);
    let correct = marks(measured.questions, own);
    let divergence = measured.divergence;
    let outputs = theirs.map_or(Vec::new(), |theirs| probe_figures(sides, theirs));
    let quality = Quality {
        samples: (!correct.is_empty()).then_some(correct.len() as u64),
        reference: other.map(|other| other.name.to_owned()),
        accuracy: share_of(&correct),
        accuracy_interval: share_interval(count_of(&correct), correct.len() as u64),
        reference_accuracy: theirs.and_then(|it| share_of(&marks(measured.questions, it))),
        perplexity: own.perplexity(),
        reference_perplexity: theirs.and_then(Observed::perplexity),
        kl_divergence: divergence.map(|it| it.kl),
        kl_interval: divergence.and_then(|it| it.kl_interval),
        top_token_agreement: divergence.map(Divergence::agreement),
        top_token_interval: divergence.and_then(|it| share_interval(it.same_top_tokens, it.tokens)),
        compared_tokens: divergence.map(|it| it.tokens),
        outputs,
        data: measured.data.cloned(),
        base: sides.base.map(|base| agreement(sides, measured, base)),
        ..Quality::default()
    };
    if let Some((sentence, false)) = agreement_with_base(&quality) {
        audit.caveats.push(sentence);
    }
    if own.text_score.is_some() && quality.perplexity.is_none() {
        let caveat = "the text has no perplexity: it is too short, or its scores are not finite";
        audit.caveats.push(caveat.to_owned());
    }
    let tokens = |side: &Observed| side.text_score.map(|score| score.tokens);
    for other in sides.reference.iter().chain(&sides.base) {
        let counts = tokens(own).zip(other.results().and_then(tokens));
        if counts.is_some_and(|(ours, theirs)| ours != theirs) {
            let name = other.name;
            audit.caveats.push(format!(
                "{name} splits the text into other tokens, so its perplexity is on another scale"
            ));
        }
    }
    audit.quality = Some(quality);
}

/// Why the new side of `--against` fails the comparison with the base, if it does.
pub fn breach_of_gate(sides: &Sides, questions: &[Question]) -> Option<String> {
    let finding = unlike_the_base(sides)?;
    let before = share_of(&marks(questions, sides.base?.results()?));
    let now = share_of(&marks(questions, sides.own));
    let has_held = before
        .zip(now)
        .is_some_and(|(before, now)| before > 0.0 && now >= before);
    (!has_held).then(|| {
        format!("{finding}; if the model was meant to change, give --data with questions or --allow-output-change")
    })
}

/// Whether each answer is right. Empty unless every question was answered.
fn marks(questions: &[Question], side: &Observed) -> Vec<bool> {
    let answers = &side.findings.answers;
    if answers.len() != questions.len() {
        return Vec::new();
    }
    let pairs = questions.iter().zip(answers);
    Vec::from_iter(pairs.map(|(question, answer)| question.is_answered_by(answer)))
}

fn count_of(flags: &[bool]) -> u64 {
    flags.iter().filter(|&&is_set| is_set).count() as u64
}

fn share_of(flags: &[bool]) -> Option<f64> {
    (!flags.is_empty()).then(|| count_of(flags) as f64 / flags.len() as f64)
}

/// One entry for each probe that both sides scored. It has no figures if one side is not finite.
fn probe_figures(sides: &Sides, other: &Observed) -> Vec<OutputQuality> {
    let mut figures = Vec::new();
    for (position, probe) in sides.probes.iter().enumerate() {
        let both = sides.own.probe(position).zip(other.probe(position));
        if both.is_none_or(|(ours, theirs)| ours.tokens != theirs.tokens) {
            continue;
        }
        figures.push(match sides.own.gap(other, position) {
            Some(gap) => gap.figures(&probe.signature),
            None => OutputQuality {
                name: probe.signature.clone(),
                ..OutputQuality::default()
            },
        });
    }
    figures
}

fn agreement(sides: &Sides, measured: &Measured, base: Other) -> BaseAgreement {
    let own = sides.own;
    let name = base.name.to_owned();
    let old = match base.observed {
        Ok(old) => old,
        Err(why) => {
            return BaseAgreement {
                name,
                not_compared_because: Some(why.clone()),
                ..BaseAgreement::default()
            };
        }
    };
    let outputs = probe_figures(sides, old);
    let is_close = |position| {
        own.gap(old, position)
            .is_some_and(|it| it.error() <= rounding_bound(sides))
    };
    let scores_agree = own.findings.probes.is_empty() || (0..sides.probes.len()).all(is_close);
    let replies = old.replies.iter().zip(&own.replies);
    let same_replies = Vec::from_iter(replies.map(|(old, new)| old == new));
    let perplexities = old.perplexity().zip(own.perplexity());
    let is_as_fluent =
        perplexities.is_none_or(|(old, new)| old.max(new) <= old.min(new) * NOTABLE_RATIO);
    let is_compared = !outputs.is_empty() || !same_replies.is_empty() || perplexities.is_some();
    let before = marks(measured.questions, old);
    let now = marks(measured.questions, own);
    let changes = |wanted| {
        let pairs = before.iter().copied().zip(now.iter().copied());
        pairs.filter(|&pair| pair == wanted).count() as u64
    };
    BaseAgreement {
        name,
        not_compared_because: (!is_compared).then(|| "one of them gave no output".to_owned()),
        is_within_rounding: is_compared
            && scores_agree
            && is_as_fluent
            && !same_replies.contains(&false),
        outputs,
        accuracy: share_of(&before),
        samples_lost: changes((true, false)),
        samples_gained: changes((false, true)),
        perplexity: old.perplexity(),
        kl_divergence: measured.divergence_from_base.map(|it| it.kl),
        top_token_agreement: measured.divergence_from_base.map(Divergence::agreement),
        same_replies: share_of(&same_replies),
        breach: None,
    }
}
