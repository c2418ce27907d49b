//! The verdict on a graph that ran on an accelerator: from its nodes and its outputs together.

use super::closeness::{Closeness, Judge, Judgement};
use super::distance::Distance;
use super::parts::Part;
use super::{Check, Other};
use crate::audit::nodes::NodeVerdict;
use crate::record::display::{counted, number};
use crate::record::{Audit, OutputCheck, Parity};

/// What is known of the nodes that the accelerator ran.
#[derive(Clone, Copy)]
pub enum Nodes<'a> {
    /// They cannot be seen: the model is precompiled, or its engine cannot cut it.
    Hidden,
    /// Says why they were not checked.
    Skipped(&'a str),
    Checked(&'a NodeVerdict),
}

/// All that the verdict rests on.
pub struct Proof<'a> {
    /// The accelerator's outputs against the CPU's.
    pub outputs: &'a Other<'a>,
    pub nodes: Nodes<'a>,
    /// The outputs of the node check's copy of the model, against the CPU's.
    pub copy: Option<&'a [Distance]>,
    /// The outputs of a run that differs from the CPU's by rounding alone, against the CPU's.
    pub sensitivity: Option<&'a [Distance]>,
    pub judge: Judge,
    /// `GPU` or `NPU`.
    pub place: &'a str,
}

