//! Walks the fields of a protobuf message where they lie in the file.
//!
//! A derived decoder would copy every weight, and could not give the offset of a damaged field.

use prost::encoding::decode_varint;

use crate::model::Problem;
use crate::model::flat::{Span, corrupt};

/// A message that has not been decoded yet.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub span: Span<'a>,
}

/// One field of a message.
pub struct Field<'a> {
    pub number: u64,
    offset: usize,
    value: WireValue<'a>,
}

enum WireValue<'a> {
    Integer(u64),
    Delimited(Message<'a>),
    /// A float or a double, which the reader never needs.
    Fixed,
}

impl<'a> Message<'a> {
    /// Calls `visit` with each field, in the file's order.
    pub fn each(
        self,
        mut visit: impl FnMut(Field<'a>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let mut at = 0;
        while at < self.span.len() {
            let offset = self.span.start + at;
            self.span.visit(offset);
            let key = self.varint(&mut at)?;
            let number = key >> 3;
            let wire_type = key & 7;
            let value = match (number, wire_type) {
                (1.., 0) => WireValue::Integer(self.varint(&mut at)?),
                (1.., 1) => self.take(&mut at, 8).map(|_| WireValue::Fixed)?,
                (1.., 5) => self.take(&mut at, 4).map(|_| WireValue::Fixed)?,
                (1.., 2) => {
                    let length = self.varint(&mut at)?;
                    WireValue::Delimited(self.take(&mut at, length)?)
                }
                _ => return Err(corrupt(offset, "no protobuf field starts with this byte")),
            };
            visit(Field {
                number,
                offset,
                value,
            })?;
        }
        Ok(())
    }

    /// Calls `visit` with each field that has this number.
    pub fn repeated(
        self,
        number: u64,
        mut visit: impl FnMut(Field<'a>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.each(|field| {
            if field.number == number {
                visit(field)
            } else {
                Ok(())
            }
        })
    }

    /// The last field with this number.
    fn field(self, number: u64) -> Result<Option<Field<'a>>, Problem> {
        let mut found = None;
        self.repeated(number, |field| {
            found = Some(field);
            Ok(())
        })?;
        Ok(found)
    }

    /// An absent field reads as empty.
    pub fn text(self, number: u64) -> Result<String, Problem> {
        let field = self.field(number)?;
        field.map_or(Ok(String::new()), |field| field.text())
    }

    pub fn message(self, number: u64) -> Result<Option<Self>, Problem> {
        self.field(number)?.map(|field| field.message()).transpose()
    }

    pub fn integer(self, number: u64) -> Result<Option<i64>, Problem> {
        self.field(number)?.map(|field| field.integer()).transpose()
    }

    fn varint(self, at: &mut usize) -> Result<u64, Problem> {
        const LONGEST: usize = 10;
        let mut rest = &self.span.bytes()[*at..];
        let available = rest.len();
        let Ok(value) = decode_varint(&mut rest) else {
            // Fails as truncated if the number runs past the end.
            self.span
                .part(*at as u64, (available + 1).min(LONGEST) as u64)?;
            return Err(corrupt(self.span.start + *at, "a number is too long"));
        };
        *at += available - rest.len();
        Ok(value)
    }

    fn take(self, at: &mut usize, length: u64) -> Result<Self, Problem> {
        let span = self.span.part(*at as u64, length)?;
        *at += span.len();
        Ok(Self { span })
    }
}

impl<'a> Field<'a> {
    pub fn message(&self) -> Result<Message<'a>, Problem> {
        match self.value {
            WireValue::Delimited(message) => Ok(message),
            _ => Err(self.has_wrong_type()),
        }
    }

    pub fn text(&self) -> Result<String, Problem> {
        self.message()?.span.text()
    }

    pub fn integer(&self) -> Result<i64, Problem> {
        match self.value {
            WireValue::Integer(value) => Ok(value as i64),
            _ => Err(self.has_wrong_type()),
        }
    }

    /// Adds the values of a repeated field, packed or not, until `values` holds more than `limit`.
    pub fn add_integers(&self, values: &mut Vec<i64>, limit: usize) -> Result<(), Problem> {
        let WireValue::Delimited(packed) = self.value else {
            let value = self.integer()?;
            values.extend((values.len() <= limit).then_some(value));
            return Ok(());
        };
        let mut at = 0;
        while at < packed.span.len() && values.len() <= limit {
            values.push(packed.varint(&mut at)? as i64);
        }
        Ok(())
    }

    fn has_wrong_type(&self) -> Problem {
        let what = format!("field {} holds the wrong kind of value", self.number);
        corrupt(self.offset, what)
    }
}
