//! An output's error in each of its parts, so that large values cannot hide small wrong ones.
//!
//! A part is one sample, or one position along one axis: a channel, a row or a column.

use std::collections::BTreeMap;

/// Sums of squares over some values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    /// Of the reference.
    pub signal: f64,
    /// Of the difference.
    pub noise: f64,
    pub values: u64,
    /// The values that are not zero in the reference.
    pub nonzero: u64,
}

impl Sums {
    pub fn add(&mut self, other: Self) {
        self.signal += other.signal;
        self.noise += other.noise;
        self.values += other.values;
        self.nonzero += other.nonzero;
    }

    /// The root mean square of the difference.
    pub fn error(self) -> f64 {
        (self.noise / self.values.max(1) as f64).sqrt()
    }

    /// The root mean square of the reference.
    pub fn size(self) -> f64 {
        (self.signal / self.values.max(1) as f64).sqrt()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Sample(u64),
    Slice { axis: usize, position: usize },
}

impl std::fmt::Display for Part {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sample(number) => write!(formatter, "sample {number}"),
            Self::Slice { axis, position } => {
                write!(formatter, "position {position} of axis {axis}")
            }
        }
    }
}

#[derive(Default)]
pub struct Parts {
    /// For each axis, and each position on it. Empty for an axis that does not divide the output.
    slices: Vec<Vec<Sums>>,
    samples: BTreeMap<u64, Sums>,
}

impl Parts {
    pub fn of_shape(shape: &[usize]) -> Self {
        let values: usize = shape.iter().product();
        let along = |&size: &usize| {
            let divides = 1 < size && size < values;
            vec![Sums::default(); if divides { size } else { 0 }]
        };
        Self {
            slices: shape.iter().map(along).collect(),
            samples: BTreeMap::new(),
        }
    }

    /// `each` has one entry for each value of a sample.
    pub fn add(&mut self, sample: u64, each: &[Sums]) {
        let whole = self.samples.entry(sample).or_default();
        for value in each {
            whole.add(*value);
        }
        let mut stride = each.len();
        for slices in self.slices.iter_mut().filter(|slices| !slices.is_empty()) {
            stride /= slices.len();
            for (number, run) in each.chunks(stride.max(1)).enumerate() {
                let position = number % slices.len();
                for value in run {
                    slices[position].add(*value);
                }
            }
        }
    }

    pub fn get(&self, part: Part) -> Option<Sums> {
        match part {
            Part::Sample(number) => self.samples.get(&number).copied(),
            Part::Slice { axis, position } => self.slices.get(axis)?.get(position).copied(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (Part, Sums)> {
        let slices = self.slices.iter().enumerate().flat_map(|(axis, slices)| {
            let slices = slices.iter().enumerate();
            slices.map(move |(position, sums)| (Part::Slice { axis, position }, *sums))
        });
        let samples = self.samples.iter();
        slices.chain(samples.map(|(number, sums)| (Part::Sample(*number), *sums)))
    }
}
