//! Compiles a model into a file that a phone can run without compiling.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::compiler::{Compiler, Outcome};
use crate::fault::{Cancel, Fault};
use crate::files::{FileWatch, HostFile};
use crate::model::Model;
use crate::parse::{self, Facts, RunnerStep};
use crate::record::{Accelerator, Audit, Conditions};
use crate::{audit, rewrite};

/// The metadata entry of a compiled model that names its source.
const SOURCE_KEY: &str = "bench_compiled_from_sha256";

pub struct Compilation {
    /// Where each node goes and why, or why the compiler failed.
    pub audit: Audit,
    pub source_sha256: String,
    /// False if the compiler failed, or gave the NPU no node.
    pub is_written: bool,
    pub log: Vec<u8>,
}

/// `out` appears by one rename, or not at all.
pub fn compile_to(
    compiler: &Compiler,
    model: &Model,
    out: &Path,
    deadline: Duration,
    cancel: &Cancel,
) -> Result<Compilation> {
    let source = HostFile::of(model.path())?;
    let watch = FileWatch::begin([&source])?;
    let cannot_write = || format!("cannot write {}", out.display());
    let folder = std::path::absolute(out)?.with_file_name("");
    let work = tempfile::Builder::new()
        .prefix(".bench-")
        .tempdir_in(folder);
    let work = work.with_context(cannot_write)?;

    // The compiled model holds offsets into itself, so the note has to go in before compiling.
    let noted = work.path().join("source.tflite");
    let note = rewrite::note_prefix(model, SOURCE_KEY, &source.sha256)?;
    write_joined(&note, &source.path, &noted).with_context(cannot_write)?;
    watch.check()?;

    let compiled = work.path().join("compiled.tflite");
    let mut log = Vec::new();
    let outcome = compiler.run(&noted, &compiled, &mut log, deadline, cancel)?;
    let facts = parse::read_launch(log.as_slice());
    let facts = facts.map_err(|error| Fault::Unusable(error.to_string()))?;
    let is_written = matches!(outcome, Outcome::Compiled);
    let audit = judge(facts, outcome, model);
    if is_written {
        fs::rename(&compiled, out).with_context(cannot_write)?;
    }
    Ok(Compilation {
        audit,
        source_sha256: source.sha256.clone(),
        is_written,
        log,
    })
}

fn write_joined(prefix: &[u8], model: &Path, joined: &Path) -> io::Result<()> {
    let mut file = File::create(joined)?;
    file.write_all(prefix)?;
    io::copy(&mut File::open(model)?, &mut file).map(drop)
}

fn judge(mut facts: Facts, outcome: Outcome, model: &Model) -> Audit {
    // No inference was due, so its absence is no failure.
    facts.live = false;
    if let Outcome::Failed(how) = outcome {
        facts.failed = Some((RunnerStep::Compile, how));
    }
    let mut audit = audit::judge(&facts, &Conditions::on(Accelerator::Npu), Some(model));
    if facts.failed.is_none() && !facts.compiled.is_empty() {
        let is_whole = |claim: &parse::Claim| claim.total == Some(claim.delegated);
        audit.full_delegation = Some(facts.compiled.iter().all(is_whole));
    }
    audit
}
