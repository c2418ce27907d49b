//! `bench inspect`: what is in a model, without running it.

mod page;

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::Status;
use super::output::Stdout;
use crate::audit::{Preflight, preflight_for};
use crate::model::summary::Summary;
use crate::model::{Model, ModelDifference, differences};
use crate::target::{GPU, Target};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench inspect model.tflite
  bench inspect old.litertlm new.litertlm
  bench inspect encoder.tflite Encoder.mlmodelc --json")]
pub struct Args {
    /// .tflite, .litertlm, .onnx, a Core ML model.mil or .mlmodelc, or a Gerbil graph; each is compared
    /// with the first
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// List every node too
    #[arg(long)]
    nodes: bool,
    /// Print an array with one object for each model
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Inspection<'a> {
    #[serde(flatten)]
    summary: &'a Summary<'a>,
    preflight: Option<Preflight>,
    /// From the first model, which itself has none.
    differences: Option<Vec<ModelDifference>>,
    notes: Vec<&'static str>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let models = args.models.iter().map(|path| Model::open_any(path));
    let models = models.collect::<Result<Vec<_>, _>>()?;
    let summaries: Vec<_> = (models.iter())
        .map(|model| Summary::of(model, args.nodes))
        .collect();
    let inspections: Vec<_> = (models.iter().zip(&summaries).enumerate())
        .map(|(position, (model, summary))| Inspection {
            summary,
            preflight: preflight_for(&GPU, model, Target::possible_changes),
            differences: (position > 0).then(|| differences(&summaries[0], summary)),
            notes: notes(model),
        })
        .collect();
    let text = if args.json {
        serde_json::to_string_pretty(&inspections)?
    } else {
        let pages = (inspections.iter()).map(|inspection| page::of(inspection, &summaries[0]));
        pages.collect::<Vec<_>>().join("\n\n")
    };
    writeln!(Stdout, "{text}")?;
    Ok(Status::AllWell)
}

fn notes(model: &Model) -> Vec<&'static str> {
    let mut notes = Vec::new();
    if !model.format().is_litert() {
        notes.push("This file holds no placement: it does not say where any op runs.");
    }
    if !model.external_files().is_empty() {
        notes.push("Some weights are in separate files, which count towards the model's size.");
    }
    if model.is_precompiled() {
        notes.push(
            "Each DISPATCH_OP is a partition compiled for one NPU. Its ops and weights are not counted.",
        );
    }
    notes
}
