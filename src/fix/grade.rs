//! Which of two models does better on the accelerator, and whether one is worse than the original.

use std::io;

use super::agreement::Agreement;
use super::proof::{error_of, how_far_off, reason_of};
use super::trials::Checked;
use crate::model::OpFamily;
use crate::record::{OutputCheck, RanOn, Verdict};
use crate::result::CellResult;
use crate::target::Target;

/// Two errors count as the same within this factor, and below this floor. Any change to a graph
/// moves its fp16 rounding about, and rounding alone usually stays below 1%.
const SAME_ERROR_FACTOR: f64 = 1.25;
const ROUNDING_ERROR: f64 = 0.01;

/// What a cell shows of a model's output, from worst to best. A wrong output ranks below a failure,
/// because a failure is at least noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Wrong,
    DoesNotRun,
    Unchecked,
    Unsettled,
    /// Right, but over a limit that the user set.
    OverLimit,
    Right,
}

impl Health {
    pub fn of(cell: &CellResult) -> Self {
        let verdict = cell.verdict();
        if !verdict.works() && verdict != Verdict::WrongOutput {
            return Self::DoesNotRun;
        }
        match cell.audit.output_check() {
            OutputCheck::Wrong => Self::Wrong,
            OutputCheck::Unchecked => Self::Unchecked,
            OutputCheck::Unsettled => Self::Unsettled,
            OutputCheck::Right if cell.broken_budgets().is_empty() => Self::Right,
            OutputCheck::Right => Self::OverLimit,
        }
    }
}

/// Completes the sentence "The model …". `None` if the cell runs and is right.
pub fn trouble_of(cell: &CellResult, target: &Target) -> Option<String> {
    let audit = &cell.audit;
    let name = target.name;
    let reason = reason_of(audit);
    let mut trouble = match Health::of(cell) {
        Health::Wrong => format!("gives a wrong output on the {name}"),
        Health::DoesNotRun => format!("does not run on the {name}"),
        Health::Unchecked => format!("could not be checked on the {name}"),
        Health::Unsettled => format!("has an output on the {name} that is in doubt"),
        Health::OverLimit => format!("breaks a limit on the {name}"),
        Health::Right => return None,
    };
    if let Some(signature) = &cell.conditions.signature {
        trouble += &format!(" in signature {signature}");
    }
    let detail = match Health::of(cell) {
        Health::DoesNotRun => error_of(audit),
        Health::OverLimit => cell.broken_budgets().join("; "),
        _ => reason,
    };
    Some(format!("{trouble}: {detail}"))
}

/// How well a model does in the chosen signatures. The fields are compared in this order, and more
/// is better in each.
#[derive(Clone, Debug, Default, PartialEq, PartialOrd)]
pub struct Grade {
    /// Sorted, so that the worst cell counts first.
    health: Vec<Health>,
    whole_cells: usize,
    /// Sums over the cells, of the accelerator's share.
    arithmetic_share: f64,
    node_share: f64,
    fewer_wrong_nodes: std::cmp::Reverse<usize>,
}

impl Grade {
    pub fn of(cells: &[Checked]) -> Self {
        let mut grade = Self::default();
        for cell in cells.iter().filter(|cell| cell.is_chosen) {
            let audit = &cell.result.audit;
            grade.health.push(Health::of(&cell.result));
            let wrong_nodes = audit.parity.iter().flat_map(|parity| &parity.wrong_nodes);
            grade.fewer_wrong_nodes.0 += wrong_nodes.count();
            if audit.full_delegation == Some(true) {
                grade.whole_cells += 1;
                grade.arithmetic_share += 1.0;
                grade.node_share += 1.0;
                continue;
            }
            let node_share = match audit.delegated_ops.zip(audit.total_ops) {
                Some((taken, total)) if total > 0 => f64::from(taken) / f64::from(total),
                _ => 0.0,
            };
            let placed = audit.placement.as_ref().and_then(|it| it.graphs.first());
            let arithmetic_share = placed.and_then(|graph| graph.share_by_arithmetic);
            // To two digits, so that a reshape more or less does not decide.
            grade.arithmetic_share +=
                (arithmetic_share.unwrap_or(node_share) * 100.0).floor() / 100.0;
            grade.node_share += node_share;
        }
        grade.health.sort();
        grade
    }

