//! Makes a model's cases, with the user's data converted for its inputs.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::HostFile;
use super::subject::{Case, Subject};
use super::suite::ModelEntry;
use super::workload::MAX_WORKLOADS;
use crate::data::{self, Labels, PixelRange, Port, Samples, Scratch, Shape, Sources, match_ports};
use crate::model::Signature;
use crate::runner::wire::{Element, Seeding};

/// Converts data once for all the models that take it in the same form.
#[derive(Default)]
pub struct Converter {
    pub scratch: Arc<Scratch>,
    converted: HashMap<String, Arc<Samples>>,
}

/// Models whose outputs are compared, or that share an id. They get the same values as inputs,
/// and a user may call an input by its name in any of them.
pub type Peers<'a> = &'a [&'a Subject];

impl Converter {
    /// One case for each of `signatures` and each choice of shapes.
    pub fn cases(
        &mut self,
        subject: &Subject,
        signatures: &[&Signature],
        peers: Peers,
    ) -> Result<Vec<Case>> {
        let entry = &subject.entry;
        if subject.is_language_model() {
            return Ok(vec![self.language_case(entry)?]);
        }
        let all_ports = signatures
            .iter()
            .map(|signature| inputs(subject, signature, peers));
        check_names(entry, &all_ports.collect::<Vec<_>>())?;
        let mut cases = Vec::new();
        for signature in signatures {
            for shape_number in 0..sweep_length(entry)? {
                cases.push(self.graph_case(subject, signature, shape_number, peers)?);
            }
        }
        Ok(cases)
    }

    fn language_case(&self, entry: &ModelEntry) -> Result<Case> {
        let mut case = Case {
            _scratch: self.scratch.clone(),
            ..Case::default()
        };
        if let Some(path) = &entry.text {
            let text = data::read_text(path)?;
            ensure!(
                !text.trim().is_empty(),
                "{} holds no text to score",
                path.display()
            );
            let (mut file, copy) = self.scratch.file()?.keep()?;
            file.write_all(text.as_bytes())?;
            case.text = Some(staged_as("text.txt", &copy)?);
            case.digest = data::digest(&[(String::new(), path.clone())])?;
        }
        Ok(case)
    }

    fn graph_case(
        &mut self,
        subject: &Subject,
        signature: &Signature,
        shape_number: usize,
        peers: Peers,
    ) -> Result<Case> {
        let entry = &subject.entry;
        let ports = resized_inputs(subject, signature, shape_number, peers)?;
        // Models take pixels from -1 to 1, from 0 to 1 or from 0 to 255. Positive values suit all.
        let seeding = match ports.iter().all(data::is_picture_input) {
            true => Seeding::Positive,
            false => Seeding::Signed,
        };
        let mut sources = Sources {
            seeding,
            files: BTreeMap::new(),
            data: entry.data.as_deref(),
            seeded_as: BTreeMap::new(),
            seeded_samples: entry.samples.map_or(1, |count| count.get().into()),
            pixel_ranges: BTreeMap::new(),
        };
        let peer_ports = peers.iter().filter_map(|peer| {
            let theirs =
                resized_inputs(peer, counterpart(peer, signature)?, shape_number, peers).ok()?;
            Some((match_ports(&ports, &theirs)?, theirs))
        });
        let peer_ports: Vec<_> = peer_ports.collect();
        for (position, port) in ports.iter().enumerate() {
            let name = || port.name.clone();
            let twins = (peer_ports.iter())
                .map(|(matches, theirs)| (&theirs[matches[position]], matches[position]));
            let twins: Vec<_> = twins
                .filter(|(twin, _)| twin.encoding.is_real() == port.encoding.is_real())
                .collect();
            // A quantised input can take only the values in its range, so it chooses them for all.
            let quantised = twins
                .iter()
                .find(|(twin, _)| twin.encoding.quantization.is_some());
            let (origin, origin_position) =
                *quantised.or(twins.first()).unwrap_or(&(port, position));
            let usual_range = PixelRange::usual_for(origin.encoding);
            (sources.pixel_ranges).insert(name(), entry.pixel_range.unwrap_or(usual_range));
            // The runner seeds by position and type, and knows a mask of integers by its name.
            let is_seeded_alike = twins.iter().all(|&(twin, twin_position)| {
                (twin_position, twin.encoding) == (position, port.encoding)
                    && (port.encoding.is_real() || twin.name == port.name)
            });
            let is_number = !matches!(port.encoding.element, Element::String | Element::Opaque);
            if let Some(path) = given(&entry.inputs, port) {
                sources.files.insert(name(), path.clone());
            } else if !is_seeded_alike && is_number && origin.values() == port.values() {
                (sources.seeded_as).insert(name(), (origin.clone(), origin_position));
            }
        }
        let samples = self.convert(&sources, &ports)?;

        let graph = subject.model.graph_of(signature);
        let (mut shapes, mut files) = (BTreeMap::new(), BTreeMap::new());
        let declared = Port::list(graph, &signature.inputs);
        for (mut port, original) in ports.iter().cloned().zip(&declared) {
            for leader in &declared {
                if let Some(array) = samples.inputs.get(&leader.name) {
                    port.follow(leader, &array.shape);
                }
            }
            let converted = samples.inputs.get(&port.name);
            let shape = converted.map_or_else(|| port.default_shape(), |input| input.shape.clone());
            if shape != original.default_shape() {
                shapes.insert(port.name.clone(), shape);
            }
            if let Some(input) = converted {
                files.insert(port.name.clone(), staged_as("input.bin", &input.file)?);
            }
        }
        let outputs = Port::list(graph, &signature.outputs);
        let labels = (samples.classes.as_ref().zip(sources.data)).map(|(classes, data)| {
            Labels::for_outputs(classes, &outputs).with_context(|| {
                format!(
                    "the labels of {} do not suit {}",
                    data.display(),
                    entry.path
                )
            })
        });
        Ok(Case {
            signature: (subject.model.signatures().len() > 1).then(|| signature.name.clone()),
            shape_number,
            shapes,
            seeding,
            has_seeded_inputs: files.len() < ports.len(),
            inputs: files,
            labels: labels.transpose()?,
            digest: samples.digest.clone(),
            samples,
            _scratch: self.scratch.clone(),
            ..Case::default()
        })
    }

    fn convert(&mut self, sources: &Sources, ports: &[Port]) -> Result<Arc<Samples>> {
        let forms = ports.iter().map(|port| {
            (
                Vec::from_iter(port.names()),
                port.encoding,
                port.to_string(),
            )
        });
        let key = format!("{sources:?} {:?}", Vec::from_iter(forms));
        if !self.converted.contains_key(&key) {
            let samples = Samples::convert(sources, ports, &self.scratch)?;
            self.converted.insert(key.clone(), Arc::new(samples));
        }
        Ok(self.converted[&key].clone())
    }
}

fn staged_as(name: &str, path: &Path) -> Result<HostFile> {
    let mut file = HostFile::of(path)?;
    name.clone_into(&mut file.name);
    Ok(file)
}

/// The signature of `other` that does the job of `signature`.
pub fn counterpart<'a>(other: &'a Subject, signature: &Signature) -> Option<&'a Signature> {
    match other.model.signatures() {
        [only] => Some(only),
        _ => other.model.signature(Some(&signature.name)),
    }
}

