//! Finds the first node whose result differs from the CPU's, by running the model cut short.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};

use super::checks::Checker;
use super::launch::LaunchSpec;
use crate::audit::parity;
use crate::model::{self, Graph};
use crate::plan::HostFile;
use crate::record::Divergence;
use crate::record::display::number;

/// What the result of one node shows.
enum Probe {
    Agrees,
    /// With the difference in words.
    Differs(String),
    /// The cut model does not run, or not on the accelerator.
    Untestable,
}

/// The inner error says why no node can be named.
pub fn search(checker: &Checker) -> Result<Result<Divergence, &'static str>> {
    let model = &checker.cell.subject.model;
    let signature = model.signature(checker.cell.conditions.signature.as_deref());
    let graph = model.graph_of(signature.context("the model has no signature")?);
    let (parents, ends) = lineage(graph);
    let found = bisect(&parents, &ends, |node| probe(checker, node))?;
    Ok(found
        .map(|(index, detail)| {
            let node = &graph.nodes[index];
            Divergence {
                node: index as u32,
                op: node.name().to_owned(),
                module: graph.module_of(node),
                detail,
            }
        })
        .ok_or("cut short at each of its outputs, the model agrees with the CPU or does not run"))
}

/// For each node the nodes that feed it, and the nodes that make the graph's outputs.
fn lineage(graph: &Graph) -> (Vec<Vec<usize>>, Vec<usize>) {
    let results = graph
        .nodes
        .iter()
        .enumerate()
        .flat_map(|(index, node)| node.outputs.iter().map(move |&tensor| (tensor, index)));
    let makers: HashMap<usize, usize> = results.collect();
    let makers_of = |tensors: &[usize]| {
        tensors
            .iter()
            .filter_map(|tensor| makers.get(tensor).copied())
            .collect()
    };
    (
        graph
            .nodes
            .iter()
            .map(|node| makers_of(&node.inputs))
            .collect(),
        makers_of(&graph.outputs),
    )
}

/// As `git bisect` does: a node that agrees clears its ancestors, and one that differs accuses them.
fn bisect(
    parents: &[Vec<usize>],
    ends: &[usize],
    mut probe: impl FnMut(usize) -> Result<Probe>,
) -> Result<Option<(usize, String)>> {
    let ancestors = |node: usize| {
        let (mut seen, mut pending) = (BTreeSet::new(), parents[node].clone());
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                pending.extend(&parents[next]);
            }
        }
        seen
    };
    let mut suspects: BTreeSet<usize> = ends
        .iter()
        .flat_map(|&end| ancestors(end).into_iter().chain([end]))
        .collect();
    let (mut first, mut untestable) = (None, BTreeSet::new());
    while let Some(&node) = suspects.iter().nth(suspects.len() / 2) {
        suspects.remove(&node);
        match probe(node)? {
            Probe::Agrees => suspects = &suspects - &ancestors(node),
            Probe::Differs(detail) => {
                suspects = &suspects & &ancestors(node);
                first = Some((node, detail));
            }
            Probe::Untestable if untestable.len() == MOST_UNTESTABLE => break,
            Probe::Untestable => drop(untestable.insert(node)),
        }
    }
    Ok(first.map(|(node, detail)| {
        let is_sure = suspects.is_empty()
            && parents[node]
                .iter()
                .all(|parent| !untestable.contains(parent));
        (
            node,
            if is_sure {
                detail
            } else {
                format!("{detail}; some nodes before it could not be tested")
            },
        )
    }))
}

/// Each costs two launches, and a graph that cannot be cut would cost that for every node.
const MOST_UNTESTABLE: usize = 12;

fn probe(checker: &Checker, node: usize) -> Result<Probe> {
    let Checker { held, cell, engine } = *checker;
    let path = held.new_file("tflite");
    if model::cut_after(
        &cell.subject.model,
        cell.conditions.signature.as_deref(),
        node,
        &path,
    )
    .is_err()
    {
        return Ok(Probe::Untestable);
    }
    let (mut piece, step) = (HostFile::of(&path)?, format!("looking at node {node}"));
    piece.name = format!("cut-after-node-{node}.tflite");
    let run = |conditions| {
        LaunchSpec {
            model: &piece,
            ..LaunchSpec::check(cell, engine, &step, conditions)
        }
        .run(held)
    };
    let on_cpu = checker.on_cpu();
    let (ours, cpu) = (run(&cell.conditions)?, run(&on_cpu)?);
    std::fs::remove_file(&path)?;
    // Each piece is nearly as large as the model, so the device's cache may drop it again.
    held.device.release();
    let (Some(outputs), Some(reference), true) = (ours.outputs, cpu.outputs, ours.audit.runs)
    else {
        return Ok(Probe::Untestable);
    };
    let found = parity::compare(&outputs, &reference, checker.tolerance(&cell.conditions));
    Ok(
        match (
            found.output_match,
            outputs.first_oddity(),
            found.max_abs_diff,
        ) {
            (true, ..) => Probe::Agrees,
            (false, Some(oddity), _) => Probe::Differs(format!("its result {oddity}")),
            (false, None, Some(difference)) => {
                Probe::Differs(format!("its result is off by up to {}", number(difference)))
            }
            (false, None, None) => {
                Probe::Differs("its result is finite where the CPU's is not".to_owned())
            }
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The node found, and the probes spent, when `faulty` spoils everything after it.
    fn found(parents: &[Vec<usize>], faulty: usize) -> (Option<usize>, usize) {
        let mut spoilt = vec![false; parents.len()];
        for node in 0..parents.len() {
            spoilt[node] = node == faulty || parents[node].iter().any(|&parent| spoilt[parent]);
        }
        let mut probes = 0;
        let probe = |node: usize| {
            probes += 1;
            Ok(if spoilt[node] {
                Probe::Differs(String::new())
            } else {
                Probe::Agrees
            })
        };
        let first = bisect(parents, &[parents.len() - 1], probe).unwrap();
        (first.map(|(node, _)| node), probes)
    }

    #[test]
    fn a_chain_of_a_thousand_nodes_takes_ten_probes() {
        let chain: Vec<Vec<usize>> = (0..1000_usize)
            .map(|node| node.checked_sub(1).into_iter().collect())
            .collect();
        for faulty in [0, 1, 617, 999] {
            let (node, probes) = found(&chain, faulty);
            assert!(node == Some(faulty) && probes <= 10, "{node:?} in {probes}");
        }
        assert_eq!(found(&chain, 1000).0, None);
    }

    #[test]
    fn a_healthy_branch_does_not_hide_a_faulty_one() {
        let two_branches = [
            vec![],
            vec![0],
            vec![0],
            vec![2],
            vec![3],
            vec![4],
            vec![1, 5],
        ];
        for faulty in 0..two_branches.len() {
            assert_eq!(found(&two_branches, faulty).0, Some(faulty));
        }
    }
}
