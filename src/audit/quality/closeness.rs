//! Judges an output against the CPU's, by what rounding was measured to do to the same model.
//!
//! No fixed bound can do that: a healthy model may amplify rounding to 60%. So an error counts as
//! a fault only if it is far above the model's *sensitivity*, which is the error of a run that is
//! known to differ from the CPU's by rounding alone.

use super::distance::{Distance, UNRELATED};
use super::kind::OutputKind;
use super::parts::{Part, Sums};

/// An output this close to the CPU's (40 dB) needs no explanation.
const NEGLIGIBLE: f64 = 0.01;
/// A loss that the user is told of, even where every kernel is right (26 dB).
const NOTICEABLE: f64 = 0.05;
/// One part among hundreds is further off than the whole, by chance.
const PART_FACTOR: f64 = 5.0;
/// Two runs that each round in their own way are within this factor of each other.
const SENSITIVITY_MARGIN: f64 = 10.0;
/// Rounding at each of several quantised layers moves a result by this many steps.
const QUANTIZATION_STEPS: f64 = 3.0;
/// With fewer values than this, one near tie or cancellation decides the whole figure.
pub const ENOUGH_VALUES: u64 = 8;
/// fp16 holds nothing below this.
const FP16_SMALLEST: f64 = 6.2e-5;

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Close,
    /// Noticeably off, and rounding is known to do that to this model.
    Amplified,
    /// Off by more than rounding explains, but too little to prove a fault.
    Doubtful,
    Wrong,
}

#[derive(Clone, Copy, Debug)]
pub struct Judge {
    /// The relative error above which an output is noticeably off.
    pub(super) noticeable: f64,
    /// Every node is known to be right, and the sensitivity comes from running those nodes.
    pub nodes_are_right: bool,
    /// The inputs are the user's own, so an unrelated output is wrong whatever the cause.
    pub has_real_inputs: bool,
    /// The graph goes on computing with a top-k or an arg max. A near tie there may fall one way in
    /// one run and the other way in the next, so no run shows what rounding can do.
    pub has_choices: bool,
}

/// A judgement, and the part that led to it if that was not the whole output.
pub type Judgement = (Closeness, Option<Part>);

impl Judge {
    /// `min_cosine` is the user's own limit, which may allow more. `in_8_bits` is the error that
    /// the model's 8-bit arithmetic has on any processor.
    pub fn new(min_cosine: Option<f64>, in_8_bits: f64) -> Self {
        // The error of two vectors of one length that have this cosine.
        let allowed = min_cosine.map_or(0.0, |cosine| (2.0 * (1.0 - cosine)).sqrt());
        Self {
            // Each of the two sides has that error, and a model passes on somewhat more than it gets.
            noticeable: NOTICEABLE.max(3.0 * in_8_bits).min(UNRELATED).max(allowed),
            nodes_are_right: false,
            has_real_inputs: false,
            has_choices: false,
        }
    }

    /// Whether the output is close whatever the model's sensitivity is.
    pub fn needs_no_explanation(self, output: &Distance) -> bool {
        self.judge(output, Some(&Distance::default())).0 == Closeness::Close
    }

    /// `sensitivity` is `None` where it could not be measured.
    pub fn judge(self, output: &Distance, sensitivity: Option<&Distance>) -> Judgement {
        let whole = match output.kind {
            _ if output.is_unbounded => Closeness::Wrong,
            OutputKind::Selection => self.of_selection(output, sensitivity),
            _ if output.sizes_differ => Closeness::Wrong,
            OutputKind::Class => self.of_classes(output, sensitivity),
            OutputKind::Continuous | OutputKind::Probability => self.of_values(output, sensitivity),
        };
        let mut worst = (whole, None);
        if matches!(
            output.kind,
            OutputKind::Continuous | OutputKind::Probability
        ) {
            for (part, sums) in output.parts.all() {
                let closeness = self.of_part(output, part, sums, sensitivity);
                if closeness > worst.0 {
                    worst = (closeness, Some(part));
                }
            }
        }
        let may_be_a_tie = self.has_choices
            && self.nodes_are_right
            && output.is_finite()
            && output.summary.has_number;
        if may_be_a_tie {
            worst.0 = worst.0.min(Closeness::Doubtful);
        }
        worst
    }

