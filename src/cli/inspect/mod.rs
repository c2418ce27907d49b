//! `bench inspect`: what is in a model, without running it.

mod page;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Serialize;

use super::Status;
use super::output::Stdout;
use crate::audit::{Preflight, preflight_for};
use crate::model::bundle::Contents;
use crate::model::summary::Summary;
use crate::model::{Format, Model, ModelDifference, differences};
use crate::record::display::bytes;
use crate::target::{GPU, Target};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench inspect model.tflite
  bench inspect old.litertlm new.litertlm
  bench inspect encoder.tflite Encoder.mlmodelc --json
  bench inspect model.litertlm --section vision_encoder --output encoder.tflite")]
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
    /// Write this section of a bundle to a file: a model's job, such as prefill_decode, or `tokenizer`
    #[arg(long, value_name = "NAME", requires = "output", conflicts_with_all = ["nodes", "json"])]
    section: Option<String>,
    /// The file for --section
    #[arg(long, short, value_name = "FILE", requires = "section")]
    output: Option<PathBuf>,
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
    if let (Some(name), Some(output)) = (&args.section, &args.output) {
        return write_section(&models, name, output);
    }
    let summaries: Vec<_> = (models.iter())
        .map(|model| Summary::of(model, args.nodes))
        .collect();
    let inspections: Vec<_> = (models.iter().zip(&summaries).enumerate())
        .map(|(position, (model, summary))| Inspection {
            summary,
            preflight: preflight_for(&GPU, model, Target::usual_changes),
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

fn write_section(models: &[Model], name: &str, output: &Path) -> anyhow::Result<Status> {
    let [model] = models else {
        bail!(
            "--section takes one bundle, but there are {} models",
            models.len()
        );
    };
    let path = model.path().display();
    ensure!(
        model.format() == Format::Litertlm,
        "{path} is not a .litertlm bundle, so it has no sections"
    );
    let contents = Contents::read(model.path())?;
    let Some(section) = contents.section(name) else {
        let names = Vec::from_iter(contents.sections.iter().map(|it| it.name.as_str()));
        bail!(
            "{path} has no section {name:?}; choose from {}",
            names.join(", ")
        );
    };
    let target = output.display();
    let mut file = File::create_new(output)
        .with_context(|| format!("cannot create {target}; --output must be a new file"))?;
    if let Err(error) = std::io::copy(&mut contents.open(section)?, &mut file) {
        let _ = std::fs::remove_file(output);
        bail!("cannot write {target}: {error}");
    }
    writeln!(Stdout, "Wrote {target} ({}).", bytes(section.size()))?;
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
