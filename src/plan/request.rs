//! What to measure. The command line is one way to make a request, and `bench fix` another.

use std::path::PathBuf;

use super::{CheckChoices, InputChoices, RuntimeChoice, Sweep};
use crate::record::Accelerator;

/// Whatever a request leaves empty is decided by the suite, the profile or a default.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Files or addresses. With a suite, they pick its entries by id or path.
    pub models: Vec<String>,
    pub accelerators: Vec<Accelerator>,
    /// A chip or a profile whose NPU is emulated on this computer, in place of any device.
    pub emulate: Option<String>,
    pub suite: Option<PathBuf>,
    /// The model's name in the records.
    pub model_id: Option<String>,
    /// An older model or a runtime version, to be measured in turn with the new one.
    pub against: Option<String>,
    pub shard: Option<Shard>,
    pub sweep: Sweep,
    pub inputs: InputChoices,
    pub checks: CheckChoices,
    pub runtime: RuntimeChoice,
}

/// One share of the work.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    /// Whether the job at `position` in the whole plan falls to this shard.
    pub fn takes(self, position: usize) -> bool {
        position % self.count == self.number - 1
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(number, count)| Some((number.parse().ok()?, count.parse().ok()?)));
        match numbers {
            Some((number, count)) if (1..=count).contains(&number) => Ok(Self { number, count }),
            _ => Err("write it as I/N with I from 1 to N, such as 1/4"),
        }
    }
}