/// A signature's inputs, which also know their names in the peers.
fn inputs(subject: &Subject, signature: &Signature, peers: Peers) -> Vec<Port> {
    let list = |subject: &Subject, signature: &Signature| {
        Port::list(subject.model.graph_of(signature), &signature.inputs)
    };
    let mut ports = list(subject, signature);
    for theirs in (peers.iter()).filter_map(|peer| Some(list(peer, counterpart(peer, signature)?)))
    {
        for (position, other) in match_ports(&ports, &theirs)
            .into_iter()
            .flatten()
            .enumerate()
        {
            if !ports[position]
                .names()
                .any(|name| name == theirs[other].name)
            {
                ports[position].aliases.push(theirs[other].name.clone());
            }
        }
    }
    if let [only] = ports.as_mut_slice() {
        only.aliases.push(String::new());
    }
    ports
}

pub fn resized_inputs(
    subject: &Subject,
    signature: &Signature,
    shape_number: usize,
    peers: Peers,
) -> Result<Vec<Port>> {
    let entry = &subject.entry;
    let declared = inputs(subject, signature, peers);
    let (mut ports, mut chosen) = (declared.clone(), Vec::new());
    for (port, declared) in ports.iter_mut().zip(&declared) {
        let sweep = given(&entry.shapes, port).map_or(&[][..], |shapes| shapes.as_slice());
        if let Some(shape) = sweep.get(shape_number).or(sweep.first()) {
            (shape.parse::<Shape>().map_err(anyhow::Error::msg))
                .and_then(|shape| port.resize(&shape))
                .with_context(|| entry.path.clone())?;
            chosen.push((declared, port.default_shape()));
        }
    }
    let is_seeded = |port: &&mut Port| entry.data.is_none() && given(&entry.inputs, port).is_none();
    for port in ports.iter_mut().filter(is_seeded) {
        chosen
            .iter()
            .for_each(|(leader, shape)| port.follow(leader, shape));
    }
    Ok(ports)
}

/// What the user gave for an input, under any of its names.
fn given<'a, T>(by_name: &'a BTreeMap<String, T>, port: &Port) -> Option<&'a T> {
    port.names().find_map(|name| by_name.get(name))
}

fn check_names(entry: &ModelEntry, signatures: &[Vec<Port>]) -> Result<()> {
    let ports = || signatures.iter().flatten();
    let files =
        (entry.inputs.iter()).map(|(name, file)| (name, format!("the file {}", file.display())));
    let mut named = files.chain(
        entry
            .shapes
            .keys()
            .map(|name| (name, "the shape".to_owned())),
    );
    let Some((name, what)) =
        named.find(|(name, _)| !ports().any(|port| port.names().any(|known| known == *name)))
    else {
        return Ok(());
    };
    let mut known: Vec<_> = ports().map(|port| port.name.as_str()).collect();
    known.dedup();
    let (path, known) = (&entry.path, known.join(", "));
    match name.as_str() {
        "" => bail!(
            "{what} needs the name of an input and `=` before it; the inputs of {path} are {known}"
        ),
        _ => bail!("{path} has no input {name:?} for {what}; its inputs are {known}"),
    }
}

/// The lists of several inputs go in step, as token ids and their mask must.
fn sweep_length(entry: &ModelEntry) -> Result<usize> {
    let lengths = || entry.shapes.values().map(|shapes| shapes.as_slice().len());
    let longest = lengths().max().unwrap_or(1);
    ensure!(
        lengths().all(|length| length == 1 || length == longest)
            && (1..=MAX_WORKLOADS).contains(&longest),
        "the lists of shapes for {} are swept in step, so each needs one shape or as many as the others, and at most {MAX_WORKLOADS}",
        entry.path
    );
    Ok(longest)
}
