//! The samples' classes, and the output that predicts them.

use anyhow::{Result, ensure};

use super::input_file::MAX_SAMPLES;
use super::npy::Array;
use super::{Scratch, Shape};

/// The name of the array that holds them.
pub const ARRAY: &str = "labels";

const MOST_FOLDERS_SHOWN: usize = 100;

#[derive(Clone, Debug)]
pub struct Labels {
    /// One for each sample.
    pub classes: Vec<u32>,
    /// The output that is a row of scores, a single class, or the probability of class 1.
    pub output: String,
}

/// A sub-folder of the data, and the class of the samples in it.
#[derive(Clone, Debug)]
pub struct ClassFolder {
    pub name: String,
    pub class: u32,
}

impl ClassFolder {
    /// `names` are in alphabetical order, which gives the classes. But folders that are named 0, 1,
    /// 10 and 2 mean those classes.
    pub(super) fn numbered(names: Vec<String>) -> Vec<Self> {
        let numbers: Option<Vec<u32>> = names.iter().map(|name| name.parse().ok()).collect();
        let classes = numbers.unwrap_or_else(|| (0..).take(names.len()).collect());
        let folders = names.into_iter().zip(classes);
        folders.map(|(name, class)| Self { name, class }).collect()
    }

    pub fn is_named_by_number(&self) -> bool {
        self.name.parse() == Ok(self.class)
    }

    /// `0 = cat, 1 = dog`
    pub fn mapping(folders: &[Self]) -> String {
        let describe = |folder: &Self| format!("{} = {}", folder.class, folder.name);
        let mut folders = Vec::from_iter(folders);
        folders.sort_by_key(|folder| folder.class);
        let mut parts = Vec::from_iter(folders.into_iter().map(describe));
        if parts.len() > MOST_FOLDERS_SHOWN {
            parts.splice(MOST_FOLDERS_SHOWN - 1..parts.len() - 1, ["…".to_owned()]);
        }
        parts.join(", ")
    }
}

pub(super) fn read(array: Array, scratch: &Scratch) -> Result<Vec<u32>> {
    let encoding = array.encoding;
    let mut classes = Vec::new();
    ensure!(
        array.shape.iter().skip(1).all(|&size| size == 1)
            && array.shape.iter().all(|&size| size as u64 <= MAX_SAMPLES),
        "its shape is {}, where one class number for each sample was expected",
        Shape(&array.shape)
    );
    array.read(scratch, |piece| {
        for value in encoding.decode(piece) {
            ensure!(
                f64::from(value as u32) == value,
                "it holds {value}, where class numbers from 0 up were expected"
            );
            classes.push(value as u32);
        }
        Ok(())
    })?;
    Ok(classes)
}
