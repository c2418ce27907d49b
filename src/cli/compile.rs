//! `bench compile`: compiles a model ahead of time, and shows where each node goes.

use std::fmt::Write as _;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::output::Stdout;
use super::progress::Progress;
use super::signals::cancel_on_signals;
use super::text::printable;
use super::{Status, npu_tools};
use crate::compile::{Compilation, Compiler, LITERT, QUALCOMM, check_host, compile_to};
use crate::model::{Format, Model};
use crate::plan::NpuChoice;
use crate::plan::chips::Soc;
use crate::record::display::counted;
use crate::record::{Audit, GraphPlacement, RanOn};

const EXAMPLES: &str = "Examples:
  bench compile model.tflite --for galaxy-s26
  bench compile model.tflite --for SM8750 -o model.sm8750.tflite
  bench compile model.tflite --for MT6991 --sdk ~/neuro_pilot/v8_latest";

/// Longer lists of nodes are in `--json`.
const MAX_LISTED_NODES: usize = 12;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A .tflite model
    model: PathBuf,
    /// The NPU's chip, such as SM8850, or a device's profile
    #[arg(long = "for", value_name = "CHIP|PROFILE")]
    chip: String,
    /// The compiled model [default: MODEL.CHIP.tflite, beside the model]
    #[arg(short, long, value_name = "FILE", alias = "out")]
    output: Option<PathBuf>,
    /// The vendor's SDK for x86-64 Linux [default: the profile's; Qualcomm's is downloaded]
    #[arg(long, value_name = "DIR")]
    sdk: Option<PathBuf>,
    /// End the compiler after this many seconds
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = super::request::count)]
    timeout: std::num::NonZeroU32,
    /// Save the compiler's log, which `bench audit` can read
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Print one object, with every node
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Status> {
    let cancel = cancel_on_signals()?;
    let mut choice = NpuChoice::named(&args.chip)?;
    if let Some(sdk) = &args.sdk {
        choice.source.folders = vec![sdk.clone()];
        choice.source.sdk_version = None;
    }
    let soc = choice.soc;
    let model = open(&args.model)?;
    let out = args.output.clone();
    let out = out.unwrap_or_else(|| default_output(&args.model, soc));
    for written in std::iter::once(&out).chain(&args.log) {
        check_destination(&args.model, written)?;
    }
    check_host()?;
    let compiler = Compiler::of(&choice)?;
    let mut packages = vec![&LITERT];
    if compiler.uses_qualcomm_wheel() {
        ensure!(
            args.sdk.is_none(),
            "the folder given to --sdk has no libQnnHtp.so for x86-64 Linux"
        );
        packages.push(&QUALCOMM);
    }
    npu_tools::fetch(&packages, &cancel, &Progress::new())?;

    let deadline = Duration::from_secs(args.timeout.get().into());
    let compiled = compile_to(&compiler, &model, &out, deadline, &cancel)?;
    if let Some(path) = &args.log {
        let written = std::fs::write(path, &compiled.log);
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let text = if args.json {
        as_json(&compiled, &compiler, soc, &out)
    } else {
        as_text(&compiled, &compiler, &args, soc, &out)
    };
    writeln!(Stdout, "{text}")?;
    Ok(Status::Finding.when(!compiled.is_written))
}

fn open(path: &Path) -> Result<Model> {
    let model = Model::open(path)?;
    let name = path.display();
    ensure!(
        model.format() == Format::Tflite,
        "only a .tflite model can be compiled, and {name} is not one ({})",
        model.format().label()
    );
    ensure!(
        !model.is_precompiled(),
        "{name} has been compiled for an NPU already; give the model that it was made from"
    );
    Ok(model)
}

fn default_output(model: &Path, soc: Soc) -> PathBuf {
    let chip = soc.name.to_lowercase().replace(' ', "_");
    model.with_extension(format!("{chip}.tflite"))
}

fn check_destination(model: &Path, written: &Path) -> Result<()> {
    let name = written.display();
    ensure!(!written.is_dir(), "{name} is a folder; give a file's name");
    ensure!(
        written.canonicalize().ok() != Some(model.canonicalize()?),
        "{name} is the model itself, which would be lost; give another name"
    );
    Ok(())
}

fn as_json(compiled: &Compilation, compiler: &Compiler, soc: Soc, out: &Path) -> String {
    let audit = &compiled.audit;
    let object = json!({
        "chip": soc.name,
        "vendor_sdk": compiler.sdk,
        "source_sha256": compiled.source_sha256,
        "output": compiled.is_written.then(|| out.display().to_string()),
        "failure_class": audit.failure_class,
        "error": audit.error,
        "full_delegation": audit.full_delegation,
        "delegated_ops": audit.delegated_ops,
        "total_ops": audit.total_ops,
        "causes": audit.causes,
        "placement": audit.placement,
    });
    format!("{object:#}")
}

fn as_text(
    compiled: &Compilation,
    compiler: &Compiler,
    args: &Args,
    soc: Soc,
    out: &Path,
) -> String {
    let audit = &compiled.audit;
    let model = args.model.display();
    let mut lines = vec![format!(
        "{model} for the NPU of {soc}, with {}",
        compiler.sdk
    )];
    if let (Some(class), Some(error)) = (&audit.failure_class, &audit.error) {
        lines.push(format!("  {class}: {error}"));
    }
    lines.extend(placement(audit));
    lines.extend(causes(audit));
    if compiled.is_written {
        lines.push(format!("Wrote {}", out.display()));
    } else {
        lines.push("No file was written.".to_owned());
    }
    if soc.emulator_number().is_some() {
        lines.push(if audit.full_delegation == Some(true) {
            format!(
                "To check its output: bench run {model} --emulate {}",
                args.chip
            )
        } else {
            format!(
                "To rewrite it for this NPU: bench fix {model} --emulate {}",
                args.chip
            )
        });
    }
    Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
}

fn placement(audit: &Audit) -> Vec<String> {
    let graphs = audit.placement.iter().flat_map(|it| &it.graphs);
    let mut lines = Vec::from_iter(graphs.map(graph_line));
    if let (true, Some(taken), Some(total)) =
        (lines.is_empty(), audit.delegated_ops, audit.total_ops)
    {
        lines.push(format!("  {taken} of {total} ops on the NPU"));
    }
    let unknown = audit.placement.iter().flat_map(|it| &it.disagreements);
    lines.extend(unknown.map(|why| format!("  {why}")));
    lines
}

fn graph_line(graph: &GraphPlacement) -> String {
    let taken = graph.nodes.iter().filter(|node| node.ran_on == RanOn::Npu);
    format!(
        "  {}: {} of {} ops on the NPU, in {}",
        graph.name,
        taken.count(),
        graph.nodes.len(),
        counted(graph.delegated_partitions as usize, "partition")
    )
}

fn causes(audit: &Audit) -> Vec<String> {
    let mut lines = Vec::new();
    for cause in &audit.causes {
        let mut line = format!("  on the CPU: {}", cause.ops.join(", "));
        if !cause.nodes.is_empty() {
            let listed = cause.nodes.iter().take(MAX_LISTED_NODES);
            let numbers = Vec::from_iter(listed.map(u32::to_string)).join(", ");
            let noun = if cause.nodes.len() == 1 {
                "node"
            } else {
                "nodes"
            };
            let _ = write!(line, " at {noun} {numbers}");
        }
        if let more @ 1.. = cause.nodes.len().saturating_sub(MAX_LISTED_NODES) {
            let _ = write!(line, " and {more} more");
        }
        if !cause.modules.is_empty() {
            let _ = write!(line, " (in {})", crate::audit::some_of(&cause.modules));
        }
        lines.push(line);
        lines.push(format!("    {}", cause.reason));
    }
    lines
}
