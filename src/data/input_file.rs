//! The file that the runner reads for one input: its samples end to end, in the input's own type.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use super::npy::{self, Array};
use super::npz::Arrays;
use super::source::{self, FileKind};
use super::{PixelRange, PortSpec, Scratch, Shape, picture};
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
    pixel_range: PixelRange,
    pub file: NamedTempFile,
    /// Of one sample. Known once the first has been added.
    pub shape: Option<Vec<usize>>,
    pub samples: u64,
    /// What was done to pictures, in words.
    pub picture_method: Option<String>,
}

/// The shape that `port` gets from the one sample in a file.
pub fn shape_in_file(path: &Path, port: &PortSpec) -> Result<Vec<usize>> {
    let scratch = Scratch::default();
    let mut input = InputFile::new(port, PixelRange::usual_for(port.encoding), &scratch)?;
    input.add_file(path)?;
    Ok(input.shape.unwrap_or_default())
}

impl<'a> InputFile<'a> {
    pub fn new(port: &'a PortSpec, pixel_range: PixelRange, scratch: &'a Scratch) -> Result<Self> {
        Ok(Self {
            port,
            scratch,
            pixel_range,
            file: scratch.file()?,
            shape: None,
            samples: 0,
            picture_method: None,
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
                self.count(1, port.default_shape())?;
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
        self.picture_method = Some(picture.method);
        self.add_values(picture.shape, picture.values)
            .with_context(|| path.display().to_string())
    }

    pub fn add_values(&mut self, shape: Vec<usize>, values: Vec<f64>) -> Result<()> {
        self.count(1, shape)?;
        Ok(self.file.write_all(&self.port.encoding.encode(values)?)?)
    }

    pub fn add_array(&mut self, array: Array, axes: Axes) -> Result<()> {
        let port = self.port;
        let name = &self.port.name;
        let one =
            (port.fit(&array.shape).map(|shape| (1, shape))).filter(|_| axes != Axes::SamplesFirst);
        let many = (array.shape.split_first())
            .and_then(|(&samples, rest)| Some((samples as u64, port.fit(rest)?)));
        let (samples, shape) = match (one, many) {
            (Some(found), _) => found,
            (_, Some(found)) if axes != Axes::OneSample => found,
            (_, many) => bail!(
                "its shape is {}, but input {name:?} takes {port}{}",
                Shape(&array.shape),
                match axes {
                    Axes::SamplesFirst if port.fit(&array.shape).is_some() =>
                        " for one sample; add a first axis for the samples",
                    Axes::SamplesFirst => " for each sample along the first axis",
                    _ if many.is_some() => "; several samples go to --data",
                    _ => "",
                }
            ),
        };

        let given = array.encoding;
        let wanted = port.encoding;
        let is_as_stored = given.element == wanted.element;
        // Integers for a real input may be pixels or quantised values, and would need a scale.
        let converts = given.is_float() == wanted.is_real() || given.element == Element::Bool;
        ensure!(
            is_as_stored || (wanted.is_number() && converts),
            "its type is {given}, but input {name:?} takes {wanted}; {}",
            match wanted.element {
                Element::String => "give it a text file with --input",
                Element::Opaque => "give it raw values with --input",
                _ if wanted.is_real() => "save floats, scaled as the model expects them",
                _ => "save integers",
            }
        );
        self.count(samples, shape)?;
        array.read(self.scratch, |piece| {
            given.refuse_nan(piece)?;
            if is_as_stored {
                self.file.write_all(piece)?
            } else {
                self.file.write_all(&wanted.encode(given.decode(piece))?)?
            }
            Ok(())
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
