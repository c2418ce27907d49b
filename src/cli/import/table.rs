//! `bench import TABLE`: other runtimes' figures, for a model's card.

use std::io::Read;
use std::path::Path;

use super::{LogArgs, checked};
use crate::parse::table::{self, Field};
use crate::record::FORMAT_VERSION;
use crate::record::published::{Basis, ModelId, json_name};
use crate::store::CrossRuntimeRows;

#[derive(clap::Args)]
#[command(next_help_heading = "What a table does not say")]
pub struct TableArgs {
    /// The runtime behind the figures, such as onnxruntime
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
    /// What the figures rest on
    #[arg(long, ignore_case = true, default_value = "measured")]
    pub provenance: Basis,
}

/// The rows of each model in the table.
pub fn read(path: &Path, log: &LogArgs, args: &TableArgs) -> anyhow::Result<Vec<CrossRuntimeRows>> {
    if let Some(id) = &log.model_id {
        checked::<ModelId>("--model-id", id)?;
    }
    let given = [
        (Field::Model, log.model_id.clone()),
        (Field::Device, log.device.clone()),
        (Field::Backend, log.accelerator.map(json_name)),
        (Field::RuntimeVersion, log.runtime_version.clone()),
        (Field::Date, log.date.clone()),
        (Field::Runtime, args.runtime.clone()),
        (Field::Provenance, Some(json_name(args.provenance))),
    ];
    let given = given
        .into_iter()
        .filter_map(|(field, text)| Some((field, text?)))
        .collect();
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(table::LARGEST_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    let models = table::read(&bytes, &given)?.into_iter();
    Ok(models
        .map(|(model_id, rows)| CrossRuntimeRows {
            format_version: FORMAT_VERSION,
            model_id,
            rows,
        })
        .collect())
}
