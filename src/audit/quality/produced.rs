//! What one launch produced, and what can be said of it without a reference.

use std::collections::BTreeMap;
use std::io;

use super::kind::{self, Kind};
use crate::data::{Encoding, Labels, Outputs};
use crate::model::Model;
use crate::parse::Reading;
use crate::runner::wire::TextScore;

#[derive(Default)]
pub struct Produced {
    pub outputs: Option<std::sync::Arc<Outputs>>,
    pub(super) kinds: BTreeMap<String, Kind>,
    /// One for each output.
    contents: Vec<Contents>,
    /// For each labelled sample, whether its top class is the label.
    pub(super) correct: Vec<bool>,
    pub(super) replies: Vec<String>,
    pub(super) text_score: Option<TextScore>,
    /// Why a language model did not finish the text and the prompts.
    pub(super) check_failure: Option<String>,
}

/// The sorts of values that an output holds, over all samples.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    has_nan: bool,
    has_infinity: bool,
    has_number: bool,
    count: usize,
}

impl Contents {
    pub fn add(&mut self, values: &[f64]) {
        self.count += values.len();
        for &value in values {
            self.has_nan |= value.is_nan();
            self.has_infinity |= value.is_infinite();
            self.has_number |= value.is_finite() && value != 0.0;
        }
    }

    pub fn oddity(self) -> Option<&'static str> {
        match self {
            Self { has_nan: true, .. } => Some("holds NaN"),
            Self {
                has_infinity: true, ..
            } => Some("holds infinity"),
            // A single zero is an ordinary answer.
            Self {
                has_number: false,
                count: 2..,
                ..
            } => Some("is all zeros"),
            _ => None,
        }
    }
}

impl Produced {
    pub fn of_language_model(reading: &Reading) -> Self {
        Self {
            replies: reading.report.replies.clone(),
            text_score: reading.report.text_score,
            check_failure: reading.check_failure.clone(),
            ..Self::default()
        }
    }

    pub fn of_graph(
        outputs: std::sync::Arc<Outputs>,
        model: &Model,
        signature: Option<&str>,
        labels: Option<&Labels>,
    ) -> io::Result<Self> {
        let mut contents = vec![Contents::default(); outputs.tensors.len()];
        let labelled = labels.and_then(|labels| Some((outputs.position(&labels.output)?, labels)));
        let mut correct = Vec::new();
        for (number, sample) in outputs.read()?.enumerate() {
            let sample = sample?;
            for (position, contents) in contents.iter_mut().enumerate() {
                let values = sample.values(position);
                contents.add(&values);
                if let Some((_, labels)) = labelled.filter(|(output, _)| *output == position) {
                    let class = labels.classes.get(number).map(|&class| class as usize);
                    correct.push(top_class(&values).is_some_and(|top| Some(top) == class));
                }
            }
        }
        Ok(Self {
            outputs: Some(outputs),
            kinds: kind::of_outputs(model, signature),
            contents,
            correct,
            ..Self::default()
        })
    }

    pub(super) fn kind(&self, output: &str) -> Kind {
        self.kinds.get(output).copied().unwrap_or_default()
    }

    /// For each output, its name and what is odd about it.
    fn each_oddity(&self) -> impl Iterator<Item = (&str, Contents, Option<&'static str>)> {
        let tensors = self.outputs.iter().flat_map(|outputs| &outputs.tensors);
        tensors.zip(&self.contents).map(|(tensor, &contents)| {
            // Class 0, an empty mask and no detections are ordinary answers.
            let may_be_zero =
                self.kind(&tensor.name) != Kind::Continuous || !Encoding::from(tensor).is_real();
            let is_finite = !contents.has_nan && !contents.has_infinity;
            let oddity = contents.oddity().filter(|_| !(may_be_zero && is_finite));
            (tensor.name.as_str(), contents, oddity)
        })
    }

    /// NaN, infinite and all-zero outputs, by name.
    pub(super) fn oddities(&self) -> Vec<String> {
        (self.each_oddity())
            .filter_map(|(name, _, oddity)| Some(format!("output {name} {}", oddity?)))
            .collect()
    }

    /// Every output holds only NaN, infinity or zero.
    pub(super) fn is_degenerate(&self) -> bool {
        !self.contents.is_empty()
            && (self.each_oddity())
                .all(|(_, contents, oddity)| oddity.is_some() && !contents.has_number)
    }

    /// Whether its inputs may have been outside the range that the model is defined for.
    pub fn suggests_invalid_inputs(&self) -> bool {
        self.is_degenerate()
            || (self.contents.iter()).any(|output| output.has_nan || output.has_infinity)
    }

    pub(super) fn accuracy(&self) -> Option<f64> {
        let right = self.correct.iter().filter(|&&is_right| is_right).count();
        (!self.correct.is_empty()).then(|| right as f64 / self.correct.len() as f64)
    }

    pub(super) fn perplexity(&self) -> Option<f64> {
        let score = self.text_score.filter(|score| score.tokens > 0)?;
        Some((-score.log_probability? / score.tokens as f64).exp())
            .filter(|value| value.is_finite())
    }
}

/// The first of the highest scores, as numpy's `argmax` gives it. A single value is itself a class.
pub(super) fn top_class(values: &[f64]) -> Option<usize> {
    match values {
        _ if values.iter().any(|value| value.is_nan()) => None,
        &[class] => (class >= 0.0).then_some(class as usize),
        _ => (0..values.len()).reduce(|top, next| {
            if values[next] > values[top] {
                next
            } else {
                top
            }
        }),
    }
}
