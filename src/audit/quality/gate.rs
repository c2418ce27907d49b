//! Whether the outputs of the new side of `--against` fail the comparison with the base's.

use super::Check;
use super::closeness::{Closeness, Judge};
use super::distance::Distance;

/// Accuracy has held if it fell by no more than this.
const ACCURACY_NOISE: f64 = 0.01;

impl Check<'_> {
    /// Another model may give other outputs, but not unrelated ones, unless its accuracy has held.
    pub fn breach_by_new_model(&self) -> Option<String> {
        let base = self.base.as_ref()?;
        let (closeness, worst) = base.furthest(self.other_model)?;
        let accuracies = self.own.accuracy().zip(base.produced.ok()?.accuracy());
        let has_held = accuracies.is_some_and(|(new, old)| new >= old - ACCURACY_NOISE);
        (closeness == Closeness::Wrong && !has_held).then(|| {
            format!(
                "the outputs are unrelated to those of {} ({}); if the model was meant to change, give --data with labels or --allow-output-change",
                base.name,
                worst.in_words()
            )
        })
    }

    /// Another runtime computes the same model, so it may differ only by rounding.
    pub fn breach_by_new_runtime(
        &self,
        judge: Judge,
        sensitivity: Option<&[Distance]>,
    ) -> Option<String> {
        let base = self.base.as_ref()?;
        let is_beyond_rounding = |output: &&Distance| {
            let same = sensitivity.and_then(|all| all.iter().find(|it| it.name == output.name));
            judge.judge(output, same).0 > Closeness::Amplified
        };
        let output = base.distances.iter().find(is_beyond_rounding)?;
        Some(format!(
            "the outputs differ from those of {} by more than rounding ({})",
            base.name,
            output.in_words()
        ))
    }
}
