//! Sizes as a user writes them: `1x224x224x3`.

use std::fmt;

use anyhow::{Result, bail};

/// The runtimes count a tensor's values in 32 bits.
const MAX_VALUES: usize = i32::MAX as usize;

pub struct Shape<'a, Size = usize>(pub &'a [Size]);

impl<Size: ToString> fmt::Display for Shape<'_, Size> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [] => formatter.write_str("()"),
            sizes => {
                formatter.write_str(&Vec::from_iter(sizes.iter().map(Size::to_string)).join("x"))
            }
        }
    }
}

pub fn parse(text: &str) -> Result<Vec<usize>> {
    let sizes = text.split(['x', 'X', '×']).map(|size| size.trim().parse());
    let sizes: Vec<usize> = sizes.collect::<Result<_, _>>().unwrap_or_default();
    match sizes.iter().copied().try_fold(1, usize::checked_mul) {
        Some(1..=MAX_VALUES) if !sizes.is_empty() => Ok(sizes),
        Some(..=MAX_VALUES) => {
            bail!("{text:?} is not a shape; write sizes from 1 up, such as 1x128")
        }
        _ => bail!("{text:?} has more than {MAX_VALUES} values"),
    }
}
