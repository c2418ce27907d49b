//! Finds what a case's outputs are compared with, and checks that the two are alike.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::subject::{Case, Subject};
use crate::data::{Outputs, PortSpec, Scratch, match_ports};
use crate::files::HostFile;

/// The other side's name for each of our ports.
type Names = BTreeMap<String, String>;

/// What a case's outputs are compared with.
#[derive(Clone, Debug)]
pub struct Counterpart {
    /// As records name it.
    pub name: String,
    /// Of its file, and then of each file of its weights, with spaces between them.
    pub sha256: String,
    pub source: OutputSource,
    pub output_names: Names,
}

#[derive(Clone, Debug)]
pub enum OutputSource {
    /// A model, and a position in its cases.
    Model(Arc<Subject>, usize),
    Golden(Arc<Outputs>),
    /// Says why the outputs cannot be compared.
    Incomparable(String),
}

impl Counterpart {
    pub(super) fn golden(path: &Path, case: &Case, scratch: &Scratch) -> Result<Self> {
        let outputs = Outputs::from_npz(path, &case.output_ports, case.samples.count, scratch)?;
        let HostFile { name, sha256, .. } = HostFile::of(path)?;
        Ok(Self {
            name,
            sha256,
            source: OutputSource::Golden(Arc::new(outputs)),
            output_names: Names::new(),
        })
    }

    /// The counterpart in `other` of a `case` of `subject`.
    pub(super) fn in_model(other: &Arc<Subject>, subject: &Subject, case: &Case) -> Self {
        let (source, output_names) = match find_case(other, subject, case) {
            Ok((position, names)) => (OutputSource::Model(other.clone(), position), names),
            Err(why) => (OutputSource::Incomparable(why.to_string()), Names::new()),
        };
        let files = [&other.file].into_iter().chain(&other.weights);
        Self {
            name: other.info.artifact.clone(),
            sha256: Vec::from_iter(files.map(|file| file.sha256.as_str())).join(" "),
            source,
            output_names,
        }
    }
}

/// The position of the other's case, and its name for each output.
fn find_case(other: &Subject, subject: &Subject, case: &Case) -> Result<(usize, Names)> {
    ensure!(
        subject.is_language_model() == other.is_language_model(),
        "only one of the two is a language model"
    );
    if subject.is_language_model() {
        return Ok((0, Names::new()));
    }
    let name = &subject.signature_of(case).name;
    let position = other.cases.iter().position(|twin| {
        twin.shape_number == case.shape_number
            && twin.signature.as_ref().is_none_or(|its| its == name)
    });
    let position = position.with_context(|| format!("it has no signature {name:?}"))?;
    let twin = &other.cases[position];

    // The user's data was made to fit each model. Seeded values are the same only at the same size.
    let gets_same_values = |our: &PortSpec, their: &PortSpec| {
        let is_given = case.digest.is_some() && case.inputs.contains_key(&our.name);
        let is_same_kind = our.encoding.is_real() == their.encoding.is_real();
        is_given || (is_same_kind && our.values() == their.values())
    };
    let ours = &case.input_ports;
    let theirs = &twin.input_ports;
    matched("inputs", ours, theirs, gets_same_values)?;
    let ours = &case.output_ports;
    let theirs = &twin.output_ports;
    let names = matched("outputs", ours, theirs, PortSpec::is_as_large_as)?;
    Ok((position, names))
}

/// Fails unless each of `ours` has a counterpart in `theirs` that `is_alike`.
fn matched(
    what: &str,
    ours: &[PortSpec],
    theirs: &[PortSpec],
    is_alike: impl Fn(&PortSpec, &PortSpec) -> bool,
) -> Result<Names> {
    let matches = match_ports(ours, theirs).unwrap_or_default();
    let pairs = ours.iter().zip(matches.iter().map(|&twin| &theirs[twin]));
    let describe = |port: &PortSpec| format!("{} ({}, {port})", port.name, port.encoding);
    let list = |ports: &[PortSpec]| Vec::from_iter(ports.iter().map(describe)).join(", ");
    ensure!(
        ours.len() == theirs.len() && pairs.clone().all(|(our, their)| is_alike(our, their)),
        "its {what} are {}, where {} was expected",
        list(theirs),
        list(ours)
    );
    let names = pairs.map(|(our, their)| (our.name.clone(), their.name.clone()));
    Ok(names.collect())
}
