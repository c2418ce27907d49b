//! How far two launches' scores of the same tokens are apart.

use crate::record::OutputQuality;
use crate::runner::wire::ScoredTokens;

/// A model that finds all tokens equally likely has no spread, so the error needs a floor, in nats.
const LEAST_SPREAD: f64 = 0.25;

/// Both sides are measured from the mean of the other's scores. Without that, any two rows of
/// log-probabilities would look alike, since all are negative.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gap {
    count: f64,
    own_energy: f64,
    other_energy: f64,
    product: f64,
    noise_energy: f64,
    max_abs_diff: f64,
}

impl Gap {
    /// `None` unless both sides gave finite scores to the same tokens.
    pub fn between(own: &ScoredTokens, other: &ScoredTokens) -> Option<Self> {
        let ours = own.scores.as_ref()?;
        let theirs = other.scores.as_ref()?;
        if own.tokens != other.tokens || ours.is_empty() {
            return None;
        }
        let mut gap = Self {
            count: theirs.len() as f64,
            ..Self::default()
        };
        let mean = theirs.iter().copied().map(f64::from).sum::<f64>() / gap.count;
        for (&ours, &theirs) in ours.iter().zip(theirs) {
            let ours = f64::from(ours) - mean;
            let theirs = f64::from(theirs) - mean;
            gap.own_energy += ours * ours;
            gap.other_energy += theirs * theirs;
            gap.product += ours * theirs;
            gap.noise_energy += (ours - theirs).powi(2);
            gap.max_abs_diff = gap.max_abs_diff.max((ours - theirs).abs());
        }
        Some(gap)
    }

    /// The typical difference, as a share of the other's standard deviation. Unrelated scores have 1 or more.
    pub fn error(self) -> f64 {
        let spread = (self.other_energy / self.count).sqrt();
        (self.noise_energy / self.count).sqrt() / spread.max(LEAST_SPREAD)
    }

    pub fn figures(self, name: &str) -> OutputQuality {
        let finite = |value: f64| value.is_finite().then_some(value);
        OutputQuality {
            name: name.to_owned(),
            cosine: finite(self.product / (self.own_energy * self.other_energy).sqrt()),
            sqnr_db: finite(10.0 * (self.other_energy / self.noise_energy).log10()),
            max_abs_diff: Some(self.max_abs_diff),
            ..OutputQuality::default()
        }
    }
}
