//! Decides the shape of each input of a graph, and where its values come from.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::subject::Subject;
use crate::data::{self, PixelRange, PortSpec, Sources, match_ports};
use crate::model::Signature;
use crate::runner::wire::Seeding;

/// Models whose outputs are compared, or that share an id. They get the same values as inputs,
/// and a user may call an input by its name in any of them.
pub type Peers<'a> = &'a [&'a Subject];

/// The inputs of one signature.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub subject: &'a Subject,
    pub signature: &'a Signature,
    pub peers: Peers<'a>,
}

/// An input of a peer that does the job of one of ours, and its position in that peer's signature.
type Twin = (PortSpec, usize);

impl<'a> Inputs<'a> {
    /// The inputs as the file declares them, with their names in the peers as aliases.
    pub fn declared(self) -> Vec<PortSpec> {
        let mut ports = PortSpec::inputs(&self.subject.model, self.signature);
        for peer in self.in_peers() {
            let theirs = PortSpec::inputs(&peer.subject.model, peer.signature);
            let matches = match_ports(&ports, &theirs).unwrap_or_default();
            for (port, twin) in ports.iter_mut().zip(matches) {
                port.add_alias(&theirs[twin].name);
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
            let file = file_of(port).filter(|_| port.is_resizable());
            // A file that does not fit is reported when it is converted.
            let shape = file.and_then(|file| data::shape_in_file(file, port).ok());
            leaders.extend(shape.map(|shape| (declared, shape)));
        }
        for port in ports.iter_mut().filter(|port| may_follow(port)) {
            for (leader, shape) in &leaders {
                port.follow(leader, shape);
            }
        }
        Ok(ports)
    }

    /// Where the values of the [`Self::sized`] ports come from, so that the peers get the same ones.
    pub fn sources(self, ports: &[PortSpec], shape_number: usize) -> Sources<'a> {
        let entry = &self.subject.entry;
        let mut sources = Sources {
            // Models take pixels from -1 to 1, from 0 to 1 or from 0 to 255. Positive values suit all.
            seeding: if ports.iter().all(data::is_picture_input) {
                Seeding::Positive
            } else {
                Seeding::Signed
            },
            files: BTreeMap::new(),
            data: entry.data.as_deref(),
            seeded_as: BTreeMap::new(),
            seeded_samples: entry.samples.map_or(1, |count| count.get().into()),
            pixel_ranges: BTreeMap::new(),
        };
        for (position, twins) in self.twins(ports, shape_number).iter().enumerate() {
            let port = &ports[position];
            let name = ports[position].name.clone();
            // A quantised input can take only the values in its range, so it chooses them for all.
            let quantized = twins.iter().find(|(twin, _)| twin.encoding.is_quantized());
            let origin = quantized.or(twins.first()).cloned();
            let origin = origin.unwrap_or_else(|| (port.clone(), position));
            let usual_range = PixelRange::usual_for(origin.0.encoding);
            let range = entry.pixel_range.unwrap_or(usual_range);
            sources.pixel_ranges.insert(name.clone(), range);

            // The runner seeds by position and type, and knows a mask of integers by its name.
            let is_seeded_alike = twins.iter().all(|(twin, twin_position)| {
                (*twin_position, twin.encoding) == (position, port.encoding)
                    && (port.encoding.is_real() || twin.name == name)
            });
            let can_share = port.encoding.is_number() && origin.0.values() == port.values();
            if let Some(path) = given(&entry.inputs, port) {
                sources.files.insert(name, path.clone());
            } else if !is_seeded_alike && can_share {
                sources.seeded_as.insert(name, origin);
            }
        }
        sources
    }

    /// For each of `ports`, its twins that hold the same kind of numbers.
    fn twins(self, ports: &[PortSpec], shape_number: usize) -> Vec<Vec<Twin>> {
        let mut twins = vec![Vec::new(); ports.len()];
        for theirs in self.in_peers().flat_map(|peer| peer.sized(shape_number)) {
            let matches = match_ports(ports, &theirs).unwrap_or_default();
            for (position, twin) in matches.into_iter().enumerate() {
                if theirs[twin].encoding.is_real() == ports[position].encoding.is_real() {
                    twins[position].push((theirs[twin].clone(), twin));
                }
            }
        }
        twins
    }

    fn in_peers(self) -> impl Iterator<Item = Self> {
        self.peers.iter().filter_map(move |&subject| {
            Some(Self {
                subject,
                signature: subject.signature_like(self.signature)?,
                ..self
            })
        })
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
    let check = |name: &str, what: &str| match name {
        _ if ports.iter().flat_map(PortSpec::names).any(|it| it == name) => Ok(()),
        "" => bail!(
            "{what} needs the name of an input and `=` before it; the inputs of {path} are {known}"
        ),
        _ => bail!("{path} has no input {name:?} for {what}; its inputs are {known}"),
    };
    for (name, file) in &entry.inputs {
        check(name, &format!("the file {}", file.display()))?;
    }
    let mut shaped = entry.shapes.keys();
    shaped.try_for_each(|name| check(name, "the shape"))
}
