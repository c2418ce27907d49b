//! Run files from their sources. Touches nothing.

use std::collections::BTreeSet;

use super::layout::Place;
use crate::catalogue::{Optional, Run, RunFile, RunFileVersion, Text};
use crate::record::Measurement;

/// A measurement as a file of one run. `None` only for one that the store would have refused.
pub fn file_of(measurement: &Measurement) -> Option<RunFile> {
    let model = &measurement.model;
    Some(RunFile {
        schema_version: RunFileVersion::V1_0,
        model_id: model.id.parse().ok()?,
        device: measurement.device.slug.parse().ok()?,
        artifact: Text::or_unknown(&model.artifact),
        artifact_sha256: model
            .sha256
            .as_ref()
            .and_then(|sha256| sha256.parse().ok())
            .into(),
        quantization: model.card.quantization.clone(),
        notes: None,
        results: vec![Run::from(measurement)],
    })
}

/// Moves a file out of a folder that belongs to the other runtime.
pub fn step_aside(place: &mut Place, file: &mut RunFile) {
    for run in &mut file.results {
        run.env.mark_runtime();
    }
    place.version = Place::for_file(file).version;
}

/// One file from several of the same place, the earliest first: of each run, the latest stays.
pub fn merge(parts: Vec<RunFile>) -> Option<RunFile> {
    let mut taken = BTreeSet::new();
    let mut standing = Vec::new();
    for mut part in parts.into_iter().rev() {
        part.results.retain(|run| !taken.contains(&run.label()));
        taken.extend(part.results.iter().map(Run::label));
        if !part.results.is_empty() {
            standing.push(part);
        }
    }
    if standing.len() < 2 {
        return standing.pop();
    }

    let names: BTreeSet<&str> = standing
        .iter()
        .map(|part| &*part.artifact)
        .filter(|&name| name != Text::UNKNOWN)
        .collect();
    let hashes: BTreeSet<_> = standing
        .iter()
        .map(|part| part.artifact_sha256.as_ref())
        .collect();
    let quantizations: BTreeSet<_> = standing
        .iter()
        .filter_map(|part| part.quantization.as_deref())
        .collect();
    let mut notes: BTreeSet<&str> = standing
        .iter()
        .filter_map(|part| part.notes.as_deref())
        .collect();
    if hashes.iter().flatten().count() > 1 {
        notes.insert(
            "These runs measured different model files; the evidence of each names its own.",
        );
    }
    let mut results: Vec<Run> = standing
        .iter()
        .flat_map(|part| part.results.clone())
        .collect();
    results.sort_by_cached_key(Run::order);
    let latest = &standing[0];
    Some(RunFile {
        artifact: Text::or_unknown(&joined(names, ", ").unwrap_or_default()),
        artifact_sha256: if hashes.len() == 1 {
            latest.artifact_sha256.clone()
        } else {
            Optional::from(None)
        },
        quantization: joined(quantizations, ", "),
        notes: joined(notes, "\n"),
        results,
        ..latest.clone()
    })
}

fn joined(texts: BTreeSet<&str>, separator: &str) -> Option<String> {
    (!texts.is_empty()).then(|| Vec::from_iter(texts).join(separator))
}
