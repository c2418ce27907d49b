//! Turns the runner's findings for each result into a verdict on each node.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Arithmetic, may_quantize};
use crate::model::Graph;
use crate::record::display::{counted, number};
use crate::record::{Divergence, NodeError};
use crate::runner::wire::{NodeReport, ResultFinding};

/// A device that rounds worse than we expect stays within this multiple of a bound.
const MARGINAL_EXCESS: f32 = 4.0;

#[derive(Clone, Default)]
pub struct NodeVerdict {
    /// Of the nodes that were compared, in their order.
    pub errors: Vec<NodeError>,
    /// In the order of the nodes. A fault that an overflow causes is put at the node that overflows.
    pub wrong: Vec<Divergence>,
    /// Nodes whose overflow a later node turned into NaN or infinity. Whether that does harm shows
    /// at the outputs.
    overflows: Vec<Divergence>,
    /// No wrong node is far beyond its bound, so the precision may be the whole cause.
    pub is_marginal: bool,
    /// Which nodes were not checked, and why.
    pub gap: Option<String>,
    /// By output name: the node at which its infinities or NaN began.
    pub out_of_range: BTreeMap<String, Divergence>,
}

impl NodeVerdict {
    /// `nodes` were to be checked. `outputs` are the model's, each with its tensor.
    pub fn of(
        arithmetic: Arithmetic,
        nodes: &[usize],
        outputs: &[(usize, String)],
        report: &NodeReport,
    ) -> Self {
        let graph = arithmetic.graph;
        let findings = Findings {
            arithmetic,
            report,
            producers: graph.producers(),
            may_quantize: may_quantize(arithmetic.model, graph),
        };
        let mut verdict = Self {
            is_marginal: true,
            ..Self::default()
        };
        let mut wrong = BTreeMap::new();
        let mut unchecked = Vec::new();
        for &node in nodes {
            let Some((result, finding)) = findings.worst_result(node) else {
                unchecked.push(node);
                continue;
            };
            verdict.errors.push(NodeError {
                node: node as u32,
                relative_error: finding.relative_error.map(f64::from),
                share_of_bound: (finding.excess < f32::MAX).then_some(finding.excess.into()),
            });
            if finding.spreads_overflow {
                verdict.overflows.extend(findings.overflow_before(node));
            }
            if finding.excess > 1.0 {
                verdict.is_marginal &= finding.excess <= MARGINAL_EXCESS;
                let found = findings.divergence(node, result, finding);
                wrong.entry(found.node).or_insert(found);
            } else if finding.may_have_run_on_cpu {
                unchecked.push(node);
            }
        }
        verdict.wrong = wrong.into_values().collect();
        verdict.gap = unchecked.first().map(|&first| {
            let why = report
                .obstacle
                .as_deref()
                .unwrap_or(match findings.worst_result(first) {
                    Some(_) => {
                        "with all their results as outputs, the accelerator left some to the CPU"
                    }
                    None => "their values cannot be compared",
                });
            let op = graph.nodes[first].name();
            let count = unchecked.len();
            let all = counted(nodes.len(), "delegated node");
            format!("{count} of the {all} were not checked, from node {first} ({op}): {why}")
        });
        for (tensor, name) in outputs {
            if let Some(origin) = findings.origin_of_out_of_range(*tensor) {
                let detail = "its result is the first that is not finite".to_owned();
                verdict
                    .out_of_range
                    .insert(name.clone(), at_node(graph, origin, detail));
            }
        }
        verdict
    }

    /// The verdict for a model whose outputs are off, so that its overflows count as faults.
    pub fn with_harmful_overflows(&self) -> Self {
        let mut verdict = self.clone();
        verdict.is_marginal &= self.overflows.is_empty();
        verdict.wrong.extend_from_slice(&self.overflows);
        verdict.wrong.sort_by_key(|wrong| wrong.node);
        verdict.wrong.dedup_by_key(|wrong| wrong.node);
        verdict
    }

