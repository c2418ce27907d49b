//! Reads the file or folder of `--data`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::input_file::{Axes, InputFile};
use super::labels::{self, ClassFolder};
use super::npz::Arrays;
use super::source::FileKind;
use super::{Scratch, folder};
use crate::record::display::counted;

pub struct DataReader<'a> {
    pub inputs: Vec<InputFile<'a>>,
    pub scratch: &'a Scratch,
    /// One for each sample, or none.
    pub classes: Vec<u32>,
    pub class_folders: Vec<ClassFolder>,
    pub notes: Vec<String>,
}

impl DataReader<'_> {
    pub fn count(&self) -> u64 {
        self.inputs.first().map_or(0, |input| input.samples)
    }

    /// Gives the files that were read, each with its name within the data.
    pub fn read(&mut self, data: &Path) -> Result<Vec<(String, PathBuf)>> {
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
        let listing = folder::list(data)?;
        let within = |path: &Path| {
            let relative = path.strip_prefix(data).unwrap_or(path);
            relative.to_string_lossy().into_owned()
        };
        for file in &listing.samples {
            match file.kind {
                FileKind::Picture => self.add_picture(&file.path)?,
                _ => self.add_arrays(&file.path, Axes::Either, file.folder.is_none())?,
            }
            if let Some(folder) = file.folder {
                let class = listing.classes[folder].class;
                self.classes.resize(self.count() as usize, class);
            }
            ensure!(
                self.classes.is_empty() || self.classes.len() as u64 == self.count(),
                "{name} has labels for only some of its files; {} differs from those before it",
                within(&file.path)
            );
        }
        if let Some(first) = listing.skipped.first() {
            let count = counted(listing.skipped.len(), "file");
            let first = within(first);
            let note = format!("the data folder has {count} that gave no sample, such as {first}");
            self.notes.push(note);
        }
        self.class_folders = listing.classes;
        let named = listing
            .samples
            .into_iter()
            .map(|it| (within(&it.path), it.path));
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