    /// A near tie changes which items are selected, and their order.
    fn of_selection(self, output: &Distance, sensitivity: Option<&Distance>) -> Closeness {
        let error = output.relative_error();
        let has_ties =
            sensitivity.is_none_or(|it| error <= SENSITIVITY_MARGIN * it.relative_error());
        if (self.nodes_are_right && has_ties) || error <= NEGLIGIBLE {
            Closeness::Close
        } else {
            Closeness::Doubtful
        }
    }

    fn of_classes(self, output: &Distance, sensitivity: Option<&Distance>) -> Closeness {
        let share = output.unequal_share();
        let is_explained = sensitivity.map(|it| share <= SENSITIVITY_MARGIN * it.unequal_share());
        // With right nodes, a single class that changes is a near tie.
        let is_few =
            share <= self.noticeable || (self.nodes_are_right && output.unequal_values == 1);
        match is_explained {
            _ if share <= NEGLIGIBLE => Closeness::Close,
            _ if is_few && self.nodes_are_right => Closeness::Close,
            Some(true) if is_few => Closeness::Close,
            Some(true) => Closeness::Amplified,
            _ if is_few || output.unequal_values < ENOUGH_VALUES => Closeness::Doubtful,
            None if share <= UNRELATED => Closeness::Doubtful,
            Some(false) | None => Closeness::Wrong,
        }
    }

    fn of_values(self, output: &Distance, sensitivity: Option<&Distance>) -> Closeness {
        let error = output.relative_error();
        if error <= NEGLIGIBLE || output.max_abs <= QUANTIZATION_STEPS * output.step {
            return Closeness::Close;
        }
        let is_probability = output.kind == OutputKind::Probability;
        let is_all_zeros = !output.summary.has_number && output.values > 1;
        let is_useless =
            is_all_zeros || (self.has_real_inputs && error > UNRELATED.max(self.noticeable));
        if is_useless && !is_probability && output.values >= ENOUGH_VALUES {
            return Closeness::Wrong;
        }
        // A probability's scale is 1, however small its values are.
        let moves_little = is_probability && output.max_abs <= self.noticeable;
        let is_small = error <= self.noticeable;
        let Some(sensitivity) = sensitivity else {
            let is_unrelated =
                error > UNRELATED.max(self.noticeable) && output.values >= ENOUGH_VALUES;
            return match (is_small, is_unrelated && !moves_little) {
                (true, _) => Closeness::Close,
                (false, true) => Closeness::Wrong,
                (false, false) => Closeness::Doubtful,
            };
        };
        let is_explained = error <= SENSITIVITY_MARGIN * sensitivity.relative_error();
        match (is_explained, is_small || moves_little) {
            (true, true) => Closeness::Close,
            (true, false) => Closeness::Amplified,
            (false, true) => Closeness::Doubtful,
            (false, false) => Closeness::Wrong,
        }
    }

    /// A part can show a fault that the whole output hides. What rounding costs is told of the whole.
    fn of_part(
        self,
        output: &Distance,
        part: Part,
        sums: Sums,
        sensitivity: Option<&Distance>,
    ) -> Closeness {
        let mut floor = FP16_SMALLEST.max(QUANTIZATION_STEPS * output.step);
        if output.kind == OutputKind::Probability {
            floor = floor.max(NEGLIGIBLE);
        } else if 2 * sums.nonzero < sums.values {
            // A ReLU has emptied this part, so its own size says nothing about its terms.
            floor = floor.max(NEGLIGIBLE * output.whole().size());
        }
        let is_beyond = |share: f64| sums.error() > PART_FACTOR * share * sums.size() + floor;
        if sums.values < ENOUGH_VALUES || !is_beyond(NEGLIGIBLE) {
            return Closeness::Close;
        }
        let Some(sensitivity) = sensitivity else {
            return if is_beyond(self.noticeable) {
                Closeness::Doubtful
            } else {
                Closeness::Close
            };
        };
        let measured = sensitivity.parts.get(part).map_or(0.0, Sums::error);
        let expected = measured.max(sensitivity.relative_error() * sums.size());
        if sums.error() <= SENSITIVITY_MARGIN * expected {
            Closeness::Close
        } else if is_beyond(self.noticeable) {
            Closeness::Wrong
        } else {
            Closeness::Doubtful
        }
    }

