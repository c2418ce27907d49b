//! Builds a FlatBuffer out of copies of another's tables.

use std::collections::BTreeMap;

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

use super::schema::{Field, Fields};
use crate::model::Problem;
use crate::model::flat::Table;

/// No table of the schema has more fields.
const MOST_FIELDS: usize = 32;

pub type Offset = WIPOffset<UnionWIPOffset>;

#[derive(Clone, Copy)]
pub enum Value {
    Byte(u8),
    Word(u32),
    Long(u64),
    To(Offset),
}

/// A table's values, by the numbers of their fields.
pub type Values = BTreeMap<usize, Value>;

#[derive(Default)]
pub struct Copier {
    builder: FlatBufferBuilder<'static>,
}

impl Copier {
    /// The values of an old table, with copies of its texts and lists. A field that points to
    /// anything else, or that numbers something, is the caller's to replace or remove.
    pub fn values(&mut self, table: Table, fields: Fields) -> Result<Values, Problem> {
        let present = (0..MOST_FIELDS).filter_map(|field| Some((field, table.position(field)?)));
        let positions = BTreeMap::from_iter(present);
        let mut values = Values::new();
        for (&field, &position) in &positions {
            let known = fields.iter().find(|(number, _)| *number == field);
            let value = match known.map(|(_, kind)| *kind) {
                Some(Field::Text) => self.text(&table.text(field)?),
                Some(Field::List(2)) => self.numbers(table.numbers::<u16>(field)?),
                Some(Field::List(4)) => self.numbers(table.numbers::<u32>(field)?),
                Some(Field::List(8)) => self.numbers(table.numbers::<u64>(field)?),
                Some(Field::List(_)) => self.data(table.vector::<u8>(field)?.bytes()),
                Some(Field::Graph) | None => {
                    let next = positions.values().filter(|other| **other > position).min();
                    number(table, field, next.map(|next| next - position))?
                }
            };
            values.insert(field, value);
        }
        Ok(values)
    }

    pub fn table(&mut self, values: impl IntoIterator<Item = (usize, Value)>) -> Offset {
        let table = self.builder.start_table();
        for (field, value) in values {
            let slot = field_index_to_field_offset(field as u16);
            match value {
                Value::Byte(byte) => self.builder.push_slot_always(slot, byte),
                Value::Word(word) => self.builder.push_slot_always(slot, word),
                Value::Long(long) => self.builder.push_slot_always(slot, long),
                Value::To(offset) => self.builder.push_slot_always(slot, offset),
            }
        }
        self.builder.end_table(table).as_union_value()
    }

    pub fn list(&mut self, tables: &[Offset]) -> Value {
        Value::To(self.builder.create_vector(tables).as_union_value())
    }

    pub fn numbers<T: flatbuffers::Push + 'static>(
        &mut self,
        numbers: impl IntoIterator<Item = T>,
    ) -> Value {
        let numbers = Vec::from_iter(numbers);
        Value::To(self.builder.create_vector(&numbers).as_union_value())
    }

    pub fn text(&mut self, text: &str) -> Value {
        Value::To(self.builder.create_string(text).as_union_value())
    }

    /// Bytes, aligned as the schema demands of weights.
    pub fn data(&mut self, bytes: &[u8]) -> Value {
        while !(self.builder.unfinished_data().len() + bytes.len()).is_multiple_of(16) {
            self.builder.push(0_u8);
        }
        Value::To(self.builder.create_vector(bytes).as_union_value())
    }

    pub fn finish(self, root: Offset) -> Vec<u8> {
        const HEADER: usize = 8;
        // The builder works backwards, so the alignment holds only if the whole length keeps it.
        let tables = self.builder.unfinished_data();
        let length = (HEADER + tables.len()).next_multiple_of(16);
        let mut bytes = Vec::with_capacity(length);
        bytes.extend((length as u32 - root.value()).to_le_bytes());
        bytes.extend(b"TFL3");
        bytes.resize(length - tables.len(), 0);
        bytes.extend(tables);
        bytes
    }
}

/// The file does not say how wide a number is, but it cannot be wider than the `room` up to the next
/// field. A wider copy does no harm: numbers are little-endian, and a reader takes only its own bytes.
fn number(table: Table, field: usize, room: Option<usize>) -> Result<Value, Problem> {
    let room = room.unwrap_or(usize::MAX);
    if room >= 8
        && let Ok(long) = table.number(field)
    {
        return Ok(Value::Long(long));
    }
    if room >= 4
        && let Ok(word) = table.number(field)
    {
        return Ok(Value::Word(word));
    }
    Ok(Value::Byte(table.number(field)?))
}
