//! The steps of `bench cut`: write some nodes as a model, and save the inputs that they had.

use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::destination::Destination;
use super::excerpt;
use super::setup::TrialSetup;
use super::trials::Trials;
use crate::files::FileWatch;
use crate::model::Signature;
use crate::plan::subject::Subject;
use crate::rewrite::cut::{Cut, Weights};
use crate::target::Target;

pub struct CutRequest<'a> {
    pub original: &'a Subject,
    pub nodes: RangeInclusive<usize>,
    pub output: Option<&'a Path>,
    pub weights: Weights,
    /// Where a fault must survive the noise.
    pub target: &'static Target,
}

pub struct CutOutcome {
    /// `None` if the fault did not survive the noise.
    pub output: Option<PathBuf>,
    pub size_bytes: u64,
    /// With those that compute their weights.
    pub nodes: usize,
    /// The file of inputs and its number of samples, or why there is none.
    pub inputs: Result<(PathBuf, u64), String>,
    /// Set if the weights were to be replaced.
    pub noise: Option<NoiseCheck>,
}

/// What became of a fault on the target when the weights were replaced by noise.
#[derive(Clone, Copy, PartialEq)]
pub enum NoiseCheck {
    FaultSurvives,
    FaultIsLost,
    /// The nodes show no fault with their own weights either.
    NoFault,
}

pub fn cut(request: &CutRequest, setup: &TrialSetup) -> Result<CutOutcome> {
    let original = request.original;
    let watch = FileWatch::begin([&original.file])?;
    let graph = chosen_signature(original)?.graph;
    let cut = Cut::new(&original.model, graph, request.nodes.clone())
        .with_context(|| format!("cannot cut {}", original.entry.path))?;
    let destination = Destination::new(request.output, original, "cut.tflite")?;
    let data_path = destination.path().with_extension("npz");
    check_data_path(&data_path, destination.path(), original)?;

    let draft = destination.draft()?;
    let mut bytes = cut.write(Weights::Original)?;
    std::fs::write(&draft.path, &bytes)?;
    let trials = Trials::open(setup, request.target, original)?;
    let draft_data = draft.path.with_extension("npz");
    let samples = excerpt::save_inputs(&trials, original, graph, &cut, &draft_data)?;
    let data = samples.is_ok().then_some(draft_data.as_path());
    let mut noise = None;
    if request.weights == Weights::Noise {
        let fault = excerpt::fault_of(&trials, &draft.path, data)?;
        bytes = cut.write(Weights::Noise)?;
        std::fs::write(&draft.path, &bytes)?;
        noise = Some(if fault.is_none() {
            NoiseCheck::NoFault
        } else if excerpt::fault_of(&trials, &draft.path, data)? == fault {
            NoiseCheck::FaultSurvives
        } else {
            NoiseCheck::FaultIsLost
        });
    }
    watch.check()?;

    let mut output = None;
    if noise != Some(NoiseCheck::FaultIsLost) {
        if let Some(data) = data {
            std::fs::rename(data, &data_path)
                .with_context(|| format!("cannot write {}", data_path.display()))?;
        }
        output = Some(destination.put_in_place(&draft)?);
    }
    Ok(CutOutcome {
        output,
        size_bytes: bytes.len() as u64,
        nodes: cut.nodes.len(),
        inputs: samples.map(|samples| (data_path, samples)),
        noise,
    })
}

fn chosen_signature(original: &Subject) -> Result<&Signature> {
    let model = &original.model;
    let named = match (original.entry.signatures.as_slice(), model.signatures()) {
        ([], [only]) => Some(only),
        ([name], _) => model.signature(Some(name)),
        _ => None,
    };
    let Some(signature) = named else {
        let names = Vec::from_iter(model.signatures().iter().map(|it| it.name.as_str()));
        bail!(
            "each signature of {} numbers its own nodes, so choose one with --signature: {}",
            original.entry.path,
            names.join(", ")
        );
    };
    Ok(signature)
}

/// The user names only the model, so the file of inputs replaces nothing but an earlier cut's.
fn check_data_path(path: &Path, model: &Path, original: &Subject) -> Result<()> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let entry = &original.entry;
    let mut read = entry
        .inputs
        .values()
        .chain(&entry.data)
        .chain([&original.file.path]);
    let is_read = path.exists() && read.any(|file| identity(file) == identity(path));
    let is_anothers = path.exists() && !(path.is_file() && model.is_file());
    ensure!(
        path != model && !is_read && !is_anothers,
        "the inputs would go to {}, which is taken; choose another name with -o",
        path.display()
    );
    Ok(())
}