    /// Every delegated node was checked, and agrees with the CPU's kernel.
    pub fn is_right(&self) -> bool {
        self.wrong.is_empty() && self.gap.is_none()
    }
}

struct Findings<'a> {
    arithmetic: Arithmetic<'a>,
    report: &'a NodeReport,
    producers: HashMap<usize, usize>,
    may_quantize: BTreeSet<usize>,
}

impl Findings<'_> {
    /// `None` if no result of the node is wrong, and one was never compared.
    fn worst_result(&self, node: usize) -> Option<(usize, &ResultFinding)> {
        let results = &self.arithmetic.graph.nodes[node].outputs;
        let compared = |result: &usize| {
            let finding = self.report.results.get(result)?;
            (finding.samples > 0).then_some((*result, finding))
        };
        let found = Vec::from_iter(results.iter().filter_map(compared));
        let worst = *(found.iter()).max_by(|one, other| one.1.excess.total_cmp(&other.1.excess))?;
        (found.len() == results.len() || worst.1.excess > 1.0).then_some(worst)
    }

    /// Follows values that are out of range back to the node whose inputs had none.
    fn origin_of_out_of_range(&self, mut tensor: usize) -> Option<usize> {
        let is_out_of_range =
            |tensor: &usize| (self.report.results.get(tensor)).is_some_and(|it| it.is_out_of_range);
        if !is_out_of_range(&tensor) {
            return None;
        }
        let mut node = *self.producers.get(&tensor)?;
        loop {
            let mut inputs = self.arithmetic.graph.nodes[node].inputs.iter().copied();
            match inputs.find(is_out_of_range) {
                Some(input) => tensor = input,
                None => return Some(node),
            }
            // A damaged graph may have a circle.
            match self.producers.get(&tensor) {
                Some(&earlier) if earlier < node => node = earlier,
                _ => return Some(node),
            }
        }
    }

    /// The node whose overflow reaches this one.
    fn overflow_before(&self, index: usize) -> Option<Divergence> {
        let graph = self.arithmetic.graph;
        let node = &graph.nodes[index];
        let origin = node
            .inputs
            .iter()
            .find_map(|input| self.origin_of_out_of_range(*input))?;
        let op = node.name();
        let detail = format!("its result overflows, which makes node {index} ({op}) wrong");
        Some(at_node(graph, origin, detail))
    }

    fn divergence(&self, index: usize, result: usize, finding: &ResultFinding) -> Divergence {
        let graph = self.arithmetic.graph;
        let node = &graph.nodes[index];
        if finding.was_given_out_of_range
            && let Some(overflow) = self.overflow_before(index)
        {
            return overflow;
        }
        let tensor = &graph.tensors[result];
        let unequal = counted(finding.unequal as usize, "value");
        let detail = match finding.relative_error {
            Some(error) => {
                let may_quantize = self.may_quantize.contains(&index);
                let expected = self
                    .arithmetic
                    .check_of(node, result, may_quantize)
                    .error
                    .relative;
                format!(
                    "on the same inputs it is {}% off the CPU's kernel, and by up to {} in one value; rounding explains about {}% for {}",
                    number(100.0 * f64::from(error)),
                    number(finding.max_difference.into()),
                    number(100.0 * f64::from(expected)),
                    self.arithmetic.reason(node, may_quantize),
                )
            }
            None if finding.unequal == 0 => format!(
                "on the same inputs the CPU's kernel gives zeros, and it gives up to {}",
                number(finding.max_difference.into())
            ),
            None if tensor.holds_reals() => {
                format!(
                    "it gives NaN or infinity for {unequal}, where the CPU's kernel gives numbers"
                )
            }
            None => format!("it differs from the CPU's kernel in {unequal}, which must be equal"),
        };
        at_node(graph, index, detail)
    }
}

fn at_node(graph: &Graph, index: usize, detail: String) -> Divergence {
    let node = &graph.nodes[index];
    Divergence {
        node: index as u32,
        op: node.name().to_owned(),
        module: graph.module_of(node),
        detail,
    }
}
