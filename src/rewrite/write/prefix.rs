//! Builds the bytes that go in front of a model.
//!
//! A FlatBuffer's pointers lead only forwards, so new tables in front of the old file can point to
//! anything in it. What did not change is never decoded or encoded, and so cannot be lost.

use std::collections::BTreeMap;

use flatbuffers::{FlatBufferBuilder, field_index_to_field_offset};

use crate::model::flat::Table;
use crate::model::tflite::layout::{Layout, Width};
use crate::rewrite::error::RewriteProblem;

/// A prefix is a multiple of this long. Weights keep their alignment, and so do a bundle's sections.
pub const ALIGNMENT: usize = 16 << 10;
const HEADER: usize = 8;

/// A position, counted from the start of the old model. Negative in the prefix.
#[derive(Clone, Copy, PartialEq)]
pub struct Place(i64);

#[derive(Clone, Copy)]
pub enum Value {
    Byte(u8),
    Word(u32),
    Long(u64),
    To(Place),
}

/// A table's fields, by number.
pub type Fields = BTreeMap<usize, Value>;

#[derive(Default)]
pub struct Prefix {
    /// It builds backwards, so its end is the start of the old model.
    builder: FlatBufferBuilder<'static>,
    /// Where the old model starts in its file.
    start: usize,
}

impl Prefix {
    pub fn new(start: usize) -> Self {
        let builder = FlatBufferBuilder::new();
        Self { builder, start }
    }

    /// The place of an old table.
    pub fn keep(&self, table: Table) -> Place {
        self.old(table.offset)
    }

    fn old(&self, offset: usize) -> Place {
        Place(offset as i64 - self.start as i64)
    }

    /// The fields of an old table, to be changed and written again.
    pub fn fields(&self, table: Table, layout: Layout) -> Result<Fields, RewriteProblem> {
        let Layout(name, widths) = layout;
        if layout.lacks_fields_of(table) {
            return Err(RewriteProblem::NewerSchema(name));
        }
        let mut fields = Fields::new();
        for (field, width) in widths.iter().enumerate() {
            if table.position(field).is_none() {
                continue;
            }
            let value = match width {
                Width::Byte => Value::Byte(table.number(field)?),
                Width::Word => Value::Word(table.number(field)?),
                Width::Long => Value::Long(table.number(field)?),
                Width::Pointer => Value::To(self.old(table.target(field)?)),
            };
            fields.insert(field, value);
        }
        Ok(fields)
    }

    pub fn table(&mut self, fields: impl IntoIterator<Item = (usize, Value)>) -> Place {
        let table = self.builder.start_table();
        for (field, value) in fields {
            let slot = field_index_to_field_offset(field as u16);
            match value {
                Value::Byte(byte) => self.builder.push_slot_always(slot, byte),
                Value::Word(word) => self.builder.push_slot_always(slot, word),
                Value::Long(long) => self.builder.push_slot_always(slot, long),
                Value::To(place) => {
                    let pointer = self.next_pointer(place);
                    self.builder.push_slot_always(slot, pointer);
                }
            }
        }
        Place(-i64::from(self.builder.end_table(table).value()))
    }

    pub fn list(&mut self, places: &[Place]) -> Value {
        self.builder.start_vector::<u32>(places.len());
        for place in places.iter().rev() {
            self.builder.push(self.next_pointer(*place));
        }
        self.builder.end_vector::<u32>(places.len());
        self.last()
    }

    pub fn integers(&mut self, integers: impl IntoIterator<Item = i32>) -> Value {
        self.numbers(&Vec::from_iter(integers))
    }

    pub fn numbers<T: flatbuffers::Push<Output: 'static>>(&mut self, numbers: &[T]) -> Value {
        self.builder.create_vector(numbers);
        self.last()
    }

    pub fn text(&mut self, text: &str) -> Value {
        self.builder.create_string(text);
        self.last()
    }

    /// A buffer's contents, aligned as the schema demands.
    pub fn data(&mut self, bytes: &[u8]) -> Value {
        while !(self.used() + bytes.len()).is_multiple_of(16) {
            self.builder.push(0_u8);
        }
        self.builder.create_vector(bytes);
        self.last()
    }

    pub fn finish(self, root: Place, min_length: usize) -> Vec<u8> {
        let tables = self.builder.unfinished_data();
        let length = (HEADER + tables.len())
            .max(min_length)
            .next_multiple_of(ALIGNMENT);
        let mut bytes = Vec::with_capacity(length);
        bytes.extend(((length as i64 + root.0) as u32).to_le_bytes());
        bytes.extend(b"TFL3");
        bytes.resize(length - tables.len(), 0);
        bytes.extend(tables);
        bytes
    }

    fn used(&self) -> usize {
        self.builder.unfinished_data().len()
    }

    fn last(&self) -> Value {
        Value::To(Place(-(self.used() as i64)))
    }

    /// The value of a pointer to `place`, if it is written next.
    fn next_pointer(&self, place: Place) -> u32 {
        let pointer = size_of::<u32>();
        (place.0 + (self.used().next_multiple_of(pointer) + pointer) as i64) as u32
    }
}
