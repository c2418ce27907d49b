//! A launch's outputs on this computer, and their conversion from and to `.npz` files.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use tempfile::TempPath;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::encoding::Encoding;
use super::npz::Arrays;
use super::source::FileKind;
use super::{PortSpec, Scratch, Shape, npy};
use crate::record::display::counted;
use crate::runner::wire::{self, Element};

/// The outputs of every sample, in the runner's format. The file is removed with this value.
#[derive(Debug)]
pub struct Outputs {
    pub tensors: Vec<wire::RuntimePort>,
    pub samples: u64,
    file: TempPath,
}

/// The outputs of one sample.
pub struct SampleOutputs<'a> {
    tensors: &'a [wire::RuntimePort],
    bytes: Vec<Vec<u8>>,
}

impl SampleOutputs<'_> {
    /// The real values of the output at `position`, with quantisation undone.
    pub fn values(&self, position: usize) -> Vec<f64> {
        Encoding::from(&self.tensors[position]).decode(&self.bytes[position])
    }
}

impl From<&wire::RuntimePort> for Encoding {
    fn from(output: &wire::RuntimePort) -> Self {
        Self {
            element: output.element,
            quantization: output.quantization,
        }
    }
}

impl Outputs {
    pub fn new(tensors: Vec<wire::RuntimePort>, samples: u64, file: TempPath) -> Self {
        Self {
            tensors,
            samples,
            file,
        }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.tensors.iter().position(|tensor| tensor.name == name)
    }

    /// Reads one sample at a time.
    pub fn read(&self) -> io::Result<impl Iterator<Item = io::Result<SampleOutputs<'_>>>> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(&self.file)?);
        let mut next_tensor = move || {
            let mut length = [0; 8];
            let mut bytes = Vec::new();
            file.read_exact(&mut length)?;
            let length = u64::from_le_bytes(length);
            if (&mut file).take(length).read_to_end(&mut bytes)? as u64 == length {
                Ok(bytes)
            } else {
                Err(io::Error::other(
                    "the runner's file of outputs ends too early",
                ))
            }
        };
        Ok((0..self.samples).map(move |_| {
            let bytes = self.tensors.iter().map(|_| next_tensor());
            Ok(SampleOutputs {
                tensors: &self.tensors,
                bytes: bytes.collect::<io::Result<_>>()?,
            })
        }))
    }

    /// Whether `path` is meant as arrays, and not as a model.
    pub fn is_golden(path: &Path) -> bool {
        let kind = FileKind::by_name(path).or_else(|| FileKind::by_content(path).ok()?);
        matches!(kind, Some(FileKind::Npy | FileKind::Npz))
    }

    /// How many samples of `port` a file of golden outputs holds. `None` if it does not fit.
    pub fn golden_samples(path: &Path, port: &PortSpec) -> Option<u64> {
        let mut arrays = Arrays::open(path).ok()?;
        let name = arrays.name_for(port, true)?;
        let shape = arrays.with(name, |array| Ok(array.shape)).ok()?;
        if port.fit(&shape).is_some() {
            return Some(1);
        }
        let (&count, sizes) = shape.split_first()?;
        let fits = port.fit(sizes).is_some() || !port.is_sized();
        fits.then_some(count as u64)
    }

    /// Reads golden outputs: one array for each of `ports`, with the samples along its first axis.
    pub fn from_npz(
        path: &Path,
        ports: &[PortSpec],
        samples: u64,
        scratch: &Scratch,
    ) -> Result<Self> {
        let mut arrays = Arrays::open(path)?;
        let mut tensors = Vec::new();
        let mut names = Vec::new();
        for port in ports {
            let name = arrays.name_for(port, ports.len() == 1);
            let Some(name) = name else {
                bail!(
                    "{} holds {}, but output {:?} needs an array of that name, with samples of shape {port}",
                    path.display(),
                    arrays.contents(),
                    port.name
                );
            };
            tensors.push(arrays.with(name, |array| golden_tensor(&array, port, samples))?);
            names.push(name);
        }

        // The arrays hold one output after another, and the runner's file one sample after another.
        let (file, temporary) = scratch.file()?.into_parts();
        let stride: usize = tensors.iter().map(|tensor| 8 + bytes_of(tensor)).sum();
        let mut start = 0;
        for (tensor, name) in tensors.iter().zip(names) {
            let mut done = 0;
            let size = bytes_of(tensor);
            let write = |mut piece: &[u8]| {
                while !piece.is_empty() {
                    let place = done / size * stride + start;
                    let within = done % size;
                    let part;
                    (part, piece) = piece.split_at(piece.len().min(size - within));
                    let length = (size as u64).to_le_bytes();
                    file.write_all_at(&length, place as u64)?;
                    file.write_all_at(part, (place + 8 + within) as u64)?;
                    done += part.len();
                }
                Ok(())
            };
            arrays.with(name, |array| array.read(scratch, write))?;
            start += 8 + size;
        }
        Ok(Self::new(tensors, samples, temporary))
    }

    /// Writes one array for each output, with the samples along its first axis. Quantised outputs
    /// become floats. An output whose size changes gets one flat array for each sample: `name/0`.
    pub fn write_npz(&self, path: &Path) -> Result<()> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let partial = builder.tempfile_in(path.with_file_name("."))?;
        let mut archive = ZipWriter::new(BufWriter::new(partial.as_file()));
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(true);
        let mut changes_size = vec![false; self.tensors.len()];
        for sample in self.read()? {
            for (position, bytes) in sample?.bytes.iter().enumerate() {
                changes_size[position] |= bytes.len() != bytes_of(&self.tensors[position]);
            }
        }
        for (position, tensor) in self.tensors.iter().enumerate() {
            let name = &tensor.name;
            let stored = Encoding::from(tensor);
            let saved = if stored.is_quantized() || tensor.element == Element::Bfloat16 {
                Encoding::plain(Element::Float32)
            } else {
                stored
            };
            let is_regular = !changes_size[position];
            if is_regular {
                archive.start_file(format!("{name}.npy"), options)?;
                let shape = [&[self.samples as usize], &tensor.shape[..]].concat();
                archive.write_all(&npy::header(saved, &shape))?;
            }
            for (number, sample) in self.read()?.enumerate() {
                let mut bytes = sample?.bytes.swap_remove(position);
                if saved != stored {
                    bytes = saved.encode(stored.decode(&bytes))?;
                }
                if !is_regular {
                    archive.start_file(format!("{name}/{number}.npy"), options)?;
                    archive.write_all(&npy::header(saved, &[bytes.len() / saved.width()]))?;
                }
                archive.write_all(&bytes)?;
            }
        }
        archive.finish()?.flush()?;
        partial.persist(path)?;
        Ok(())
    }
}

