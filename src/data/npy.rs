//! numpy's `.npy` format, read and written in pieces.

use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};

use super::encoding::Encoding;
use super::{Scratch, Shape};
use crate::record::display::bytes;
use crate::runner::wire::Element;

pub const MAGIC: &[u8] = b"\x93NUMPY";
pub const MAX_BYTES: u64 = 16 << 30;
/// numpy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
const BAD_HEADER: &str = "it is damaged: its header cannot be read";
const PIECE_BYTES: usize = 256 << 10;
/// How much of an array in Fortran order is rearranged at a time.
const BLOCK_BYTES: usize = 8 << 20;

const TYPES: [(&str, Element); 12] = [
    ("f8", Element::Float64),
    ("f4", Element::Float32),
    ("f2", Element::Float16),
    ("i8", Element::Int64),
    ("i4", Element::Int32),
    ("i2", Element::Int16),
    ("i1", Element::Int8),
    ("u8", Element::Uint64),
    ("u4", Element::Uint32),
    ("u2", Element::Uint16),
    ("u1", Element::Uint8),
    ("b1", Element::Bool),
];

/// An array whose header has been read.
pub struct Array<'a> {
    pub encoding: Encoding,
    pub shape: Vec<usize>,
    is_big_endian: bool,
    is_fortran: bool,
    values: Box<dyn Read + 'a>,
}

impl<'a> Array<'a> {
    pub fn open(mut reader: impl Read + 'a) -> Result<Self> {
        let header = read_header(&mut reader)?;
        ensure!(
            !field(&header, "descr").is_some_and(|kind| kind.starts_with('[')),
            "it is a structured array, where plain numbers were expected"
        );
        let (kind, is_fortran, shape) = fields(&header).context(BAD_HEADER)?;
        let code = kind.trim_start_matches(['<', '>', '|']);
        let Some(&(_, element)) = TYPES.iter().find(|(known, _)| *known == code) else {
            bail!("its type is '{kind}', where floats, integers or booleans were expected");
        };
        if shape.contains(&0) {
            bail!("it is empty: its shape is {}", Shape(&shape));
        }
        let encoding = Encoding::plain(element);
        let size = (shape.iter()).try_fold(encoding.width(), |size, &axis| size.checked_mul(axis));
        ensure!(
            size.is_some_and(|size| size as u64 <= MAX_BYTES),
            "it is larger than the limit of {}",
            bytes(MAX_BYTES)
        );
        Ok(Self {
            encoding,
            is_big_endian: kind.starts_with('>'),
            is_fortran: is_fortran && shape.len() > 1,
            shape,
            values: Box::new(reader),
        })
    }

    /// Gives `take` the values in pieces, little-endian and in C order.
    pub fn read(
        mut self,
        scratch: &Scratch,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if !self.is_fortran {
            return self.read_as_stored(take);
        }
        let copy = scratch.file()?;
        self.read_as_stored(|piece| Ok(io::Write::write_all(&mut copy.as_file(), piece)?))?;

        let width = self.encoding.width();
        let rows = self.shape[0];
        let inner = &self.shape[1..];
        let row_values: usize = inner.iter().product();
        let block_rows = (BLOCK_BYTES / (row_values * width)).max(1);
        for first_row in (0..rows).step_by(block_rows) {
            let mut column = vec![0; block_rows.min(rows - first_row) * width];
            let mut block = vec![0; column.len() * row_values];
            for stored in 0..row_values {
                let offset = (stored * rows + first_row) * width;
                copy.as_file().read_exact_at(&mut column, offset as u64)?;
                let place = position_in_c_order(stored, inner) * width;
                for (row, value) in (block.chunks_mut(row_values * width)).zip(column.chunks(width))
                {
                    row[place..place + width].copy_from_slice(value);
                }
            }
            block.chunks(PIECE_BYTES).try_for_each(&mut take)?;
        }
        Ok(())
    }

    fn read_as_stored(&mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let width = self.encoding.width();
        let mut left = self.shape.iter().product::<usize>() * width;
        let mut piece = vec![0; left.min(PIECE_BYTES)];
        while left > 0 {
            piece.truncate(left);
            self.values.read_exact(&mut piece).map_err(damaged)?;
            if self.is_big_endian {
                piece.chunks_mut(width).for_each(<[u8]>::reverse);
            }
            take(&piece)?;
            left -= piece.len();
        }
        // An archive verifies a member's checksum when its end is reached.
        let extra = self.values.read(&mut [0]).map_err(damaged)?;
        ensure!(
            extra == 0,
            "it is damaged: it is longer than its header says"
        );
        Ok(())
    }
}

fn damaged(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => anyhow::anyhow!("it is damaged: it ends too early"),
        _ => anyhow::anyhow!("it is damaged: {error}"),
    }
}

