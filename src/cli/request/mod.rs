//! The flags that make a [`Request`], shared by `bench run`, `bench plan` and `bench fix`.

mod checks;
mod inputs;
mod workload;

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::plan::profile::HOST;
use crate::plan::{Request, RuntimeChoice, Shard};
use crate::record::Accelerator;
use checks::CheckFlags;
use inputs::InputFlags;
use workload::WorkloadFlags;

// What to measure. A list of values is a sweep: every combination is a cell.
#[derive(Debug, clap::Args)]
pub struct RequestFlags {
    /// .tflite, .litertlm or .onnx files, hf://repo/file@revision or URLs. With none, the suite is run
    #[arg(value_name = "MODEL")]
    models: Vec<String>,
    /// A profile's name, `host`, or an adb serial
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(default_value = HOST)]
    pub device: Vec<String>,
    /// cpu, gpu or npu [default: what the device has]
    #[arg(
        long,
        value_name = "A",
        value_delimiter = ',',
        ignore_case = true,
        hide_possible_values = true,
        value_parser = PossibleValuesParser::new(["cpu", "gpu", "npu"])
            .try_map(|name| Accelerator::from_str(&name, true))
    )]
    accelerator: Vec<Accelerator>,
    /// Run on Qualcomm's emulator of this NPU, which shows placement and outputs but no speed
    #[arg(long, value_name = "CHIP|PROFILE")]
    emulate: Option<String>,
    /// The suite [default: bench.toml]. With it, MODEL picks entries by id or path
    #[arg(long, value_name = "FILE")]
    suite: Option<PathBuf>,
    /// The model's name in the records [default: from its file name]
    #[arg(long, value_name = "ID")]
    model_id: Option<String>,
    /// Measure this older model, or this runtime version, in turn with the new one, and compare them
    #[arg(long, value_name = "MODEL|VERSION")]
    against: Option<String>,
    /// Split the work into N shards, and do only the I-th, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    #[command(flatten)]
    workload: WorkloadFlags,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    checks: CheckFlags,

    /// builtin, browser, google, or one of Google's programs; a list is a sweep [default: builtin, where the device can run it]
    #[arg(long, value_name = "NAME", help_heading = "Runtime")]
    engine: Option<String>,
    /// One of those that `bench runtime` lists [default: the newest]
    #[arg(long, value_name = "VERSION", help_heading = "Runtime")]
    runtime_version: Option<String>,
    /// A litert-lm-api wheel or its library, in place of a download
    #[arg(long, value_name = "FILE", env = "BENCH_RUNTIME")]
    #[arg(help_heading = "Runtime")]
    runtime: Option<PathBuf>,
}

impl RequestFlags {
    pub fn names_host(&self) -> bool {
        let mut names = self.device.iter();
        names.any(|name| name.trim().eq_ignore_ascii_case(HOST))
    }

    pub fn request(&self) -> Request {
        Request {
            models: self.models.clone(),
            accelerators: self.accelerator.clone(),
            emulate: self.emulate.clone(),
            suite: self.suite.clone(),
            model_id: self.model_id.clone(),
            against: self.against.clone(),
            shard: self.shard,
            sweep: self.workload.sweep(),
            inputs: self.inputs.choices(),
            checks: self.checks.choices(),
            runtime: RuntimeChoice {
                engine: self.engine.clone(),
                version: self.runtime_version.clone(),
                file: self.runtime.clone(),
            },
        }
    }
}

pub fn count(text: &str) -> Result<NonZeroU32, &'static str> {
    let count = text.trim().parse();
    count.or(Err("write a whole number from 1 up"))
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn the_host_is_named_by_default() {
        let names_host = |line: &str| {
            let command = RequestFlags::augment_args(Command::new("run"));
            let matches = command.get_matches_from(line.split(' '));
            let flags = RequestFlags::from_arg_matches(&matches).unwrap();
            flags.names_host()
        };
        assert!(names_host("run model.tflite"));
        assert!(names_host("run --device pixel-8a,Host"));
        assert!(!names_host("run --device pixel-8a"));
    }
}
