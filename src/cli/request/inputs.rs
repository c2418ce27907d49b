//! The flags that choose the inputs of a graph.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use super::count;
use crate::data::PixelRange;
use crate::plan::{InputChoices, home};

#[derive(Debug, clap::Args)]
pub struct InputFlags {
    /// Signatures of a .tflite model [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    signature: Vec<String>,
    /// Sizes for an input's open dimensions, such as ids=1x128,1x512
    #[arg(long, value_name = "NAME=SIZES", value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    shape: Vec<String>,

    /// An .npy file, a PNG or JPEG picture, or raw values for one input [default: seeded noise]
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file, help_heading = "Quality")]
    input: Vec<(String, PathBuf)>,
    /// Many samples: an .npz file with optional `labels`, or a folder whose sub-folders are the classes
    #[arg(long, value_name = "PATH", help_heading = "Quality")]
    data: Option<PathBuf>,
    /// The output that the labels are scored on, if several could be
    #[arg(long, value_name = "OUTPUT", help_heading = "Quality")]
    scores: Option<String>,
    /// How many seeded samples to check [default: 4, or 1 if nothing is compared]
    #[arg(long, value_name = "N", value_parser = count, conflicts_with = "data", help_heading = "Quality")]
    samples: Option<NonZeroU32>,
    /// The values that a picture's black and white become [default: 0,1, or a quantised input's range]
    #[arg(long, value_name = "BLACK,WHITE", allow_hyphen_values = true)]
    #[arg(help_heading = "Quality")]
    pixel_range: Option<PixelRange>,
}

impl InputFlags {
    pub fn choices(&self) -> InputChoices {
        InputChoices {
            signatures: self.signature.clone(),
            shapes: sweeps_by_name(&self.shape),
            files: self.input.iter().cloned().collect(),
            data: self.data.clone(),
            samples: self.samples,
            scores: self.scores.clone(),
            pixel_range: self.pixel_range,
        }
    }
}

/// In `ids=1x8,1x16` the second shape has the name of the first.
fn sweeps_by_name(words: &[String]) -> BTreeMap<String, Vec<String>> {
    let mut name = "";
    let mut sweeps = BTreeMap::<_, Vec<_>>::new();
    for word in words {
        let sizes;
        (name, sizes) = word.rsplit_once('=').unwrap_or((name, word));
        sweeps
            .entry(name.trim().to_owned())
            .or_default()
            .push(sizes.into());
    }
    sweeps
}

/// The name may be left out for a model with one input, and is then empty.
fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    if Path::new(text).is_file() {
        return Ok((String::new(), text.into()));
    }
    match text.split_once('=') {
        Some((name, file)) => Ok((name.to_owned(), home::expand(file.as_ref()))),
        None => Err("there is no such file; write the input's name, `=`, and the file"),
    }
}
