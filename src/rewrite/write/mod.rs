//! Writes a rewritten file: the old file, streamed, with a prefix in front of each changed model.

mod model;
mod numbering;
pub(super) mod prefix;
mod subgraph;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::RangeBounds;

pub use model::{Edits, Extract, prefix};

use super::error::RewriteProblem;
use crate::model::bundle::ListedSection;
use crate::model::flat::Span;

/// How the new file differs from the old.
#[derive(Default)]
pub struct Splices {
    /// What to insert before the byte at each offset.
    prefixes: BTreeMap<usize, Vec<u8>>,
    /// Numbers to store over the old ones at each offset.
    patches: BTreeMap<usize, Vec<u8>>,
    /// The old length and the new bytes of the section at each offset.
    sections: BTreeMap<usize, (usize, Vec<u8>)>,
}

impl Splices {
    pub fn insert(&mut self, model: Span, prefix: Vec<u8>) {
        self.move_associated_files(model, prefix.len());
        self.prefixes.insert(model.start, prefix);
    }

    /// Gives a bundle's section new bytes. Room for longer ones is made in front of the old.
    pub fn replace(&mut self, old: Span, new: Vec<u8>) {
        let growth = new.len().saturating_sub(old.len());
        if growth > 0 {
            let room = vec![0; growth.next_multiple_of(prefix::ALIGNMENT)];
            self.prefixes.insert(old.start, room);
        }
        self.sections.insert(old.start, (old.len(), new));
    }

    /// Label files and the like are a zip archive at the model's end. Android's reader of that
    /// archive takes its offsets from the start of the model, so they have to move too.
    fn move_associated_files(&mut self, model: Span, shift: usize) -> Option<()> {
        const END_RECORD: usize = 22;
        const ENTRY: usize = 46;
        const LONGEST_COMMENT: usize = u16::MAX as usize;
        let tail = model.len().saturating_sub(END_RECORD + LONGEST_COMMENT);
        let end = tail + memchr::memmem::rfind(&model.bytes()[tail..], b"PK\x05\x06")?;
        let word = |at: usize| model.number::<u32>(at).ok().map(|word| word as usize);
        let short = |at: usize| model.number::<u16>(at).ok().map(usize::from);
        let mut entry = word(end + 16)?;
        if entry + word(end + 12)? != end || end + END_RECORD + short(end + 20)? != model.len() {
            return None;
        }
        let mut offsets = vec![end + 16];
        while entry < end {
            offsets.push(entry + 42);
            entry += ENTRY + short(entry + 28)? + short(entry + 30)? + short(entry + 32)?;
        }
        let moved = |at: usize| {
            let offset = u32::try_from(word(at)? + shift).ok()?;
            Some((model.start + at, offset.to_le_bytes().to_vec()))
        };
        let patches: Option<Vec<_>> = offsets.into_iter().map(moved).collect();
        self.patches.extend(patches?);
        Some(())
    }

    /// Corrects a bundle's list of sections for the prefixes.
    pub fn move_sections(&mut self, sections: &[ListedSection]) -> Result<(), RewriteProblem> {
        for section in sections {
            let start = section.body.start;
            let end = section.body.start + section.body.len();
            let replaced = self.sections.get(&start);
            let is_misplaced =
                |at: usize| at != start || !(section.is_model() || replaced.is_some());
            let mut inside = self.prefixes.range(start..end);
            if inside.any(|(at, _)| is_misplaced(*at)) {
                return Err(section.body.corrupt("its sections overlap").into());
            }
            let new_start = self.moved(start, ..start);
            let new_end = match replaced {
                Some((_, new)) => new_start + new.len() as u64,
                None => self.moved(end, ..end),
            };
            for (offset, stored_at) in [new_start, new_end].into_iter().zip(section.bounds_at()) {
                let bytes = offset.to_le_bytes().to_vec();
                self.patches.extend(stored_at.map(|at| (at, bytes)));
            }
        }
        Ok(())
    }

    /// Where the byte at `offset` ends up, if the prefixes in the range `before` precede it.
    fn moved(&self, offset: usize, before: impl RangeBounds<usize>) -> u64 {
        let lengths = self.prefixes.range(before).map(|(_, prefix)| prefix.len());
        (offset + lengths.sum::<usize>()) as u64
    }

    /// `digest` takes the place of the last bytes of each prefix.
    pub fn write(
        &self,
        old: &mut impl Read,
        new: &mut (impl Write + Seek),
        digest: &str,
    ) -> io::Result<()> {
        let mut copied = 0;
        for (at, prefix) in &self.prefixes {
            io::copy(&mut old.take((at - copied) as u64), new)?;
            new.write_all(&prefix[..prefix.len() - digest.len()])?;
            new.write_all(digest.as_bytes())?;
            copied = *at;
        }
        io::copy(old, new)?;
        for (at, bytes) in &self.patches {
            new.seek(SeekFrom::Start(self.moved(*at, ..=*at)))?;
            new.write_all(bytes)?;
        }
        for (at, (old_length, bytes)) in &self.sections {
            let room = self.prefixes.get(at).map_or(0, Vec::len) + old_length;
            new.seek(SeekFrom::Start(self.moved(*at, ..*at)))?;
            new.write_all(bytes)?;
            new.write_all(&vec![0; room - bytes.len()])?;
        }
        Ok(())
    }
}