impl Proof<'_> {
    /// At most `most` samples on which to check the nodes: the first ones, and the one whose outputs
    /// are furthest off. One for which the CPU gives NaN is no valid input, and is left out.
    pub fn samples_to_check(&self, count: u64, most: usize) -> Vec<u64> {
        let outputs = &self.outputs.distances;
        let is_valid = |sample: &u64| {
            outputs
                .iter()
                .all(|output| !output.undefined_samples.contains(sample))
        };
        let mut samples = Vec::from_iter((0..count).filter(is_valid).take(most));
        let error = |output: &&Distance| output.relative_error();
        let furthest = outputs
            .iter()
            .max_by(|one, other| error(one).total_cmp(&error(other)));
        let worst = furthest.map_or(0, |output| output.worst_sample.0);
        match samples.last_mut() {
            Some(last) if is_valid(&worst) => *last = worst.max(*last),
            Some(_) => {}
            None => samples.push(worst),
        }
        samples
    }

    /// The output that is furthest off. `None` if no values were compared.
    fn worst_output(&self) -> Option<(Judgement, &Distance)> {
        let outputs = self.outputs.distances.iter();
        let compared = outputs.filter(|output| output.values > 0 || !output.is_finite());
        let judged = compared.map(|output| {
            let sensitivity = self.sensitivity.and_then(|all| same_output(all, output));
            (self.judge.judge(output, sensitivity), output)
        });
        judged.max_by(|((one, _), first), ((other, _), second)| {
            (one.cmp(other)).then(first.relative_error().total_cmp(&second.relative_error()))
        })
    }

    pub fn outputs_are_wrong(&self) -> bool {
        self.worst_output()
            .is_some_and(|((closeness, _), _)| closeness == Closeness::Wrong)
    }

    /// Whether the outputs of another launch show no fault.
    pub fn would_pass(&self, outputs: &[Distance]) -> bool {
        let judge = Judge {
            nodes_are_right: true,
            ..self.judge
        };
        outputs
            .iter()
            .all(|output| judge.judge(output, None).0 == Closeness::Close)
    }

    pub fn own_outputs_pass(&self) -> bool {
        self.would_pass(&self.outputs.distances)
    }

    /// For outputs that differ from the CPU's under a delegate that ignores these ports.
    pub fn conclude_ignored_ports(&self, check: &Check, ports: &[String], audit: &mut Audit) {
        let figures = self.worst_output().map(|(_, worst)| worst.in_words());
        let reason = format!(
            "On the {} the output differs from the CPU's ({}).",
            self.place,
            figures.as_deref().unwrap_or_default()
        );
        audit.parity = Some(Parity {
            worst_output: figures,
            quantized_ports: ports.to_vec(),
            ..check.parity(
                self.outputs,
                "no more than rounding, since this delegate has a known fault".to_owned(),
            )
        });
        audit.conclude(OutputCheck::Wrong, reason);
    }

    /// Whether the wrong nodes spoil the copy's outputs, and the model's own are not spoilt. The
    /// delegate then fuses them in the model, into a kernel that is right.
    pub fn is_fault_of_the_copy(&self) -> bool {
        let outputs = &self.outputs.distances;
        let is_spoilt = |copy: &Distance| {
            self.judge.judge(copy, same_output(outputs, copy)).0 == Closeness::Wrong
        };
        outputs
            .iter()
            .all(|output| self.judge.needs_no_explanation(output))
            && self.copy.is_some_and(|copy| copy.iter().any(is_spoilt))
    }

    /// `fp32_cures` is known only if something is wrong.
    pub fn conclude(&self, check: &Check, fp32_cures: Option<bool>, audit: &mut Audit) {
        let Some(((closeness, part), worst)) = self.worst_output() else {
            let reason = "The outputs are empty, or NaN on the CPU, so nothing was compared.";
            audit.conclude(OutputCheck::Unchecked, reason);
            return;
        };
        let figures = in_words(worst, part);
        let mut parity = Parity {
            worst_output: (closeness != Closeness::Close).then(|| figures.clone()),
            fp32_cures,
            ..check.parity(self.outputs, self.rule())
        };
        if let Nodes::Checked(nodes) = self.nodes {
            parity.error_along_graph = nodes.errors.clone();
        }
        let (answer, reason) = self
            .on_wrong_nodes(&mut parity)
            .unwrap_or_else(|| self.on_outputs(closeness, worst, &figures, &mut parity));
        parity.output_match = answer.output_match();
        audit.parity = Some(parity);
        audit.conclude(answer, reason);
    }

    fn on_wrong_nodes(&self, parity: &mut Parity) -> Option<(OutputCheck, String)> {
        let Nodes::Checked(nodes) = self.nodes else {
            return None;
        };
        let first = nodes.wrong.first()?;
        let place = self.place;
        let node = first.node_in_words();
        let detail = &first.detail;
        if self.is_fault_of_the_copy() {
            let reason = format!(
                "The outputs agree with the CPU's, but {node} is wrong on the {place} when it is not fused with its neighbours, so it could not be checked."
            );
            return Some((OutputCheck::Unsettled, reason));
        }
        if nodes.is_marginal && parity.fp32_cures == Some(true) {
            let reason = format!(
                "Every kernel is right in fp32, but in fp16 {node} loses more than is usual: {detail}."
            );
            return Some((OutputCheck::Unsettled, reason));
        }
        parity.first_divergence = Some(first.clone());
        parity.wrong_nodes = nodes.wrong.iter().map(|wrong| wrong.node).collect();
        let mut reason = format!("On the {place}, {node} is wrong: {detail}.");
        match nodes.wrong.len() - 1 {
            0 => {}
            1 => reason += " So is 1 later node.",
            more => reason += &format!(" So are {more} later nodes."),
        }
        Some((OutputCheck::Wrong, reason))
    }

    fn on_outputs(
        &self,
        closeness: Closeness,
        worst: &Distance,
        figures: &str,
        parity: &mut Parity,
    ) -> (OutputCheck, String) {
        let place = self.place;
        let inputs = counted(worst.samples as usize, "input");
        let next = if self.judge.has_real_inputs {
            "If that is acceptable, say so with --min-cosine."
        } else {
            "These inputs are random, so repeat with --data."
        };
        let gap = match self.nodes {
            Nodes::Hidden => None,
            Nodes::Skipped(why) => Some(format!("the nodes were not checked: {why}")),
            Nodes::Checked(nodes) => nodes.gap.clone(),
        };
        let off = format!(
            "{}% off the CPU's ({figures})",
            number(100.0 * worst.relative_error())
        );
        let reason = match (closeness, gap) {
            (Closeness::Wrong, _) => return (OutputCheck::Wrong, self.blame(worst, figures, parity)),
            (Closeness::Amplified, _) if self.judge.nodes_are_right => format!(
                "Every kernel is right on the {place}, but the model amplifies their rounding, and its output is {off}. {next}"
            ),
            (Closeness::Amplified, _) => format!(
                "On the {place} the output is {off}. Rounding alone does as much to this model, so a fault cannot be told from it. {next}"
            ),
            (Closeness::Doubtful, _) => format!(
                "On the {place} the output is {off}, which is more than rounding is known to explain. {next}"
            ),
            (Closeness::Close, Some(gap)) => {
                format!("The outputs agree with the CPU's on {inputs}, but {gap}.")
            }
            (Closeness::Close, None) if self.outputs.distances.iter().all(Distance::is_blank) => {
                "The outputs are all zeros on the CPU too, which proves little. Give --data with inputs that the model responds to.".to_owned()
            }
            (Closeness::Close, None) => match self.nodes {
                Nodes::Checked(nodes) => {
                    let nodes = counted(nodes.errors.len(), "node");
                    let reason = format!(
                        "The {nodes} on the {place} and the outputs agree with the CPU's, on {inputs}."
                    );
                    return (OutputCheck::Right, reason);
                }
                _ => {
                    let reason = format!(
                        "The outputs agree with the CPU's, part by part, on {inputs}. The nodes of this model cannot be checked here."
                    );
                    return (OutputCheck::Right, reason);
                }
            },
        };
        (OutputCheck::Unsettled, reason)
    }

    /// For a wrong output that no wrong kernel explains.
    fn blame(&self, worst: &Distance, figures: &str, parity: &mut Parity) -> String {
        let differs = format!(
            "On the {} the output differs from the CPU's ({figures}).",
            self.place
        );
        let Nodes::Checked(nodes) = self.nodes else {
            return differs;
        };
        if let Some(origin) = nodes.out_of_range.get(&worst.name) {
            parity.wrong_nodes = vec![origin.node];
            parity.first_divergence = Some(origin.clone());
            return format!(
                "{differs} The first result that is not finite is that of {}.",
                origin.node_in_words()
            );
        }
        if !nodes.is_right() {
            return differs;
        }
        let copy = self.copy.and_then(|copy| same_output(copy, worst));
        if copy.is_some_and(|copy| self.judge.judge(copy, Some(copy)).0 == Closeness::Wrong) {
            format!("{differs} Every kernel is right, so the cause is their precision.")
        } else {
            format!(
                "{differs} Each node is right on its own, so suspect ops that are fused, or the copying of the model's inputs and outputs."
            )
        }
    }

    fn rule(&self) -> String {
        let outputs = self.judge.rule();
        match self.nodes {
            Nodes::Checked(_) => {
                format!("each node within the rounding of its arithmetic; {outputs}")
            }
            _ => outputs,
        }
    }
}

fn same_output<'a>(all: &'a [Distance], output: &Distance) -> Option<&'a Distance> {
    all.iter().find(|other| other.name == output.name)
}

fn in_words(output: &Distance, part: Option<Part>) -> String {
    let whole = output.in_words();
    let Some((part, sums)) = part.and_then(|part| Some((part, output.parts.get(part)?))) else {
        return whole;
    };
    let error = number(sums.error());
    let size = number(sums.size());
    format!("{whole}; {part} is off by {error}, where its values are about {size}")
}
