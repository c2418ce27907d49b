//! Which results of a run are ranked together.

use std::collections::BTreeMap;

use crate::record::Interface;
use crate::result::{CellResult, grouped};

/// Cells that do different work are not ranked together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Work<'a> {
    device: &'a str,
    shape_number: usize,
    workload: Option<String>,
}

/// What makes two models variants of one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Kinship<'a> {
    /// They were given the same data, or compared with the same reference.
    Checks {
        data: Option<&'a str>,
        reference: Option<&'a str>,
    },
    PortSizes(&'a [Option<u64>]),
    /// An older record does not state its ports.
    Id(&'a str),
}

/// The sets of results that have a speed. The base side of `--against` is no candidate.
pub fn of<'a>(results: impl IntoIterator<Item = &'a CellResult>) -> Vec<Vec<&'a CellResult>> {
    let mut results = Vec::from_iter(results);
    results.retain(|result| !result.is_base() && result.headline().is_some());
    // The terminal and the site hold a run's results in different orders.
    results.sort_by_cached_key(|&result| (result.key(), &result.id));
    // Files that share an id are one model, so they all take the kinship of the first.
    let mut kinships = BTreeMap::new();
    for &result in &results {
        let model = (&result.model.id, work(result));
        kinships.entry(model).or_insert_with(|| kinship(result));
    }
    let groups = grouped(results, |&result| {
        let kinship = kinships[&(&result.model.id, work(result))].clone();
        (work(result), kinship)
    });
    groups.into_values().collect()
}

fn interface(result: &CellResult) -> Option<&Interface> {
    result.measurement()?.interface.as_ref()
}

fn work(result: &CellResult) -> Work<'_> {
    let mut conditions = result.conditions.clone();
    let mut shape_number = 0;
    // A record states only the shapes that differ from its file's, and variants name their inputs
    // differently. So the place in the sweep stands for the shapes.
    if let Some(interface) = interface(result) {
        conditions.shapes.clear();
        shape_number = interface.shape_number;
    }
    Work {
        device: &result.device.slug,
        shape_number,
        workload: conditions.workload(),
    }
}

fn kinship(result: &CellResult) -> Kinship<'_> {
    if let Some(quality) = &result.audit.quality {
        let data = quality.data.as_ref().map(|data| data.sha256.as_str());
        // Without `--reference` the base is the reference. A runtime version is every model's base.
        let base = quality.base.as_ref().map(|base| base.name.as_str());
        let reference = result.other_reference().filter(|&name| Some(name) != base);
        if data.is_some() || reference.is_some() {
            return Kinship::Checks { data, reference };
        }
    }
    match interface(result) {
        Some(interface) => Kinship::PortSizes(&interface.port_sizes),
        None => Kinship::Id(&result.model.id),
    }
}
