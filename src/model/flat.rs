//! Checked access to FlatBuffers tables by field number.
//!
//! The `flatbuffers` crate needs generated code or `unsafe`, and its verifier reads every byte.

use std::cell::Cell;

use super::Problem;

/// Tables may share children, so a small file can describe a vast graph. Reading stops once it
/// has decoded many times the file's size, or more than any real graph takes.
const MOST_AMPLIFICATION: usize = 32;
const MOST_DECODED_BYTES: usize = 512 << 20;
/// Roughly what a decoded table costs beside its strings and vectors.
const TABLE_COST: usize = 128;
/// How many distant parts of the file may be visited between two releases of its pages.
const JUMPS_PER_RELEASE: usize = 8;
const JUMP: usize = 1 << 20;

/// A file being read.
pub struct Source<'a> {
    bytes: &'a [u8],
    budget: Cell<usize>,
    release: &'a dyn Fn(),
    /// The blocks of `JUMP` bytes visited since the last release.
    visited: Cell<[usize; JUMPS_PER_RELEASE]>,
    visits: Cell<usize>,
}

impl<'a> Source<'a> {
    /// `release` is called now and then, to drop the pages already read.
    pub fn new(bytes: &'a [u8], release: &'a dyn Fn()) -> Self {
        let budget = bytes.len().saturating_mul(MOST_AMPLIFICATION);
        Self {
            bytes,
            budget: Cell::new(budget.min(MOST_DECODED_BYTES)),
            release,
            visited: Cell::new([0; JUMPS_PER_RELEASE]),
            visits: Cell::new(0),
        }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn whole(&'a self) -> Span<'a> {
        Span {
            source: self,
            start: 0,
            end: self.bytes.len(),
        }
    }

    fn spend(&self, cost: usize, offset: usize) -> Result<(), Problem> {
        let left = self.budget.get().checked_sub(cost);
        let left = left.ok_or_else(|| corrupt(offset, "the graph is implausibly large"))?;
        self.budget.set(left);
        Ok(())
    }

    /// Notes that `offset` is being read, and releases the pages if it is time to.
    fn visit(&self, offset: usize) {
        let mut visited = self.visited.get();
        if visited.contains(&(offset / JUMP)) {
            return;
        }
        let slot = self.visits.get() % JUMPS_PER_RELEASE;
        if slot == JUMPS_PER_RELEASE - 1 {
            (self.release)();
        }
        visited[slot] = offset / JUMP;
        self.visited.set(visited);
        self.visits.set(slot + 1);
    }
}

pub fn corrupt(offset: usize, what: impl Into<String>) -> Problem {
    Problem::Corrupt {
        offset: offset as u64,
        what: what.into(),
    }
}

/// A little-endian number.
pub trait Scalar: Copy + Default {
    fn decode(bytes: &[u8]) -> Self;
}

macro_rules! scalars {
    ($($number:ty),*) => {$(
        impl Scalar for $number {
            fn decode(bytes: &[u8]) -> Self {
                bytes.try_into().map(Self::from_le_bytes).unwrap_or_default()
            }
        }
    )*};
}
scalars!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

/// A part of the file. All offsets are counted from the start of the file.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    source: &'a Source<'a>,
    pub start: usize,
    end: usize,
}

impl<'a> Span<'a> {
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    pub fn bytes(&self) -> &'a [u8] {
        &self.source.bytes[self.start..self.end]
    }

    /// The part that starts `offset` bytes into this span. Nothing of it is touched.
    pub fn part(&self, offset: u64, length: u64) -> Result<Self, Problem> {
        self.at((self.start as u64).saturating_add(offset), length)
    }

    fn at(&self, offset: u64, length: u64) -> Result<Self, Problem> {
        let end = offset.saturating_add(length);
        let limit = self.end as u64;
        if end > limit {
            return Err(Problem::Truncated { offset, end, limit });
        }
        Ok(Self {
            source: self.source,
            start: offset as usize,
            end: end as usize,
        })
    }

    /// The number `offset` bytes into this span.
    pub fn number<T: Scalar>(&self, offset: usize) -> Result<T, Problem> {
        self.read(self.start + offset)
    }

    fn read<T: Scalar>(&self, offset: usize) -> Result<T, Problem> {
        let span = self.at(offset as u64, size_of::<T>() as u64)?;
        Ok(T::decode(span.bytes()))
    }

