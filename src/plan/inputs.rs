//! Decides the shape of each input of a graph, and where its values come from.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::subject::Subject;
use crate::data::{self, Outputs, PixelRange, PortSpec, SeededInput, Sources, match_ports, roles};
use crate::model::Signature;
use crate::runner::seeded;
use crate::runner::wire::Role;

/// Models whose outputs are compared, or that share an id. They get the same values as inputs,
/// and a user may call an input by its name in any of them. The last one chooses the seeded values.
pub type Peers<'a> = &'a [&'a Subject];

/// The inputs of one signature.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub subject: &'a Subject,
    pub signature: &'a Signature,
    pub peers: Peers<'a>,
    /// The outputs are compared with others, so every kind of seeded sample is run.
    pub is_compared: bool,
}

/// An input of a peer that does the job of one of ours.
#[derive(Clone)]
struct Twin {
    port: PortSpec,
    /// In that peer's signature.
    position: usize,
    role: Role,
}

impl<'a> Inputs<'a> {
    /// The inputs as the file declares them, with their names in the peers as aliases.
    pub fn declared(self) -> Vec<PortSpec> {
        let mut ports = PortSpec::inputs(&self.subject.model, self.signature);
        for (number, peer) in self.in_peers().enumerate() {
            let theirs = PortSpec::inputs(&peer.subject.model, peer.signature);
            let matches = match_ports(&ports, &theirs).unwrap_or_default();
            for (port, twin) in ports.iter_mut().zip(matches) {
                port.accept_data_of(&theirs[twin], number == 0);
            }
        }
        if let [only] = ports.as_mut_slice() {
            only.add_alias("");
        }
        ports
    }

    /// The inputs at one step of the sweep over shapes. A seeded input takes the sizes of the open
    /// dimensions that it shares with an input whose shape or file the user gave.
    pub fn sized(self, shape_number: usize) -> Result<Vec<PortSpec>> {
        let entry = &self.subject.entry;
        let declared = self.declared();
        let mut ports = declared.clone();
        let mut leaders = Vec::new();
        for (port, declared) in ports.iter_mut().zip(&declared) {
            let sweep = given(&entry.shapes, port).map_or(&[][..], |shapes| shapes.as_slice());
            if let Some(shape) = sweep.get(shape_number).or(sweep.first()) {
                port.resize(shape).with_context(|| entry.path.clone())?;
                leaders.push((declared, port.default_shape()));
            }
        }
        let file_of = |port: &PortSpec| given(&entry.inputs, port);
        let may_follow = |port: &PortSpec| {
            entry.data.is_none() && file_of(port).is_none() && port.is_resizable()
        };
        if !ports.iter().any(may_follow) {
            return Ok(ports);
        }
        for (port, declared) in ports.iter().zip(&declared) {
            // A file that does not fit is reported when it is converted.
            if port.is_resizable()
                && let Some(file) = file_of(port)
                && let Ok(shape) = data::shape_in_file(file, port)
            {
                leaders.push((declared, shape));
            }
        }
        for port in ports.iter_mut().filter(|port| may_follow(port)) {
            for (leader, shape) in &leaders {
                port.follow(leader, shape);
            }
        }
        Ok(ports)
    }

    /// Where the values of the [`Self::sized`] ports come from, so that the peers get the same ones.
    pub fn sources(self, ports: &[PortSpec], shape_number: usize) -> Sources {
        let entry = &self.subject.entry;
        let mut sources = Sources {
            files: BTreeMap::new(),
            data: entry.data.clone(),
            seeded: BTreeMap::new(),
            seeded_samples: 1,
            pixel_ranges: BTreeMap::new(),
        };
        for (position, twins) in self.twins(ports, shape_number).iter().enumerate() {
            let port = &ports[position];
            let name = port.name.clone();
            // A quantised input can take only the values in its range, so it chooses them for all.
            let quantized = twins.iter().find(|twin| twin.port.encoding.is_quantized());
            let origin = quantized.unwrap_or(&twins[0]);
            let usual_range = PixelRange::usual_for(origin.port.encoding);
            if let Some(range) = entry.pixel_range.or(usual_range) {
                sources.pixel_ranges.insert(name.clone(), range);
            }
            if let Some(path) = given(&entry.inputs, port) {
                sources.files.insert(name, path.clone());
            } else if entry.data.is_none() {
                sources.seeded.insert(name, seeded_like(origin, twins));
            }
        }
        sources.seeded_samples = self.seeded_samples(!sources.seeded.is_empty());
        sources
    }

