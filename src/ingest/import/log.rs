//! Splits a log into its runs.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, ensure};

use super::records::{self, KeptLog};
use super::{Labels, Notice, excerpts};
use crate::files::digest::sha256_of;
use crate::parse::{self, Facts, Program};
use crate::record::Measurement;

/// What one pass over a log finds.
#[derive(Default)]
pub struct Outline {
    /// The sessions of ONNX Runtime. A log that has these has nothing else.
    pub sessions: Vec<Facts>,
    /// The name under which each other run's lines are kept.
    names: Vec<String>,
    spans: Vec<RangeInclusive<u64>>,
    artifacts: BTreeSet<String>,
}

impl Outline {
    pub fn of(path: &Path) -> anyhow::Result<Self> {
        let mut outline = Self::default();
        for facts in parse::read_processes(File::open(path)?)? {
            let facts = facts?;
            if facts.program == Some(Program::OnnxRuntime) {
                outline.sessions.push(facts);
            } else {
                outline.names.push(excerpts::name_for(&facts));
                let artifact = facts.stated.artifact().map(String::from);
                outline.artifacts.extend(artifact);
                outline.spans.extend(facts.span);
            }
        }
        ensure!(
            outline.sessions.is_empty() || outline.names.is_empty(),
            "it mixes ONNX Runtime's log with another program's; import each from a file of its own"
        );
        Ok(outline)
    }

    /// Each run's measurement, with its own lines of the log.
    pub fn measurements(
        self,
        path: &Path,
        labels: &Labels,
        scratch: &Path,
        notify: &mut dyn FnMut(Notice),
    ) -> anyhow::Result<Vec<(Measurement, KeptLog)>> {
        ensure!(
            labels.model_id.is_none() || self.artifacts.len() < 2,
            "it holds runs of several models ({}); leave --model-id out to name each after its file",
            Vec::from_iter(self.artifacts).join(", ")
        );
        let logs = excerpts::write(path, &self.spans, scratch)?;
        let mut runs = Vec::new();
        for (position, (name, log)) in self.names.into_iter().zip(logs).enumerate() {
            let line = self.spans.get(position).map_or(1, |span| *span.start());
            let which = format!("the run at line {line}");
            let facts = excerpts::read(&log, &name)?;
            let kept = KeptLog {
                sha256: sha256_of(&log)?,
                name,
                path: log,
                position,
            };
            match records::measurement(&facts, labels, &kept).with_context(|| which.clone())? {
                Some(measurement) => runs.push((measurement, kept)),
                None if self.spans.len() > 1 => notify(Notice::LeftOut(format!(
                    "{}: {which} shows no outcome, and is left out",
                    path.display()
                ))),
                None => {}
            }
        }
        ensure!(
            !runs.is_empty(),
            "it shows neither a result nor a failure, so there is nothing to record; `bench audit` tells what it does show"
        );
        add_sizes_to_ids(runs.iter_mut().map(|(it, _)| it).collect());
        Ok(runs)
    }
}

/// An app's log names no files. If graphs of several sizes ran on one accelerator, they are several
/// models, and each gets its size after the id that the user gave: `app-50-ops`.
fn add_sizes_to_ids(mut runs: Vec<&mut Measurement>) {
    runs.retain(|run| run.model.artifact.is_empty() && run.audit.total_ops.is_some());
    let graph = |it: &&mut Measurement| (it.conditions.accelerator, it.audit.total_ops);
    let graphs = BTreeSet::from_iter(runs.iter().map(graph));
    let accelerators = BTreeSet::from_iter(graphs.iter().map(|(accelerator, _)| accelerator));
    if graphs.len() > accelerators.len() {
        for run in runs {
            run.model.id += &format!("-{}-ops", run.audit.total_ops.unwrap_or_default());
        }
    }
}
