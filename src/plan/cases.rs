//! Makes a model's cases, with the user's data converted for its inputs.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::inputs::{self, Inputs, Peers};
use super::language_case;
use super::subject::{Case, Subject};
use super::suite::ModelEntry;
use super::workload::MAX_WORKLOADS;
use crate::audit::quality::{OutputKind, output_kinds};
use crate::data::{Labels, PortSpec, Samples, Scratch, Sources};
use crate::files::HostFile;
use crate::model::Signature;

/// Converts data once for all the models that take it in the same form.
#[derive(Default)]
pub struct Converter {
    pub scratch: Arc<Scratch>,
    converted: HashMap<String, Arc<Samples>>,
}

impl Converter {
    /// One case for each of `signatures` and each choice of shapes.
    pub fn cases(
        &mut self,
        subject: &Subject,
        signatures: &[&Signature],
        peers: Peers,
        usual_samples: u64,
    ) -> Result<Vec<Case>> {
        let entry = &subject.entry;
        if subject.is_language_model() {
            return Ok(vec![language_case::of(entry, &self.scratch)?]);
        }
        let each_signature = signatures.iter().map(|signature| Inputs {
            subject,
            signature,
            peers,
            usual_samples,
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
        let samples = self.convert(&sources, &ports)?;
        let mut case = Case {
            signature: (subject.model.signatures().len() > 1).then(|| signature.name.clone()),
            shape_number,
            output_ports: PortSpec::outputs(&subject.model, signature),
            digest: samples.digest.clone(),
            samples: samples.clone(),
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
        if let Some((classes, data)) = samples.classes.as_ref().zip(sources.data) {
            let data = data.display();
            let model = &subject.entry.path;
            let kinds = output_kinds(&subject.model, case.signature.as_deref());
            let is_probability = |name: &str| kinds.get(name) == Some(&OutputKind::Probability);
            let labels = Labels::for_outputs(classes, &case.output_ports, is_probability)
                .with_context(|| format!("the labels of {data} do not suit {model}"))?;
            case.labels = Some(labels);
        }
        case.input_ports = ports;
        Ok(case)
    }

    fn convert(&mut self, sources: &Sources, ports: &[PortSpec]) -> Result<Arc<Samples>> {
        let mut key = format!("{sources:?}");
        for port in ports {
            let names = Vec::from_iter(port.names());
            key += &format!("{names:?} {:?} {port}", port.encoding);
        }
        if !self.converted.contains_key(&key) {
            let samples = Samples::convert(sources, ports, &self.scratch)?;
            self.converted.insert(key.clone(), Arc::new(samples));
        }
        Ok(self.converted[&key].clone())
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
