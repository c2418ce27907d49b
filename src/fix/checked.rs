//! What a trial shows of one signature.

use std::sync::Arc;

use crate::lab::CellOutputs;
use crate::model::Model;
use crate::result::CellResult;

/// One cell of a trial.
#[derive(Clone)]
pub struct Checked {
    pub result: CellResult,
    pub outputs: CellOutputs,
    pub model: Arc<Model>,
    /// The graph of the cell's signature, as an index into the model's graphs.
    pub graph: usize,
    /// False for a signature that the user did not ask about, and that must only get no worse.
    pub is_chosen: bool,
    /// Every sample has the same values, since the user gave a file for each input.
    pub has_one_input: bool,
}

impl Checked {
    /// `input 2 of signature decode`. `sample` counts from 0.
    pub fn place_of_input(&self, sample: usize) -> String {
        let input = format!("input {}", sample + 1);
        match &self.result.conditions.signature {
            Some(signature) => format!("{input} of signature {signature}"),
            None => input,
        }
    }
}