/// In Fortran order the first index changes fastest.
fn position_in_c_order(mut stored: usize, shape: &[usize]) -> usize {
    shape.iter().fold(0, |position, size| {
        let index = stored % size;
        stored /= size;
        position * size + index
    })
}

/// The text of a Python dictionary. A crate that parses Python for it would add 16 crates to the build.
fn read_header(reader: &mut impl Read) -> Result<String> {
    let mut header = Vec::new();
    reader.take(12).read_to_end(&mut header).map_err(damaged)?;
    let (start, length) = match header.strip_prefix(MAGIC) {
        Some(&[1, _, low, high, _, _]) => (10, u16::from_le_bytes([low, high]).into()),
        Some(&[2 | 3, _, a, b, c, d]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => bail!("it is not an array as `numpy.save` writes it"),
    };
    ensure!((2..=MAX_HEADER_BYTES).contains(&length), BAD_HEADER);
    header.resize(start + length, 0);
    reader.read_exact(&mut header[12..]).map_err(damaged)?;
    Ok(String::from_utf8_lossy(&header[start..]).into_owned())
}

/// The header from the value of `key` on.
fn field<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(key)?.1.split_once(':')?.1.trim_start())
}

/// The type, whether the order is Fortran's, and the shape.
fn fields(header: &str) -> Option<(&str, bool, Vec<usize>)> {
    let kind = field(header, "descr")?.split(['\'', '"']).nth(1)?;
    let order = field(header, "fortran_order")?;
    let is_fortran = order.starts_with("True");
    let (sizes, _) = field(header, "shape")?.strip_prefix('(')?.split_once(')')?;
    let sizes = sizes.trim_end().split_terminator(',');
    let shape = sizes.map(|size| size.trim().parse().ok());
    (is_fortran || order.starts_with("False")).then_some((
        kind,
        is_fortran,
        shape.collect::<Option<_>>()?,
    ))
}

/// What stands before the values of an array in C order. Types that numpy lacks become bytes.
pub fn header(encoding: Encoding, shape: &[usize]) -> Vec<u8> {
    let known = TYPES.iter().find(|(_, known)| *known == encoding.element);
    let code = known.map_or("u1", |(code, _)| code);
    let sizes: String = shape.iter().map(|size| format!("{size},")).collect();
    let text = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({sizes})}}");
    let length = (text.len() + 11).next_multiple_of(64) - 10;
    let text = format!("{text:0$}\n", length - 1);
    let length = (length as u16).to_le_bytes();
    [MAGIC, &[1, 0], &length, text.as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(header: &str, values: &[u8]) -> Vec<u8> {
        let length = (header.len() as u16).to_le_bytes();
        [MAGIC, &[1, 0], &length, header.as_bytes(), values].concat()
    }

    fn values(file: &[u8]) -> Result<Vec<f64>> {
        let array = Array::open(file)?;
        let mut values = Vec::new();
        let encoding = array.encoding;
        array.read(&Scratch::default(), |piece| {
            values.extend(encoding.decode(piece));
            Ok(())
        })?;
        Ok(values)
    }

    #[test]
    fn fortran_order_and_big_endian_give_the_usual_values() {
        let stored = [0_i16, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11].map(i16::to_be_bytes);
        let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3, 2), }";
        let read = values(&file(header, stored.as_flattened())).unwrap();
        assert_eq!(read, Vec::from_iter((0..12).map(f64::from)));
    }

    #[test]
    fn a_header_may_be_spelled_as_other_writers_spell_it() {
        for (header, count) in [
            (r#"{"shape":(2,1),"fortran_order":False,"descr":"|u1"}"#, 2),
            (
                "{'descr': '<u1', 'fortran_order': False, 'shape': (2, ), }",
                2,
            ),
            ("{'descr': '|u1', 'fortran_order': False, 'shape': (), }", 1),
        ] {
            assert_eq!(
                values(&file(header, &vec![7; count])).unwrap(),
                vec![7.0; count]
            );
        }
    }

    #[test]
    fn every_cut_and_a_hostile_header_are_errors() {
        let whole = [header(Encoding::plain(Element::Uint8), &[3]), vec![1, 2, 3]].concat();
        assert_eq!(values(&whole).unwrap(), [1.0, 2.0, 3.0]);
        assert!((0..whole.len()).all(|length| values(&whole[..length]).is_err()));
        let nested = "(".repeat(4000);
        for shape in [
            "(4294967296, 4294967296)",
            "(99999999999,)",
            "(0,)",
            &nested,
        ] {
            let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}");
            assert!(values(&file(&header, &[])).is_err(), "{shape}");
        }
    }
}
