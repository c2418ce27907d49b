//! What one launch produced, and what can be said of it without a reference.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::kind::{OutputKind, output_kinds};
use super::values::{ValueSummary, top_class, top_score};
use crate::data::{Encoding, Labels, Outputs};
use crate::model::Model;

#[derive(Default)]
pub struct Produced {
    pub outputs: Option<Arc<Outputs>>,
    pub(super) kinds: BTreeMap<String, OutputKind>,
    /// NaN, infinite and all-zero outputs, by name.
    pub(super) oddities: Vec<String>,
    /// Every output holds only NaN, infinity or zero.
    pub(super) is_degenerate: bool,
    /// What the first sample's outputs hold, if that is true of them, whatever the others hold.
    pub(super) degenerate_first_sample: Option<String>,
    /// In the first sample. A later one may be padded, and rightly give NaN.
    has_nan_or_infinity: bool,
    /// For each labelled sample, whether its top class is the label.
    pub(super) correct: Vec<bool>,
    /// The output that `correct` is about.
    pub(super) scored_output: Option<String>,
}

fn oddities_of(
    outputs: &Outputs,
    kinds: &BTreeMap<String, OutputKind>,
    summaries: &[ValueSummary],
) -> Vec<String> {
    let mut oddities = Vec::new();
    for (tensor, summary) in outputs.tensors.iter().zip(summaries) {
        // Class 0, an empty mask and no detections are ordinary answers.
        let kind = kinds.get(&tensor.name).copied().unwrap_or_default();
        let may_be_zero = kind != OutputKind::Continuous || !Encoding::from(tensor).is_real();
        if may_be_zero && summary.is_finite() {
            continue;
        }
        let oddity = summary.oddity();
        oddities.extend(oddity.map(|oddity| format!("output {} {oddity}", tensor.name)));
    }
    oddities
}

fn holds_no_number(oddities: &[String], summaries: &[ValueSummary]) -> bool {
    let is_all_odd = !oddities.is_empty() && oddities.len() == summaries.len();
    is_all_odd && !summaries.iter().any(|summary| summary.has_number)
}

impl Produced {
    pub fn of_graph(
        outputs: Arc<Outputs>,
        model: &Model,
        signature: Option<&str>,
        labels: Option<&Labels>,
    ) -> io::Result<Self> {
        let mut summaries = vec![ValueSummary::default(); outputs.tensors.len()];
        let labelled = labels.and_then(|labels| Some((outputs.position(&labels.output)?, labels)));
        let mut correct = Vec::new();
        let mut first_summaries = Vec::new();
        for (number, sample) in outputs.read()?.enumerate() {
            let sample = sample?;
            for (position, summary) in summaries.iter_mut().enumerate() {
                let values = sample.values(position);
                summary.add(&values);
                if let Some((_, labels)) = labelled.filter(|(output, _)| *output == position) {
                    let class = labels.classes.get(number).map(|&class| class as usize);
                    let top = if Encoding::from(&outputs.tensors[position]).is_real() {
                        top_score(&values)
                    } else {
                        top_class(&values)
                    };
                    correct.push(top.is_some() && top == class);
                }
            }
            if number == 0 {
                first_summaries.clone_from(&summaries);
            }
        }
        let kinds = output_kinds(model, signature);
        let oddities = oddities_of(&outputs, &kinds, &summaries);
        let first_oddities = oddities_of(&outputs, &kinds, &first_summaries);
        Ok(Self {
            outputs: Some(outputs),
            kinds,
            is_degenerate: holds_no_number(&oddities, &summaries),
            oddities,
            degenerate_first_sample: first_oddities
                .first()
                .filter(|_| holds_no_number(&first_oddities, &first_summaries))
                .cloned(),
            has_nan_or_infinity: !first_summaries.iter().all(|summary| summary.is_finite()),
            correct,
            scored_output: labelled.map(|(_, labels)| labels.output.clone()),
        })
    }

    /// Whether its inputs may have been outside the range that the model is defined for.
    pub fn suggests_invalid_inputs(&self) -> bool {
        self.is_degenerate || self.has_nan_or_infinity
    }

    /// In the first sample.
    pub fn is_finite(&self) -> bool {
        !self.has_nan_or_infinity
    }

    pub(super) fn accuracy(&self) -> Option<f64> {
        let right = self.correct.iter().filter(|&&is_right| is_right).count();
        (!self.correct.is_empty()).then(|| right as f64 / self.correct.len() as f64)
    }
}
