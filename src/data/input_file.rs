//! The file that the runner reads for one input: its samples end to end, in the input's own type.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use super::clipping::Clipping;
use super::npy::{self, Array};
use super::npz::Arrays;
use super::source::{self, FileKind};
use super::{Encoding, PixelRange, PortSpec, Scratch, Shape, Transposition, picture};
use crate::record::display::bytes;
use crate::runner::wire::Element;

pub const MAX_SAMPLES: u64 = 1_000_000;

/// What the axes of an array mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Axes {
    OneSample,
    SamplesFirst,
    /// One sample if it fits as one, and otherwise the samples along the first axis.
    Either,
}

pub struct InputFile<'a> {
    pub port: &'a PortSpec,
    scratch: &'a Scratch,
    pixel_range: Option<PixelRange>,
    pub file: NamedTempFile,
    /// Of one sample. Known once the first has been added.
    pub shape: Option<Vec<usize>>,
    pub samples: u64,
    /// What was done to pictures or arrays, in words.
    pub method: Option<String>,
    pub clipping: Clipping,
}

/// The shape that `port` gets from the one sample in a file.
pub fn shape_in_file(path: &Path, port: &PortSpec) -> Result<Vec<usize>> {
    let scratch = Scratch::default();
    let mut input = InputFile::new(port, PixelRange::usual_for(port.encoding), &scratch)?;
    input.add_file(path)?;
    Ok(input.shape.unwrap_or_default())
}

impl<'a> InputFile<'a> {
    pub fn new(
        port: &'a PortSpec,
        pixel_range: Option<PixelRange>,
        scratch: &'a Scratch,
    ) -> Result<Self> {
        Ok(Self {
            port,
            scratch,
            pixel_range,
            file: scratch.file()?,
            shape: None,
            samples: 0,
            method: None,
            clipping: Clipping::default(),
        })
    }

    /// Adds the one sample that a file of any kind holds.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let port = self.port;
        let size = source::open(path)?.get_ref().metadata()?.len();
        let raw_size = port.values().saturating_mul(port.encoding.width()) as u64;
        // Raw values may begin with any bytes, so the content decides only if the size is wrong.
        let is_raw = size == raw_size || port.encoding.element == Element::Opaque;
        let kind = match FileKind::by_name(path) {
            None if !is_raw => FileKind::by_content(path)?,
            kind => kind,
        };
        match kind {
            Some(FileKind::Picture) => self.add_picture(path),
            Some(FileKind::Npy | FileKind::Npz) => {
                let mut arrays = Arrays::open(path)?;
                let name = arrays.name_for(port, true).with_context(|| {
                    let path = path.display();
                    let contents = arrays.contents();
                    let name = &port.name;
                    format!("{path} holds {contents}, but none for input {name:?}")
                })?;
                arrays.with(name, |array| self.add_array(array, Axes::OneSample))
            }
            None if port.encoding.element == Element::String => {
                self.count(1, port.default_shape())?;
                Ok(self.file.write_all(source::read_text(path)?.as_bytes())?)
            }
            None if is_raw => {
                let shape = port.default_shape();
                self.count(1, shape.clone())?;
                let layout = port.raw_shape.as_deref();
                if let Some(transposition) =
                    layout.and_then(|it| Transposition::between(it, &shape))
                {
                    let moved = transposition.apply(&std::fs::read(path)?, port.encoding.width());
                    return Ok(self.file.write_all(&moved)?);
                }
                std::io::copy(&mut source::open(path)?, &mut self.file)?;
                Ok(())
            }
            None => bail!(
                "{} holds {size} bytes, but input {:?} takes {raw_size} ({} of shape {port}); give an .npy file, a PNG or JPEG picture, or raw values as numpy's `tofile` writes them",
                path.display(),
                port.name,
                port.encoding
            ),
        }
    }

    pub fn add_picture(&mut self, path: &Path) -> Result<()> {
        let picture = picture::read(path, self.port, self.shape.as_deref(), self.pixel_range)?;
        self.method = Some(picture.method);
        self.add_values(picture.shape, picture.values)
            .with_context(|| path.display().to_string())
    }

    pub fn add_values(&mut self, shape: Vec<usize>, values: Vec<f64>) -> Result<()> {
        self.count(1, shape)?;
        self.clipping.add(&values, self.port.encoding);
        Ok(self.file.write_all(&self.port.encoding.encode(values)?)?)
    }

    pub fn add_array(&mut self, array: Array, axes: Axes) -> Result<()> {
        let port = self.port;
        let Fit {
            samples,
            shape,
            transposition,
        } = fit(port, &array.shape, axes)?;
        let given = array.encoding;
        let wanted = port.encoding;
        check_type(given, port)?;
        let sample_bytes = shape.iter().product::<usize>() * wanted.width();
        if transposition.is_some() {
            self.method = Some(format!(
                "the channels of the data were moved to suit input {:?}, which has the shape {port}",
                port.name
            ));
        }
        self.count(samples, shape)?;
        // The pieces are gathered here until they make whole samples.
        let mut unmoved = Vec::new();
        array.read(self.scratch, |piece| {
            given.refuse_nan(piece)?;
            let mut piece = Cow::from(piece);
            if given.element != wanted.element {
                let values = given.decode(&piece);
                self.clipping.add(&values, wanted);
                piece = wanted.encode(values)?.into();
            }
            if let Some(transposition) = transposition {
                unmoved.extend_from_slice(&piece);
                let whole = unmoved.len() - unmoved.len() % sample_bytes;
                piece = transposition
                    .apply(&unmoved[..whole], wanted.width())
                    .into();
                unmoved.drain(..whole);
            }
            Ok(self.file.write_all(&piece)?)
        })
    }

    fn count(&mut self, samples: u64, shape: Vec<usize>) -> Result<()> {
        let first = self.shape.get_or_insert_with(|| shape.clone());
        ensure!(
            *first == shape,
            "its shape is {}, but the samples before it have {}; all must have one shape",
            Shape(&shape),
            Shape(first)
        );
        self.samples += samples;
        let sample_bytes = shape.iter().product::<usize>() * self.port.encoding.width();
        ensure!(
            self.samples <= MAX_SAMPLES && self.samples * sample_bytes as u64 <= npy::MAX_BYTES,
            "the data is larger than the limit of {MAX_SAMPLES} samples, or {} for one input",
            bytes(npy::MAX_BYTES)
        );
        Ok(())
    }
}

