//! The figures that say how good a result's outputs are.

use super::CellResult;
use crate::audit::quality::{cosine, share};
use crate::model::Format;
use crate::record::display::{Better, number};
use crate::record::{OutputQuality, Quality};

/// The name of the reference where a model is compared with its own run on the CPU.
const OWN_CPU_RUN: &str = "cpu";

/// A measure of quality. The one that tells variants apart best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScoreKind {
    KlDivergence,
    Accuracy,
    Perplexity,
    Cosine,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    pub kind: ScoreKind,
    pub value: f64,
    /// Its 95% interval.
    pub interval: Option<(f64, f64)>,
}

impl ScoreKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::KlDivergence => "KL divergence",
            Self::Accuracy => "accuracy",
            Self::Perplexity => "perplexity",
            Self::Cosine => "cosine",
        }
    }

    pub fn better(self) -> Better {
        match self {
            Self::KlDivergence | Self::Perplexity => Better::Lower,
            Self::Accuracy | Self::Cosine => Better::Higher,
        }
    }

    /// Whether it is a distance from the reference's outputs, and means nothing without its name.
    pub fn is_relative(self) -> bool {
        matches!(self, Self::KlDivergence | Self::Cosine)
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::KlDivergence => number(value),
            Self::Accuracy => share(value),
            Self::Perplexity => format!("{value:.2}"),
            Self::Cosine => cosine(value),
        }
    }

    /// Whether `value` is worse than `other` by enough to matter in a choice. Two exports of one
    /// network differ in their last digits, and that makes neither of them the better one.
    pub fn is_clearly_worse(self, value: f64, other: f64) -> bool {
        match self {
            Self::KlDivergence => value - other >= 0.001,
            Self::Accuracy => self.show(value) != self.show(other) && value < other,
            Self::Perplexity => value / other >= 1.005,
            Self::Cosine => other - value >= 0.0001,
        }
    }

    /// The reference's own score.
    pub fn of_reference(self, quality: &Quality) -> Option<f64> {
        match self {
            Self::KlDivergence => Some(0.0),
            Self::Accuracy => quality.reference_accuracy,
            Self::Perplexity => quality.reference_perplexity,
            Self::Cosine => Some(1.0),
        }
    }
}

impl Score {
    /// The value, turned so that the better score is the smaller.
    pub fn loss(self) -> f64 {
        match self.kind.better() {
            Better::Lower => self.value,
            Better::Higher => -self.value,
        }
    }
}

impl std::fmt::Display for Score {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = self.kind;
        write!(formatter, "{} {}", kind.label(), kind.show(self.value))
    }
}

/// The lowest figure of any output.
fn lowest(quality: &Quality, of: fn(&OutputQuality) -> Option<f64>) -> Option<f64> {
    quality.outputs.iter().filter_map(of).reduce(f64::min)
}

impl CellResult {
    /// The quality of the outputs by JSON name. If the model has several outputs, each figure is
    /// that of the worst.
    pub fn quality_figures(&self) -> [(&'static str, Option<f64>); 7] {
        let none = Quality::default();
        let quality = self.audit.quality.as_ref().unwrap_or(&none);
        [
            ("accuracy", quality.accuracy),
            ("perplexity", quality.perplexity),
            ("cosine", lowest(quality, |output| output.cosine)),
            ("sqnr_db", lowest(quality, |output| output.sqnr_db)),
            ("top1_agreement", lowest(quality, |it| it.top1_agreement)),
            ("kl_divergence", quality.kl_divergence),
            ("top_token_agreement", quality.top_token_agreement),
        ]
    }

    /// The model or file that the outputs were compared with, unless it is the model's own CPU run.
    pub fn other_reference(&self) -> Option<&str> {
        let name = self.audit.quality.as_ref()?.reference.as_deref()?;
        (name != OWN_CPU_RUN).then_some(name)
    }

    /// What the outputs were compared with, in words: `the CPU`, `float.tflite on the CPU`.
    pub fn reference_name(&self) -> String {
        let Some(name) = self.other_reference() else {
            return "the CPU".to_owned();
        };
        // Without `--reference`, the base of `--against` is the reference, and it runs beside the
        // new side. Then the two comparisons are one, and have the same figures.
        let is_base = self.audit.quality.iter().any(|quality| {
            let mut bases = quality.base.iter();
            bases.any(|base| base.name == name && base.outputs == quality.outputs)
        });
        let is_golden_file = Format::of_name(name).is_none();
        if is_base || is_golden_file {
            return name.to_owned();
        }
        format!("{name} on the CPU")
    }

    pub fn score(&self, kind: ScoreKind) -> Option<Score> {
        let quality = self.audit.quality.as_ref()?;
        let (value, interval) = match kind {
            ScoreKind::KlDivergence => (quality.kl_divergence?, quality.kl_interval),
            ScoreKind::Accuracy => (quality.accuracy?, quality.accuracy_interval),
            ScoreKind::Perplexity => (quality.perplexity?, None),
            ScoreKind::Cosine => (lowest(quality, |output| output.cosine)?, None),
        };
        Some(Score {
            kind,
            value,
            interval,
        })
    }

    /// The scores that can be set against another model's, the most useful first. A distance from
    /// the model's own run on the CPU cannot.
    pub fn comparable_scores(&self) -> Vec<Score> {
        use ScoreKind::*;
        let mut kinds = vec![KlDivergence, Accuracy, Perplexity, Cosine];
        if self.other_reference().is_none() {
            kinds.retain(|kind| !kind.is_relative());
        }
        kinds.into_iter().filter_map(|it| self.score(it)).collect()
    }

    /// The one score for a table. The routine check against the CPU on seeded inputs gives none.
    pub fn main_score(&self) -> Option<Score> {
        if let Some(&score) = self.comparable_scores().first() {
            return Some(score);
        }
        self.audit.quality.as_ref()?.data.as_ref()?;
        self.score(ScoreKind::Cosine)
    }

    /// `accuracy 93.2%`, or `cosine 0.99981 against float.tflite`.
    pub fn quality_summary(&self) -> Option<String> {
        let score = self.main_score()?;
        if score.kind.is_relative() {
            Some(format!("{score} against {}", self.reference_name()))
        } else {
            Some(score.to_string())
        }
    }
}
