//! Finds what a case's outputs are compared with, and checks that the two are alike.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::cases::{self, Peers};
use super::subject::{Case, Counterpart, Source, Subject};
use crate::data::{Outputs, Port, Scratch, match_ports};
use crate::model::Signature;
use crate::runtime::digest::sha256_of;

pub fn golden(
    path: &Path,
    subject: &Subject,
    case: &Case,
    scratch: &Scratch,
) -> Result<Counterpart> {
    ensure!(
        !subject.is_language_model(),
        "{} holds arrays, but the reference of a language model is another .litertlm file",
        path.display()
    );
    let ports = outputs(subject, signature_of(subject, case)?);
    let outputs = Outputs::from_npz(path, &ports, case.samples.count, scratch)?;
    Ok(Counterpart {
        name: path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        sha256: sha256_of(path)?,
        source: Source::Golden(Arc::new(outputs)),
        output_names: BTreeMap::new(),
    })
}

/// If the two cannot be compared, the source of the result says why.
pub fn in_model(
    other: &Arc<Subject>,
    runtime_version: &'static str,
    (subject, case): (&Subject, &Case),
    peers: Peers,
) -> Counterpart {
    let (source, output_names) = match find_case(other, subject, case, peers) {
        Ok((case, names)) => (
            Source::Model {
                subject: other.clone(),
                case,
                runtime_version,
            },
            names,
        ),
        Err(why) => (Source::Unlike(why.to_string()), BTreeMap::new()),
    };
    Counterpart {
        name: other.info.artifact.clone(),
        sha256: format!("{} {:?}", other.file.sha256, other.info.external_weights),
        source,
        output_names,
    }
}

/// The position of the other's case, and its name for each output.
fn find_case(
    other: &Subject,
    subject: &Subject,
    case: &Case,
    peers: Peers,
) -> Result<(usize, BTreeMap<String, String>)> {
    match (subject.is_language_model(), other.is_language_model()) {
        (true, true) => return Ok((0, BTreeMap::new())),
        (false, false) => {}
        _ => bail!("only one of the two is a language model"),
    }
    let ours = signature_of(subject, case)?;
    let lacks_signature = || format!("it has no signature {:?}", ours.name);
    let theirs = cases::counterpart(other, ours).with_context(lacks_signature)?;
    let position = other.cases.iter().position(|twin| {
        twin.shape_number == case.shape_number
            && twin
                .signature
                .as_ref()
                .is_none_or(|name| *name == theirs.name)
    });
    let position = position.with_context(lacks_signature)?;

    let our_inputs = cases::resized_inputs(subject, ours, case.shape_number, peers)?;
    let their_inputs = cases::resized_inputs(other, theirs, case.shape_number, peers)?;
    // The user's data was made to fit each model. Seeded values are the same only at the same size.
    let is_given = |port: &Port| case.digest.is_some() && case.inputs.contains_key(&port.name);
    matched("inputs", &our_inputs, &their_inputs, |our, their| {
        is_given(our)
            || (our.values() == their.values()
                && our.encoding.is_real() == their.encoding.is_real())
    })?;
    let names = matched(
        "outputs",
        &outputs(subject, ours),
        &outputs(other, theirs),
        Port::is_as_large_as,
    )?;
    Ok((position, names))
}

/// Their name for each of our ports.
fn matched(
    side: &str,
    ours: &[Port],
    theirs: &[Port],
    is_alike: impl Fn(&Port, &Port) -> bool,
) -> Result<BTreeMap<String, String>> {
    let pairs = match_ports(ours, theirs).map(|matches| {
        Vec::from_iter(
            ours.iter()
                .zip(matches.into_iter().map(|other| &theirs[other])),
        )
    });
    let pairs = pairs.filter(|pairs| pairs.iter().all(|(our, their)| is_alike(our, their)));
    let list = |ports: &[Port]| {
        let each = ports
            .iter()
            .map(|port| format!("{} ({}, {port})", port.name, port.encoding));
        Vec::from_iter(each).join(", ")
    };
    let pairs = pairs.with_context(|| {
        format!(
            "its {side} are {}, where {} was expected",
            list(theirs),
            list(ours)
        )
    })?;
    Ok((pairs
        .into_iter()
        .map(|(our, their)| (our.name.clone(), their.name.clone())))
    .collect())
}

fn signature_of<'a>(subject: &'a Subject, case: &Case) -> Result<&'a Signature> {
    (subject.model.signature(case.signature.as_deref())).context("the model has no signature")
}

fn outputs(subject: &Subject, signature: &Signature) -> Vec<Port> {
    Port::list(subject.model.graph_of(signature), &signature.outputs)
}
