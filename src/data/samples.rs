//! Turns `--input` and `--data` into one file for each input of a model.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempPath;

use super::input_file::{Axes, InputFile};
use super::npz::Arrays;
use super::source::{self, FileKind};
use super::{PixelRange, PortSpec, Scratch, Transposition, folder, labels};
use crate::record::DataDigest;
use crate::record::display::counted;
use crate::runner::seeded::{self, Seed};
use crate::runner::wire::{self, Role, Seeding};

/// Seeded values are made in memory, at eight bytes each.
const MAX_SEEDED_VALUES: usize = 1 << 27;

/// Where the values of a model's inputs come from. Every map is by input name.
#[derive(Debug)]
pub struct Sources<'a> {
    /// One sample each, which serves for all.
    pub files: BTreeMap<String, PathBuf>,
    /// An `.npz` or `.npy` file, or a folder, for the inputs that have no file.
    pub data: Option<&'a Path>,
    /// Without data: the inputs that have no file.
    pub seeded: BTreeMap<String, SeededInput>,
    /// Without data: how many samples to run.
    pub seeded_samples: u64,
    pub pixel_ranges: BTreeMap<String, PixelRange>,
}

#[derive(Debug)]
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
    samples: u64,
}

impl Converted {
    /// Writes one sample to `path`. An input that has only one gives that for any number.
    pub fn copy_sample(&self, number: u64, path: &Path) -> io::Result<()> {
        let mut file = File::open(&self.file)?;
        let size = file.metadata()?.len() / self.samples;
        file.seek(SeekFrom::Start(size * (number % self.samples)))?;
        io::copy(&mut file.take(size), &mut File::create(path)?).map(drop)
    }
}

impl Samples {
    pub fn convert(sources: &Sources, ports: &[PortSpec], scratch: &Scratch) -> Result<Self> {
        let mut finished = Vec::new();
        let mut from_data = Vec::new();
        let mut read_files = Vec::new();
        let mut roles = BTreeMap::new();
        for port in ports {
            let new_input = || InputFile::new(port, sources.pixel_ranges[&port.name], scratch);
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
            notes: Vec::new(),
        };
        if let Some(path) = sources.data {
            read_files.extend(data.read(path)?);
        }

        let mut samples = Self {
            count: match sources.data {
                Some(_) => data.count(),
                None => sources.seeded_samples,
            },
            inputs: BTreeMap::new(),
            roles,
            classes: Some(data.classes).filter(|classes| !classes.is_empty()),
            digest: source::digest(&read_files)?,
            notes: data.notes,
        };
        for input in finished.into_iter().chain(data.inputs) {
            samples.notes.extend(input.picture_method);
            let converted = Converted {
                file: input.file.into_temp_path(),
                shape: input.shape.unwrap_or_default(),
                samples: input.samples,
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

/// Reads the file or folder of `--data`.
struct DataReader<'a> {
    inputs: Vec<InputFile<'a>>,
    scratch: &'a Scratch,
    classes: Vec<u32>,
    notes: Vec<String>,
}

impl DataReader<'_> {
    fn count(&self) -> u64 {
        self.inputs.first().map_or(0, |input| input.samples)
    }

    /// Gives the files that were read, each with its name within the data.
    fn read(&mut self, data: &Path) -> Result<Vec<(String, PathBuf)>> {
        let name = data.display();
        ensure!(
            !self.inputs.is_empty(),
            "{name} would not be used, since no input is left for it"
        );
        if !data.is_dir() {
            match FileKind::by_content(data)? {
                Some(FileKind::Picture) => self.add_picture(data)?,
                _ => self.add_arrays(data, Axes::SamplesFirst, true)?,
            }
            return Ok(vec![(String::new(), data.to_owned())]);
        }
        let (files, skipped) = folder::list(data)?;
        let within = |path: &Path| {
            let relative = path.strip_prefix(data).unwrap_or(path);
            relative.to_string_lossy().into_owned()
        };
        for file in &files {
            match file.kind {
                FileKind::Picture => self.add_picture(&file.path)?,
                _ => self.add_arrays(&file.path, Axes::Either, file.class.is_none())?,
            }
            if let Some(class) = file.class {
                self.classes.resize(self.count() as usize, class);
            }
            ensure!(
                [0, self.count()].contains(&(self.classes.len() as u64)),
                "{name} has labels for only some of its files; {} differs from those before it",
                within(&file.path)
            );
        }
        if let Some(first) = skipped.first() {
            let count = counted(skipped.len(), "file");
            let first = within(first);
            let note = format!("the data folder has {count} that gave no sample, such as {first}");
            self.notes.push(note);
        }
        let named = files.into_iter().map(|it| (within(&it.path), it.path));
        Ok(named.collect())
    }

    fn add_picture(&mut self, path: &Path) -> Result<()> {
        match self.inputs.as_mut_slice() {
            [input] => input.add_picture(path),
            inputs => bail!(
                "{} is one picture, but the model has {} inputs; give the others with --input, or use .npz files",
                path.display(),
                inputs.len()
            ),
        }
    }

    fn add_arrays(&mut self, path: &Path, axes: Axes, takes_labels: bool) -> Result<()> {
        let mut arrays = Arrays::open(path)?;
        let before = self.count();
        let is_only_input = self.inputs.len() == 1;
        // Each array that is read, with its number of samples.
        let mut counts = Vec::new();
        for input in &mut self.inputs {
            let port = input.port;
            let name = arrays.name_for(port, is_only_input).with_context(|| {
                format!(
                    "{} holds {}, but input {:?} needs an array of that name, with samples of shape {port}",
                    path.display(),
                    arrays.contents(),
                    port.name
                )
            })?;
            arrays.with(name, |array| input.add_array(array, axes))?;
            counts.push((name, input.samples - before));
        }
        let is_used = |name: &str, counts: &[(&str, u64)]| counts.iter().any(|it| it.0 == name);
        // A model may itself have an input of this name.
        if takes_labels && arrays.has(labels::ARRAY) && !is_used(labels::ARRAY, &counts) {
            let classes = arrays.with(labels::ARRAY, |array| labels::read(array, self.scratch))?;
            counts.push((labels::ARRAY, classes.len() as u64));
            self.classes.extend(classes);
        }
        let (first, expected) = counts[0];
        if let Some((other, count)) = counts.iter().find(|(_, count)| *count != expected) {
            bail!(
                "{} has {} in {first:?} but {count} in {other:?}; every array needs the same number",
                path.display(),
                counted(expected as usize, "sample")
            );
        }
        let is_unused = |name: &&String| *name != labels::ARRAY && !is_used(name, &counts);
        if let Some(unused) = arrays.names.iter().find(is_unused)
            && self.notes.is_empty()
        {
            (self.notes).push(format!(
                "the data's array {unused:?} was not used: it is neither an input nor \"labels\""
            ));
        }
        Ok(())
    }
}
