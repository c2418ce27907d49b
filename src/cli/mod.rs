//! The command line: one file per command.

mod audit;
mod clean;
mod compare;
mod compile;
mod cut;
mod devices;
mod doctor;
mod export;
mod fix;
mod import;
mod init;
mod inspect;
mod npu_tools;
mod output;
mod plan;
mod progress;
mod report;
mod request;
mod run;
mod runtime;
mod signals;
mod text;
mod validate;
mod values;

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::fault::Fault;
#[cfg(test)]
pub(crate) use fix::FixJson;
use output::{Stdout, say};

/// Does the model run? Where did it really run? Is its output right? How fast is it?
#[derive(Parser)]
#[command(name = "bench", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Measure models on devices, and record the results
    Run(Box<run::Args>),
    /// Rewrite a model so that all of it runs correctly on the GPU or NPU, and check the result
    Fix(Box<fix::Args>),
    /// Compile a model for an NPU on this computer, and show where each node goes
    Compile(compile::Args),
    /// Write some of a model's nodes as a small model of their own
    Cut(Box<cut::Args>),
    /// Show what is in a model, or how two differ, without running anything
    Inspect(inspect::Args),
    /// Explain a log or a record: where the ops ran, why, and what to do
    Audit(audit::Args),
    /// List the device profiles and the attached phones, or add a profile
    Devices(devices::Args),
    /// Remove what bench has put on devices
    Clean(clean::Args),
    /// Check that devices are ready for measuring, and say what to do if not
    Doctor(doctor::Args),
    /// Build a static site from the records
    Report(report::Args),
    /// Compare new measurements with old ones; exits 1 on a regression
    Compare(compare::Args),
    /// Add records, logs or other runtimes' figures to the records
    Import(import::Args),
    /// Check run files, cards and measurements
    Validate(validate::Args),
    /// Write the results in another tool's format
    Export(export::Args),
    /// Show the cells that `run` would measure
    Plan(Box<plan::Args>),
    /// List, fetch or add Google's runtime, or build the runner for another platform
    Runtime(runtime::Args),
    /// Write a commented bench.toml
    Init(init::Args),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The exit status. When several apply, the highest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    AllWell = 0,
    Finding = 1,
    BadInput = 2,
    LabFault = 3,
}

impl Status {
    /// This status if `condition` holds, and otherwise all is well.
    fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::AllWell }
    }
}

/// Runs the command in this process's arguments.
pub fn main() -> ExitCode {
    crate::emulator::serve_if_asked();
    let status = dispatch(Cli::parse().command).unwrap_or_else(|error| {
        say!("error: {error:#}");
        status_of(&error)
    });
    ExitCode::from(status as u8)
}

fn dispatch(command: Command) -> anyhow::Result<Status> {
    signals::explain_shortened_files()?;
    match command {
        Command::Clean(args) => clean::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Run(args) => run::run(*args),
        Command::Fix(args) => fix::run(*args),
        Command::Compile(args) => compile::run(args),
        Command::Cut(args) => cut::run(*args),
        Command::Plan(args) => plan::run(*args),
        Command::Runtime(args) => runtime::run(args),
        Command::Init(args) => init::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "bench", &mut script);
            Stdout.write_all(&script)?;
            Ok(Status::AllWell)
        }
        Command::Inspect(args) => inspect::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Report(args) => report::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Import(args) => import::run(args),
        Command::Validate(args) => validate::run(args),
        Command::Export(args) => export::run(args),
    }
}

fn status_of(error: &anyhow::Error) -> Status {
    let is_lab_fault = |cause: &(dyn Error + 'static)| {
        let io = cause.downcast_ref().map(io::Error::kind);
        cause.is::<Fault>() || matches!(io, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
    };
    if error.chain().any(is_lab_fault) {
        Status::LabFault
    } else {
        Status::BadInput
    }
}

/// A flag that takes a folder may name one that does not exist yet, but no file.
fn ensure_folder(flag: &str, path: &Path) -> anyhow::Result<()> {
    if path.is_file() {
        anyhow::bail!("{flag} takes a folder, but {} is a file", path.display());
    }
    Ok(())
}
