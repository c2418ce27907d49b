//! `bench init`: a commented suite to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};

use anyhow::{Context, bail};

use super::Status;
use super::output::Stdout;
use crate::plan::suite;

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
    let mut models = if args.models.is_empty() {
        models_here()?
    } else {
        args.models
    };
    if models.is_empty() {
        models.push(PLACEHOLDER.to_owned());
    }
    let entries: Vec<_> = models
        .into_iter()
        .map(|path| format!("[[models]]\npath = {}", toml::Value::from(path)))
        .collect();
    let mut file = match File::create_new(suite::FILE) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!(
            "{} exists already; edit it, or move it away first",
            suite::FILE
        ),
        created => created.with_context(|| format!("cannot write {}", suite::FILE))?,
    };
    file.write_all(
        TEMPLATE
            .replace(
                &format!("[[models]]\npath = \"{PLACEHOLDER}\""),
                &entries.join("\n\n"),
            )
            .as_bytes(),
    )?;
    writeln!(
        Stdout,
        "Wrote {}. Edit it, check it with `bench plan`, then `bench run`.",
        suite::FILE
    )?;
    Ok(Status::AllWell)
}

fn models_here() -> std::io::Result<Vec<String>> {
    let names = std::fs::read_dir(".")?
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let mut models: Vec<_> = names
        .filter(|name| name.ends_with(".tflite") || name.ends_with(".litertlm"))
        .collect();
    models.sort();
    Ok(models)
}
