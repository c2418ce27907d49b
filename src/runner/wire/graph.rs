//! The task of running a graph, and its inputs and outputs.

use std::collections::BTreeMap;
use std::num::TryFromIntError;

use serde::{Deserialize, Serialize};

use super::NodeTask;

/// A `.tflite` signature, or an `.onnx` graph.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GraphTask {
    /// `None` is the first.
    pub signature: Option<String>,
    /// By input name. An input that is not listed is seeded, at the size that the model gives it.
    pub inputs: BTreeMap<String, Input>,
    pub seeding: Seeding,
    /// Each real input is moved at random by about this share of its value.
    #[serde(default)]
    pub nudge: f32,
    /// Asks for the check of each node, in place of running the model.
    pub nodes: Option<NodeTask>,
    /// The model is a section of a bundle, and is compiled with the options of LiteRT-LM's engine.
    #[serde(default)]
    pub is_bundle_section: bool,
    /// How many samples are run to fill `outputs`. Timed passes all use the first.
    pub samples: u64,
    /// The file for the outputs. For each sample and each output in turn, it holds the number of
    /// bytes as a little-endian `u64`, and then the bytes.
    pub outputs: Option<String>,
}

impl Default for GraphTask {
    fn default() -> Self {
        Self {
            signature: None,
            inputs: BTreeMap::new(),
            seeding: Seeding::default(),
            nudge: 0.0,
            nodes: None,
            is_bundle_section: false,
            samples: 1,
            outputs: None,
        }
    }
}

impl GraphTask {
    /// The shape that was chosen for an input, in the type that runtimes take.
    pub(crate) fn sizes_of(&self, input: &str) -> Result<Option<Vec<i32>>, TryFromIntError> {
        let shape = self
            .inputs
            .get(input)
            .and_then(|input| input.shape.as_ref());
        let sizes = shape.map(|shape| shape.iter().map(|&size| size.try_into()).collect());
        sizes.transpose()
    }
}

/// The values and the shape of one input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Raw little-endian samples, end to end; a single one serves for all. For a string input the
    /// file is the text. `None` seeds the input.
    pub file: Option<String>,
    pub shape: Option<Vec<usize>>,
    #[serde(default)]
    pub role: Role,
}

/// What the graph uses an input for. This decides its seeded values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Real numbers, or integers whose use is unknown.
    #[default]
    Plain,
    /// Real numbers of which the graph takes a root or a logarithm, or by which it divides.
    Positive,
    /// Pixels, in a batch of one picture.
    Picture { is_planar: bool },
    /// Rows of a table, such as token ids. The graph takes the id `padding` for no token.
    Ids { rows: Rows, padding: Option<i64> },
    /// Consecutive rows of a table, such as the places in a cache that are written.
    Positions { rows: Rows },
    /// Marks each token with one of two values.
    Mask { kept: i64, hidden: i64 },
}

/// The valid values of an index. Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rows {
    pub first: i64,
    pub last: i64,
}

/// The values of the inputs that have no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seeding {
    /// The values that suit each input's [`Role`].
    #[default]
    Signed,
    /// Floats above 0, indices of 1 and masks that hide nothing, for a model that fails on others.
    Positive,
}