    /// The rule, in words.
    pub fn rule(self) -> String {
        format!(
            "each output, and each of its channels and rows, within {SENSITIVITY_MARGIN} times the error that rounding causes in this model"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Closeness::*;
    use super::OutputKind::*;
    use super::*;

    /// 64 detections: four coordinates up to 640, and a score.
    fn distance(kind: OutputKind, scale: f32, change: impl Fn(usize, f32) -> f32) -> Distance {
        let size = |at: usize| if at % 5 == 4 { 1.0 } else { 640.0 };
        let cpu = Vec::from_iter((0..320).map(|at| scale * size(at) * (1 + at % 7) as f32 / 7.0));
        let ours = Vec::from_iter((0..).zip(&cpu).map(|(at, value)| change(at, *value)));
        let mut distance = Distance::of_values(&[64, 5], &ours, &cpu);
        distance.kind = kind;
        distance
    }

    fn judge(rounding: Option<f32>, change: impl Fn(usize, f32) -> f32) -> Judgement {
        let sensitivity =
            rounding.map(|share| distance(Continuous, 1.0, |_, it| it * (1.0 + share)));
        Judge::new(None, 0.0).judge(&distance(Continuous, 1.0, change), sensitivity.as_ref())
    }

    #[test]
    fn the_same_error_is_a_fault_in_one_model_and_rounding_in_another() {
        let off_by_a_fifth = |_, value| value * 1.2;
        assert_eq!(judge(Some(0.001), off_by_a_fifth).0, Wrong);
        assert_eq!(judge(Some(0.1), off_by_a_fifth).0, Amplified);
        assert_eq!(judge(None, off_by_a_fifth).0, Doubtful);
        assert_eq!(judge(None, |_, value| -value).0, Wrong);
        assert_eq!(judge(Some(0.001), |_, value| value * 1.005).0, Close);
        assert_eq!(judge(Some(0.001), |_, value| value * 1.03).0, Doubtful);
    }

    #[test]
    fn right_nodes_after_a_choice_leave_only_doubt() {
        let mut judge = Judge::new(None, 0.0);
        let off = distance(Continuous, 1.0, |_, value| value * 1.2);
        let sensitivity = distance(Continuous, 1.0, |_, value| value * 1.001);
        judge.has_choices = true;
        assert_eq!(judge.judge(&off, Some(&sensitivity)).0, Wrong);
        judge.nodes_are_right = true;
        assert_eq!(judge.judge(&off, Some(&sensitivity)).0, Doubtful);
    }

    #[test]
    fn boxes_cannot_hide_scores() {
        let scores_reversed = |at, value| if at % 5 == 4 { 1.0 - value } else { value };
        let scores = Part::Slice {
            axis: 1,
            position: 4,
        };
        assert_eq!(judge(Some(0.001), scores_reversed), (Wrong, Some(scores)));
        assert!(!Judge::new(None, 0.0).needs_no_explanation(&distance(
            Continuous,
            1.0,
            scores_reversed
        )));
    }

    #[test]
    fn one_8_bit_node_does_not_loosen_the_model() {
        let off = distance(Continuous, 1.0, |_, value| value * 1.08);
        let sensitivity = distance(Continuous, 1.0, |_, value| value * 1.001);
        assert_eq!(
            Judge::new(None, 0.011).judge(&off, Some(&sensitivity)).0,
            Wrong
        );
    }

    #[test]
    fn zeros_are_never_close_unless_they_are_probabilities_that_round_to_zero() {
        let judge = |kind, is_explained: bool| {
            let zeros = distance(kind, 1e-6, |_, _| 0.0);
            let sensitivity = distance(kind, 1e-6, |_, it| if is_explained { 0.0 } else { it });
            Judge::new(None, 0.0).judge(&zeros, Some(&sensitivity)).0
        };
        assert_eq!(judge(Continuous, true), Wrong);
        assert_eq!(judge(Probability, true), Close);
        assert_eq!(judge(Probability, false), Doubtful);
    }

    #[test]
    fn a_selection_may_change_its_order_but_not_hold_nan() {
        let mut judge = Judge::new(None, 0.0);
        let reordered = distance(Selection, 1.0, |_, value| 640.0 - value);
        assert_eq!(judge.judge(&reordered, None).0, Doubtful);
        judge.nodes_are_right = true;
        assert_eq!(judge.judge(&reordered, None).0, Close);
        assert_eq!(
            judge
                .judge(&distance(Selection, 1.0, |_, _| f32::NAN), None)
                .0,
            Wrong
        );
        assert_eq!(
            judge.judge(&distance(Class, 1.0, |_, it| it + 1.0), None).0,
            Wrong
        );
    }
}
