//! Turns `--input` and `--data` into one file for each input of a model.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tempfile::TempPath;

use super::data_reader::DataReader;
use super::input_file::InputFile;
use super::{ClassFolder, PixelRange, PortSpec, Scratch, Transposition, source};
use crate::record::DataDigest;
use crate::runner::seeded::{self, Seed};
use crate::runner::wire::{self, Role, Seeding};

/// Seeded values are made in memory, at eight bytes each.
const MAX_SEEDED_VALUES: usize = 1 << 27;

/// Where the values of a model's inputs come from. Every map is by input name.
#[derive(Debug, PartialEq)]
pub struct Sources {
    /// One sample each, which serves for all.
    pub files: BTreeMap<String, PathBuf>,
    /// An `.npz` or `.npy` file, or a folder, for the inputs that have no file.
    pub data: Option<PathBuf>,
    /// Without data: the inputs that have no file.
    pub seeded: BTreeMap<String, SeededInput>,
    /// Without data: how many samples to run.
    pub seeded_samples: u64,
    /// An input that is not listed takes the pixels as they are stored.
    pub pixel_ranges: BTreeMap<String, PixelRange>,
}

#[derive(Debug, PartialEq)]
pub struct SeededInput {
    pub role: Role,
    /// Another model's input whose values this one takes, with its position in its signature.
    /// `None` if the runner gives them the same values anyway.
    pub origin: Option<(PortSpec, usize)>,
}

/// Inputs that are ready for the runner.
#[derive(Debug, Default)]
pub struct Samples {
    pub count: u64,
    /// By input name.
    pub inputs: BTreeMap<String, Converted>,
    /// By input name, for the inputs that the runner seeds.
    pub roles: BTreeMap<String, Role>,
    pub classes: Option<Vec<u32>>,
    /// Empty unless the classes come from the sub-folders of the data.
    pub class_folders: Vec<ClassFolder>,
    /// Of the user's files.
    pub digest: Option<DataDigest>,
    /// What was done to them, or left out.
    pub notes: Vec<String>,
}

/// The samples of one input, end to end.
#[derive(Debug)]
pub struct Converted {
    pub file: TempPath,
    /// Of one sample.
    pub shape: Vec<usize>,
}

impl Samples {
    /// Which class each sub-folder of the data stands for. This is for the terminal alone, since
    /// the names of classes may be private.
    pub fn class_mapping(&self) -> Option<String> {
        let mapping = ClassFolder::mapping(&self.class_folders);
        (!mapping.is_empty()).then(|| format!("the classes of the data's folders are {mapping}"))
    }

    pub fn convert(sources: &Sources, ports: &[PortSpec], scratch: &Scratch) -> Result<Self> {
        let mut finished = Vec::new();
        let mut from_data = Vec::new();
        let mut read_files = Vec::new();
        let mut roles = BTreeMap::new();
        for port in ports {
            let new_input =
                || InputFile::new(port, sources.pixel_ranges.get(&port.name).copied(), scratch);
            if let Some(path) = sources.files.get(&port.name) {
                let mut input = new_input()?;
                input.add_file(path)?;
                finished.push(input);
                read_files.push((port.name.clone(), path.clone()));
            } else if sources.data.is_some() {
                from_data.push(new_input()?);
            } else if let Some(seeded) = sources.seeded.get(&port.name) {
                let Some((origin, position)) = &seeded.origin else {
                    roles.insert(port.name.clone(), seeded.role);
                    continue;
                };
                let mut input = new_input()?;
                for sample in 0..sources.seeded_samples {
                    let seed = Seed {
                        position: *position,
                        sample,
                        role: seeded.role,
                        seeding: Seeding::default(),
                    };
                    input.add_values(port.default_shape(), seeded_values(origin, port, seed)?)?;
                }
                finished.push(input);
            }
        }
        let mut data = DataReader {
            inputs: from_data,
            scratch,
            classes: Vec::new(),
            class_folders: Vec::new(),
            notes: Vec::new(),
        };
        if let Some(path) = &sources.data {
            read_files.extend(data.read(path)?);
        }

        let mut samples = Self {
            count: match sources.data {
                Some(_) => data.count(),
                None => sources.seeded_samples,
            },
            inputs: BTreeMap::new(),
            roles,
            classes: (!data.classes.is_empty()).then_some(data.classes),
            class_folders: data.class_folders,
            digest: source::digest(&read_files)?,
            notes: data.notes,
        };
        for input in finished.into_iter().chain(data.inputs) {
            let is_seeded = sources.seeded.contains_key(&input.port.name);
            if !is_seeded {
                input.clipping.refuse_another_scale(input.port)?;
            }
            samples.notes.extend(input.clipping.note(input.port));
            samples.notes.extend(input.method);
            let converted = Converted {
                file: input.file.into_temp_path(),
                shape: input.shape.unwrap_or_default(),
            };
            samples.inputs.insert(input.port.name.clone(), converted);
        }
        samples.notes.dedup();
        Ok(samples)
    }
}

/// The real values that the runner would give `origin`, in the layout of `port`.
fn seeded_values(origin: &PortSpec, port: &PortSpec, seed: Seed) -> Result<Vec<f64>> {
    ensure!(
        origin.values() <= MAX_SEEDED_VALUES,
        "input {:?} has the shape {origin}, which is too large to seed for a comparison; give it with --input",
        origin.name
    );
    let mut bytes = vec![0; origin.values() * origin.encoding.width()];
    let about = wire::RuntimePort {
        name: origin.name.clone(),
        element: origin.encoding.element,
        shape: origin.default_shape(),
        quantization: origin.encoding.quantization,
    };
    seeded::write(&mut bytes, &about, seed);
    let values = origin.encoding.decode(&bytes);
    Ok(
        match Transposition::between(&about.shape, &port.default_shape()) {
            Some(transposition) => transposition.apply(&values, 1),
            None => values,
        },
    )
}
