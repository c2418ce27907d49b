//! Moves the channels of a tensor between the first place and the last: NCHW and NHWC.

/// A sample is a batch of matrices, and each is transposed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transposition {
    rows: usize,
    columns: usize,
}

impl Transposition {
    /// `None` if the shapes are equal, or differ in more than the place of the channels.
    pub fn between(from: &[usize], to: &[usize]) -> Option<Self> {
        let (batch, from) = from.split_first()?;
        let to = to.strip_prefix(&[*batch])?;
        if from == to {
            return None;
        }
        // The channels are the first axis after the batch, or the last.
        [1, from.len().checked_sub(1)?]
            .into_iter()
            .find_map(|split| {
                let (rows, columns) = from.split_at(split);
                ([columns, rows].concat() == to).then(|| Self {
                    rows: rows.iter().product(),
                    columns: columns.iter().product(),
                })
            })
    }

    /// `values` holds whole samples, in which `width` items make one value.
    pub fn apply<T: Copy>(self, values: &[T], width: usize) -> Vec<T> {
        let mut moved = Vec::with_capacity(values.len());
        for matrix in values.chunks_exact((self.rows * self.columns * width).max(1)) {
            for column in 0..self.columns {
                for row in 0..self.rows {
                    let start = (row * self.columns + column) * width;
                    moved.extend_from_slice(&matrix[start..start + width]);
                }
            }
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn channels_move_in_both_directions() {
        let planar = [1, 2, 3, 4, 5, 6];
        let interleaved = [1, 4, 2, 5, 3, 6];
        let to_last = Transposition::between(&[1, 2, 1, 3], &[1, 1, 3, 2]).unwrap();
        assert_eq!(to_last.apply(&planar, 1), interleaved);
        let to_first = Transposition::between(&[1, 1, 3, 2], &[1, 2, 1, 3]).unwrap();
        assert_eq!(to_first.apply(&interleaved, 1), planar);
        assert_eq!(Transposition::between(&[1, 3, 3], &[1, 3, 3]), None);
        assert_eq!(Transposition::between(&[1, 2, 3], &[1, 6]), None);
    }
}