    /// The root table of the FlatBuffer that fills this span.
    pub fn root(&self) -> Result<Table<'a>, Problem> {
        self.table(self.follow(self.start)?)
    }

    fn follow(&self, pointer: usize) -> Result<usize, Problem> {
        Ok(pointer.saturating_add(self.read::<u32>(pointer)? as usize))
    }

    fn table(&self, offset: usize) -> Result<Table<'a>, Problem> {
        self.source.spend(TABLE_COST, offset)?;
        self.source.visit(offset);
        let vtable = offset
            .checked_add_signed(-(self.read::<i32>(offset)? as isize))
            .filter(|vtable| *vtable >= self.start)
            .ok_or_else(|| corrupt(offset, "a table's layout lies before the model's start"))?;
        let layout = self.at(vtable as u64, self.read::<u16>(vtable)?.into())?;
        if layout.len() < 4 {
            return Err(corrupt(offset, "a table has no layout"));
        }
        Ok(Table {
            span: *self,
            offset,
            slots: &layout.bytes()[4..],
        })
    }

    /// The span as text, counted against the budget.
    pub fn text(&self) -> Result<String, Problem> {
        self.spend(self.len())?;
        // A graph has thousands of names, and this is several times as fast as `from_utf8_lossy`.
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(self.bytes());
        Ok(text.into_owned())
    }

    /// Counts memory that the caller is about to take against the budget.
    pub fn spend(&self, bytes: usize) -> Result<(), Problem> {
        self.source.spend(bytes, self.start)
    }

    pub fn visit(&self, offset: usize) {
        self.source.visit(offset);
    }

    pub fn corrupt(&self, what: impl Into<String>) -> Problem {
        corrupt(self.start, what)
    }
}

/// A table. An absent field reads as zero, empty or `None`.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    span: Span<'a>,
    pub offset: usize,
    slots: &'a [u8],
}

impl<'a> Table<'a> {
    /// Where a field's value is stored.
    pub fn position(&self, field: usize) -> Option<usize> {
        let slot = u16::decode(self.slots.get(2 * field..2 * field + 2)?);
        (slot != 0).then_some(self.offset + usize::from(slot))
    }

    /// Whether it holds a field with this number or a higher one, as a newer schema would add.
    pub fn has_fields_from(&self, field: usize) -> bool {
        let later = self.slots.get(2 * field..).unwrap_or_default();
        later.iter().any(|byte| *byte != 0)
    }

    /// Where the string, vector or table of a field that is present starts.
    pub fn target(&self, field: usize) -> Result<usize, Problem> {
        let pointer = self.position(field).unwrap_or(self.offset);
        let target = self.span.follow(pointer)?;
        Ok(self.span.at(target as u64, 4)?.start)
    }

    pub fn number<T: Scalar>(&self, field: usize) -> Result<T, Problem> {
        self.position(field)
            .map_or(Ok(T::default()), |position| self.span.read(position))
    }

    pub fn table(&self, field: usize) -> Result<Option<Table<'a>>, Problem> {
        self.position(field)
            .map(|pointer| self.span.table(self.span.follow(pointer)?))
            .transpose()
    }

    /// The elements of a vector of `T`, untouched. Their count is stored just before them.
    pub fn vector<T>(&self, field: usize) -> Result<Span<'a>, Problem> {
        let Some(pointer) = self.position(field) else {
            return self.span.at(self.offset as u64, 0);
        };
        let head = self.span.follow(pointer)?;
        let count = u64::from(self.span.read::<u32>(head)?);
        self.span.at(head as u64 + 4, count * size_of::<T>() as u64)
    }

    pub fn numbers<T: Scalar>(
        &self,
        field: usize,
    ) -> Result<impl ExactSizeIterator<Item = T> + use<'a, T>, Problem> {
        let elements = self.vector::<T>(field)?;
        self.spend(elements.len())?;
        Ok(elements.bytes().chunks_exact(size_of::<T>()).map(T::decode))
    }

    pub fn text(&self, field: usize) -> Result<String, Problem> {
        self.vector::<u8>(field)?.text()
    }

    pub fn tables(&self, field: usize) -> Result<Vec<Table<'a>>, Problem> {
        self.each(field, Ok)
    }

    /// Reads each table of a vector with `read`.
    pub fn each<T>(
        &self,
        field: usize,
        mut read: impl FnMut(Table<'a>) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let pointers = self.vector::<u32>(field)?;
        (pointers.start..pointers.end)
            .step_by(4)
            .map(|pointer| read(self.span.table(self.span.follow(pointer)?)?))
            .collect()
    }

    /// Counts memory that the caller is about to take against the budget.
    pub fn spend(&self, bytes: usize) -> Result<(), Problem> {
        self.span.source.spend(bytes, self.offset)
    }

    /// Checks an index that this table holds into a list of `count` things.
    pub fn index(&self, index: impl Into<i64>, count: usize, what: &str) -> Result<usize, Problem> {
        let index = index.into();
        usize::try_from(index)
            .ok()
            .filter(|index| *index < count)
            .ok_or_else(|| self.corrupt(format!("it names {what} {index} of {count}")))
    }

    pub fn corrupt(&self, what: impl Into<String>) -> Problem {
        corrupt(self.offset, what)
    }
}
