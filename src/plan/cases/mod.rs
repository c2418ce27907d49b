//! Makes a model's cases, with the user's data converted for its inputs.

mod read_paths;
mod scored_output;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::inputs::{self, Inputs, Peers};
use super::language_case;
use super::subject::{Case, Subject};
use super::suite::ModelEntry;
use super::workload::MAX_WORKLOADS;
use crate::data::{Labels, PortSpec, Samples, Scratch, Sources};
use crate::files::HostFile;
use crate::model::Signature;

/// Converts data once for all the models that take it in the same form.
pub struct Converter {
    pub scratch: Arc<Scratch>,
    read_paths: Arc<[PathBuf]>,
    converted: Vec<Conversion>,
}

struct Conversion {
    sources: Sources,
    ports: Vec<PortSpec>,
    samples: Arc<Samples>,
}

impl Converter {
    /// For a run of all of `models`.
    pub fn new(models: &[Subject], against: Option<&str>) -> Result<Self> {
        Ok(Self {
            scratch: Arc::default(),
            read_paths: read_paths::of(models, against)?,
            converted: Vec::new(),
        })
    }

    /// One case for each of `signatures` and each choice of shapes.
    pub fn cases(
        &mut self,
        subject: &Subject,
        signatures: &[&Signature],
        peers: Peers,
        is_compared: bool,
    ) -> Result<Vec<Case>> {
        let entry = &subject.entry;
        if subject.is_language_model() {
            return language_case::all(subject, is_compared, &self.scratch);
        }
        let each_signature = signatures.iter().map(|signature| Inputs {
            subject,
            signature,
            peers,
            is_compared,
        });
        let ports = each_signature.clone().flat_map(Inputs::declared);
        inputs::check_names(subject, &Vec::from_iter(ports))?;
        let mut cases = Vec::new();
        for inputs in each_signature {
            for shape_number in 0..sweep_length(entry)? {
                cases.push(self.graph_case(inputs, shape_number)?);
            }
        }
        Ok(cases)
    }

    fn graph_case(&mut self, inputs: Inputs, shape_number: usize) -> Result<Case> {
        let subject = inputs.subject;
        let signature = inputs.signature;
        let ports = inputs.sized(shape_number)?;
        let sources = inputs.sources(&ports, shape_number);
        let samples = self.convert(sources, &ports)?;
        let mut case = Case {
            signature: (subject.model.signatures().len() > 1).then(|| signature.name.clone()),
            shape_number,
            output_ports: PortSpec::outputs(&subject.model, signature),
            digest: samples.digest.clone(),
            samples: samples.clone(),
            read_paths: self.read_paths.clone(),
            _scratch: self.scratch.clone(),
            ..Case::default()
        };
        let declared = PortSpec::inputs(&subject.model, signature);
        for (port, declared) in ports.iter().zip(declared) {
            let mut shape = port.default_shape();
            if let Some(converted) = samples.inputs.get(&port.name) {
                let file = HostFile::named("input.bin", &converted.file)?;
                case.inputs.insert(port.name.clone(), file);
                shape.clone_from(&converted.shape);
            }
            if shape != declared.default_shape() {
                case.shapes.insert(port.name.clone(), shape);
            }
        }
        if let (Some(classes), Some(data)) = (&samples.classes, &subject.entry.data) {
            let data = data.display();
            let model = &subject.entry.path;
            let output = scored_output::choose(inputs, classes, &samples.class_folders)
                .with_context(|| format!("the labels of {data} do not suit {model}"))?;
            let classes = classes.clone();
            case.labels = Some(Labels { classes, output });
        }
        ensure!(
            case.labels.is_some() || subject.entry.scores.is_none(),
            "--scores needs --data with `labels`, or with a sub-folder for each class"
        );
        case.input_ports = ports;
        Ok(case)
    }

    fn convert(&mut self, sources: Sources, ports: &[PortSpec]) -> Result<Arc<Samples>> {
        let is_same = |done: &&Conversion| {
            done.sources == sources
                && done.ports.len() == ports.len()
                && (done.ports.iter().zip(ports)).all(|(one, other)| one.is_filled_like(other))
        };
        if let Some(done) = self.converted.iter().find(is_same) {
            return Ok(done.samples.clone());
        }
        let samples = Arc::new(Samples::convert(&sources, ports, &self.scratch)?);
        self.converted.push(Conversion {
            sources,
            ports: ports.to_vec(),
            samples: samples.clone(),
        });
        Ok(samples)
    }
}

/// Lists of shapes for several inputs advance together, since token ids and their mask must match.
fn sweep_length(entry: &ModelEntry) -> Result<usize> {
    let lengths = || entry.shapes.values().map(|shapes| shapes.as_slice().len());
    let longest = lengths().max().unwrap_or(1);
    ensure!(
        lengths().all(|length| length == 1 || length == longest)
            && (1..=MAX_WORKLOADS).contains(&longest),
        "the lists of shapes for {} advance together, so each needs one shape or as many as the others, and at most {MAX_WORKLOADS}",
        entry.path
    );
    Ok(longest)
}
