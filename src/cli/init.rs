//! `bench init`: a commented suite to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};

use anyhow::{Context, bail};

use super::Status;
use super::output::Stdout;
use crate::model::Format;
use crate::plan::suite::FILE;

const TEMPLATE: &str = include_str!("init.toml");
const PLACEHOLDER: &str = "model.tflite";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bench init\n  bench init models/*.tflite")]
pub struct Args {
    /// The models to list [default: those in this folder]
    #[arg(value_name = "MODEL")]
    models: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let mut models = args.models;
    if models.is_empty() {
        models = models_here()?;
    }
    let entry = |path: &str| format!("[[models]]\npath = {}", toml::Value::from(path));
    let entries = Vec::from_iter(models.iter().map(|path| entry(path)));
    let suite = if entries.is_empty() {
        TEMPLATE.to_owned()
    } else {
        TEMPLATE.replace(&entry(PLACEHOLDER), &entries.join("\n\n"))
    };
    match File::create_new(FILE).and_then(|mut file| file.write_all(suite.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{FILE} exists already; edit it, or move it away first")
        }
        written => written.with_context(|| format!("cannot write {FILE}"))?,
    }
    let next = "Edit it, check it with `bench plan`, then `bench run`.";
    writeln!(Stdout, "Wrote {FILE}. {next}")?;
    Ok(Status::AllWell)
}

fn models_here() -> std::io::Result<Vec<String>> {
    let entries = std::fs::read_dir(".")?.flatten();
    let mut names = Vec::from_iter(entries.filter_map(|it| it.file_name().into_string().ok()));
    names.retain(|name| Format::of_name(name).is_some());
    names.sort();
    Ok(names)
}