    fn seeded_samples(self, has_seeded_inputs: bool) -> u64 {
        let entry = &self.subject.entry;
        if let Some(count) = entry.samples {
            return count.get().into();
        }
        if !has_seeded_inputs {
            return 1;
        }
        // Golden outputs were saved from as many samples as they hold.
        let reference = entry.reference.as_ref().map(Path::new);
        if let Some(golden) = reference.filter(|path| Outputs::is_golden(path)) {
            let outputs = PortSpec::outputs(&self.subject.model, self.signature);
            let mut counts = outputs
                .iter()
                .filter_map(|it| Outputs::golden_samples(golden, it));
            return counts.next().unwrap_or(1);
        }
        if self.is_compared { seeded::KINDS } else { 1 }
    }

    /// For each of `ports`, its twins that hold the same kind of numbers. The one that chooses the
    /// values comes first, and the port itself last.
    fn twins(self, ports: &[PortSpec], shape_number: usize) -> Vec<Vec<Twin>> {
        let mut twins = vec![Vec::new(); ports.len()];
        for peer in self.in_peers().rev().chain([self]) {
            let Ok(theirs) = peer.sized(shape_number) else {
                continue;
            };
            let roles = roles::of_inputs(&peer.subject.model, peer.signature, &theirs);
            let matches = match_ports(ports, &theirs).unwrap_or_default();
            for (ours, position) in matches.into_iter().enumerate() {
                let port = theirs[position].clone();
                if port.encoding.is_real() == ports[ours].encoding.is_real() {
                    let role = roles[position];
                    twins[ours].push(Twin {
                        port,
                        position,
                        role,
                    });
                }
            }
        }
        twins
    }

    pub fn in_peers(self) -> impl DoubleEndedIterator<Item = Self> {
        self.peers.iter().filter_map(move |&subject| {
            Some(Self {
                subject,
                signature: subject.signature_like(self.signature)?,
                ..self
            })
        })
    }
}

/// How the last of `twins` gets the values of `origin`.
fn seeded_like(origin: &Twin, twins: &[Twin]) -> SeededInput {
    let own = twins.last().unwrap_or(origin);
    if !own.port.encoding.is_number() || own.port.values() != origin.port.values() {
        return SeededInput {
            role: own.role,
            origin: None,
        };
    }
    // The runner seeds by position, type and shape.
    let is_seeded_alike = twins.iter().all(|twin| {
        twin.position == own.position
            && twin.port.encoding == own.port.encoding
            && twin.port.default_shape() == own.port.default_shape()
    });
    SeededInput {
        role: (twins.iter().map(|twin| twin.role)).fold(origin.role, roles::shared),
        origin: (!is_seeded_alike).then(|| (origin.port.clone(), origin.position)),
    }
}

/// What the user gave for an input, under any of its names.
fn given<'a, T>(by_name: &'a BTreeMap<String, T>, port: &PortSpec) -> Option<&'a T> {
    port.names().find_map(|name| by_name.get(name))
}

/// Refuses a file or a shape that the user gave for none of `ports`.
pub fn check_names(subject: &Subject, ports: &[PortSpec]) -> Result<()> {
    let entry = &subject.entry;
    let mut known: Vec<_> = ports.iter().map(|port| port.name.as_str()).collect();
    known.dedup();
    let path = &entry.path;
    let known = known.join(", ");
    let check = |name: &str, what: &str| {
        if ports.iter().flat_map(PortSpec::names).any(|it| it == name) {
            return Ok(());
        }
        if name.is_empty() {
            bail!(
                "{what} needs the name of an input and `=` before it; the inputs of {path} are {known}"
            );
        }
        bail!("{path} has no input {name:?} for {what}; its inputs are {known}")
    };
    for (name, file) in &entry.inputs {
        check(name, &format!("the file {}", file.display()))?;
    }
    let mut shaped = entry.shapes.keys();
    shaped.try_for_each(|name| check(name, "the shape"))
}
