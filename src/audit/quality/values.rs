//! What an output's values show on their own, without a reference.

/// The sorts of values that an output holds, over all samples.
#[derive(Clone, Copy, Default)]
pub struct ValueSummary {
    has_nan: bool,
    has_infinity: bool,
    /// Some value is finite and not zero.
    pub has_number: bool,
    count: usize,
}

impl ValueSummary {
    pub fn add(&mut self, values: &[f64]) {
        self.count += values.len();
        for &value in values {
            self.has_nan |= value.is_nan();
            self.has_infinity |= value.is_infinite();
            self.has_number |= value.is_finite() && value != 0.0;
        }
    }

    pub fn is_finite(self) -> bool {
        !self.has_nan && !self.has_infinity
    }

    pub fn oddity(self) -> Option<&'static str> {
        if self.has_nan {
            Some("holds NaN")
        } else if self.has_infinity {
            Some("holds infinity")
        } else {
            // A single zero is an ordinary answer.
            (!self.has_number && self.count > 1).then_some("is all zeros")
        }
    }
}

/// Turns each row of a reference that has no finite value into NaN, so that it is not compared.
/// A kernel with quantised weights gives such a row for an input with NaN: as NaN on some CPUs, and
/// as infinities on others.
pub fn mark_undefined_rows(reference: &mut [f64], shape: &[usize]) {
    let row = match shape.last() {
        Some(&length) if length > 1 => length,
        _ => reference.len().max(1),
    };
    for row in reference.chunks_mut(row) {
        if !row.iter().any(|value| value.is_finite()) {
            row.fill(f64::NAN);
        }
    }
}

/// The first of the highest scores, as numpy's `argmax` gives it. A single value is itself a class.
pub fn top_class(values: &[f64]) -> Option<usize> {
    match values {
        _ if values.iter().any(|value| value.is_nan()) => None,
        &[class] => (class >= 0.0).then_some(class as usize),
        _ => {
            let top = values.iter().copied().reduce(f64::max)?;
            values.iter().position(|&value| value == top)
        }
    }
}

/// The class that scores stand for. A single score is the probability of class 1.
pub fn top_score(scores: &[f64]) -> Option<usize> {
    match scores {
        &[score] => top_class(&[1.0 - score, score]),
        row => top_class(row),
    }
}