    /// Without an accelerator there are no cells, and nothing is known to be wrong.
    pub fn worst_health(&self) -> Health {
        self.health.first().copied().unwrap_or(Health::Right)
    }

    pub fn is_whole(&self) -> bool {
        self.whole_cells == self.health.len()
    }

    pub fn is_cured(&self) -> bool {
        self.is_whole() && self.worst_health() == Health::Right
    }

    /// Whether this does as well as `other`. A rule that adds or removes a few nodes moves the share
    /// of nodes, so a small difference there does not count.
    pub fn is_as_good_as(&self, other: &Self) -> bool {
        const SAME_SHARE: f64 = 0.02;
        let mut own = self.clone();
        if (self.node_share - other.node_share).abs() < SAME_SHARE {
            own.node_share = other.node_share;
        }
        own >= *other
    }

    pub fn is_better_than(&self, other: &Self) -> bool {
        !other.is_as_good_as(self)
    }
}

/// In what way a model is worse than the original, in any signature or on any input. The text
/// completes the sentence "The model …". Both lists have the same signatures in the same order.
pub fn regression(
    cells: &[Checked],
    originals: &[Checked],
    target: &Target,
) -> io::Result<Option<String>> {
    for (cell, original) in cells.iter().zip(originals) {
        let health = Health::of(&cell.result);
        let original_health = Health::of(&original.result);
        // A model that no longer runs is no cure for a wrong output.
        let has_stopped = health == Health::DoesNotRun && original_health == Health::Wrong;
        if health < original_health || has_stopped {
            return Ok(trouble_of(&cell.result, target));
        }
        if health < Health::OverLimit
            && let Some(loss) = loss_on_an_input(cell, original)?
        {
            return Ok(Some(format!("is worse on the {}: {loss}", target.name)));
        }
    }
    Ok(None)
}

fn loss_on_an_input(cell: &Checked, original: &Checked) -> io::Result<Option<String>> {
    let (Some(new), Some(old)) = (agreement_with_cpu(cell)?, agreement_with_cpu(original)?) else {
        return Ok(None);
    };
    for (number, errors) in new.inputs.iter().zip(&old.inputs).enumerate() {
        let (Some(new), Some(old)) = errors else {
            continue;
        };
        if new.relative > ROUNDING_ERROR.max(old.relative * SAME_ERROR_FACTOR) {
            return Ok(Some(format!(
                "on {}, output {} is {}, where the original's worst is {}",
                cell.place_of_input(number),
                new.output,
                how_far_off(new.relative),
                how_far_off(old.relative)
            )));
        }
    }
    Ok(None)
}

fn agreement_with_cpu(cell: &Checked) -> io::Result<Option<Agreement>> {
    let both = cell.outputs.own.as_ref().zip(cell.outputs.on_cpu.as_ref());
    both.map(|(own, cpu)| Agreement::of(own, cpu)).transpose()
}

/// Names the heavy ops if the accelerator runs none of them: the convolutions, or else the matrix
/// products. Such a model gains nothing from the accelerator, however many small nodes it takes.
pub fn heavy_ops_left_on_cpu(cells: &[Checked]) -> Option<&'static str> {
    let kinds = [
        (OpFamily::Convolution, "convolutions"),
        (OpFamily::MatMul, "matrix products"),
    ];
    for (family, name) in kinds {
        let mut places = Vec::new();
        for cell in cells.iter().filter(|cell| cell.is_chosen) {
            let audit = &cell.result.audit;
            if audit.full_delegation == Some(true) {
                return None;
            }
            for placed in &audit.placement.as_ref()?.graphs {
                let signature = cell.model.signature(Some(&placed.name))?;
                let nodes = cell.model.graph_of(signature).nodes.iter();
                let heavy = nodes
                    .zip(&placed.nodes)
                    .filter(|(node, _)| node.family == family);
                places.extend(heavy.map(|(_, placed)| placed.ran_on));
            }
        }
        if !places.is_empty() {
            let is_on_accelerator = |place: &RanOn| matches!(place, RanOn::Gpu | RanOn::Npu);
            return (!places.iter().any(is_on_accelerator)).then_some(name);
        }
    }
    None
}