/// The size of one sample.
fn bytes_of(tensor: &wire::RuntimePort) -> usize {
    tensor.shape.iter().product::<usize>() * Encoding::from(tensor).width()
}

/// Checks an array of golden outputs against the output that it stands for.
fn golden_tensor(array: &npy::Array, port: &PortSpec, samples: u64) -> Result<wire::RuntimePort> {
    let name = &port.name;
    let given = array.encoding;
    // The file's own shape says nothing about an output that is sized when the model runs.
    let fit = |sizes: &[usize]| (port.fit(sizes)).or((!port.is_sized()).then(|| sizes.to_vec()));
    let shape = match array.shape.split_first() {
        Some((&count, sizes)) if count as u64 == samples => fit(sizes),
        _ => None,
    };
    let as_only_sample = if samples == 1 {
        fit(&array.shape)
    } else {
        None
    };
    let Some(shape) = shape.or(as_only_sample) else {
        bail!(
            "its shape is {}, but the inputs give {}, and output {name:?} has the shape {port} for each",
            Shape(&array.shape),
            counted(samples as usize, "sample")
        );
    };
    let is_as_stored = given.element == port.encoding.element;
    ensure!(
        is_as_stored || given.is_float() || !port.encoding.is_real(),
        "its type is {given}, but output {name:?} is {}; save floats",
        port.encoding
    );
    Ok(wire::RuntimePort {
        name: name.clone(),
        element: given.element,
        shape,
        quantization: if is_as_stored {
            port.encoding.quantization
        } else {
            None
        },
    })
}

#[cfg(test)]
impl Outputs {
    /// One output `y`, with a row of floats for each sample.
    pub fn of_rows(rows: &[&[f32]]) -> Self {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        for row in rows {
            file.write_all(&(4 * row.len() as u64).to_le_bytes())
                .unwrap();
            let bytes: Vec<_> = row.iter().flat_map(|value| value.to_le_bytes()).collect();
            file.write_all(&bytes).unwrap();
        }
        let tensor = wire::RuntimePort {
            name: "y".into(),
            element: Element::Float32,
            shape: vec![1, rows[0].len()],
            quantization: None,
        };
        Self::new(vec![tensor], rows.len() as u64, file.into_temp_path())
    }
}
