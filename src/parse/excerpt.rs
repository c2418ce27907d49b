//! Cuts each process's own lines out of a log that holds several, so that each record keeps its own.

use std::io::Read;
use std::ops::RangeInclusive;

use super::LogError;
use super::lines::Lines;

/// Calls `keep` with the position and the text of each span of line numbers, in one pass.
pub fn cut<E: From<LogError>>(
    input: impl Read,
    spans: &[RangeInclusive<u64>],
    mut keep: impl FnMut(usize, &str) -> Result<(), E>,
) -> Result<(), E> {
    let mut waiting: Vec<usize> = (0..spans.len()).collect();
    waiting.sort_by_key(|&position| std::cmp::Reverse(*spans[position].start()));
    let mut open = Vec::new();
    let mut lines = Lines::new(super::saved::unpacked(input).map_err(LogError::from)?.0);
    while let Some((number, line)) = lines.next()? {
        while let Some(position) = waiting.pop_if(|position| *spans[*position].start() <= number) {
            open.push(position);
        }
        open.retain(|&position| spans[position].contains(&number));
        open.iter().try_for_each(|&position| keep(position, line))?;
    }
    Ok(())
}