/// How an array fills an input.
struct Fit {
    samples: u64,
    /// Of one sample, as the input takes it.
    shape: Vec<usize>,
    transposition: Option<Transposition>,
}

fn fit(port: &PortSpec, sizes: &[usize], axes: Axes) -> Result<Fit> {
    let of_samples = |samples: usize, sizes: &[usize]| {
        let (shape, transposition) = port.fit_in_either_layout(sizes)?;
        Some(Fit {
            samples: samples as u64,
            shape,
            transposition,
        })
    };
    let one = of_samples(1, sizes);
    let many = sizes
        .split_first()
        .and_then(|(&samples, rest)| of_samples(samples, rest));
    let advice = match (axes, one, many) {
        (Axes::OneSample | Axes::Either, Some(fit), _)
        | (Axes::SamplesFirst | Axes::Either, _, Some(fit)) => return Ok(fit),
        (Axes::SamplesFirst, Some(_), None) => " for one sample; add a first axis for the samples",
        (Axes::SamplesFirst, None, None) => " for each sample along the first axis",
        (Axes::OneSample, None, Some(_)) => "; several samples go to --data",
        (Axes::OneSample | Axes::Either, None, None) => "",
    };
    bail!(
        "its shape is {}, but input {:?} takes {port}{advice}",
        Shape(sizes),
        port.name
    )
}

fn check_type(given: Encoding, port: &PortSpec) -> Result<()> {
    let wanted = port.encoding;
    // Integers for a real input may be pixels or quantised values, and would need a scale.
    let converts = given.is_float() == wanted.is_real() || given.element == Element::Bool;
    if given.element == wanted.element || (wanted.is_number() && converts) {
        return Ok(());
    }
    let advice = if wanted.element == Element::String {
        "give it a text file with --input"
    } else if wanted.element == Element::Opaque {
        "give it raw values with --input"
    } else if wanted.is_real() {
        "save floats, scaled as the model expects them"
    } else {
        "save integers"
    };
    bail!(
        "its type is {given}, but input {:?} takes {wanted}; {advice}",
        port.name
    )
}
