//! How the values of a tensor follow from those of one input.

use super::constants::Range;
use super::tables::common_rows;
use crate::runner::wire::Rows;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Linear(Linear),
    /// The result of a test of the input, and what became of that, if the input is 0 and if it is 1.
    Test {
        at_0: f64,
        at_1: f64,
    },
    /// A multiple of the test `value < 0`, with which exporters let an index count from the end.
    IsNegative,
    /// Computed from the input in a way that is not followed.
    Derived,
}

/// `scale` × input + `offset`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Linear {
    pub scale: f64,
    pub offset: Range,
    /// Where the values lie on the last axis, if they were joined with other coordinates.
    pub column: Option<usize>,
}

impl Linear {
    pub const INPUT: Self = Self {
        scale: 1.0,
        offset: Range {
            low: 0.0,
            high: 0.0,
        },
        column: None,
    };

    pub fn is_unchanged(self) -> bool {
        self.scale == 1.0 && self.offset.single() == Some(0.0)
    }

    /// The inputs, from 0 up, for which every value is at least 0 and less than `limit`.
    pub fn inputs_below(self, limit: f64) -> Option<Rows> {
        let at_zero = -self.offset.low / self.scale;
        let at_limit = (limit - self.offset.high) / self.scale;
        let (first, last) = if self.scale > 0.0 {
            (at_zero.ceil(), at_limit.ceil() - 1.0)
        } else {
            (at_limit.floor() + 1.0, at_zero.floor())
        };
        if !(first.is_finite() && last.is_finite()) {
            return None;
        }
        let from_zero = Rows {
            first: 0,
            last: i64::MAX,
        };
        let first = first as i64;
        let last = last as i64;
        common_rows(Rows { first, last }, from_zero)
    }
}

impl Flow {
    /// Its values if the input is 0, and if it is 1.
    pub fn at_0_and_1(self) -> Option<(f64, f64)> {
        match self {
            Self::Linear(linear) => linear.offset.single().map(|at| (at, at + linear.scale)),
            Self::Test { at_0, at_1 } => Some((at_0, at_1)),
            Self::IsNegative | Self::Derived => None,
        }
    }

    /// The result of applying `test` to it.
    pub fn tested(self, test: impl Fn(f64) -> bool) -> Option<Self> {
        let (at_0, at_1) = self.at_0_and_1()?;
        Some(Self::Test {
            at_0: test(at_0).into(),
            at_1: test(at_1).into(),
        })
    }

    /// `factor` × itself + `addend`
    pub fn scaled(self, factor: f64, addend: Range) -> Option<Self> {
        match self {
            Self::Linear(linear) => {
                let Range { low, high } = linear.offset;
                let offset = Range::between(low * factor, high * factor);
                Some(Self::Linear(Linear {
                    scale: linear.scale * factor,
                    offset: Range::between(offset.low + addend.low, offset.high + addend.high),
                    ..linear
                }))
            }
            Self::Test { at_0, at_1 } => addend.single().map(|addend| Self::Test {
                at_0: at_0 * factor + addend,
                at_1: at_1 * factor + addend,
            }),
            Self::IsNegative => (addend.single() == Some(0.0)).then_some(self),
            Self::Derived => Some(self),
        }
    }

    /// What is left after an op that is not followed. The result of a test says nothing of the
    /// input's size, so it sets no limit wherever it goes.
    pub fn derived(self) -> Option<Self> {
        matches!(self, Self::Linear(_) | Self::Derived).then_some(Self::Derived)
    }

    /// Of a tensor that holds the values of both.
    pub fn joined(self, other: Self) -> Self {
        match (self, other) {
            (Self::Linear(one), Self::Linear(other)) if one.scale == other.scale => {
                let is_one_column = one.column == other.column;
                Self::Linear(Linear {
                    offset: one.offset.union(other.offset),
                    column: if is_one_column { one.column } else { None },
                    ..one
                })
            }
            (Self::Test { .. } | Self::IsNegative, flow)
            | (flow, Self::Test { .. } | Self::IsNegative) => flow,
            _ => Self::Derived,
        }
    }
}
