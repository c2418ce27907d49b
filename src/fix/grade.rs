//! Which of two models does better on the accelerator, and whether one is worse than the original.

use std::cmp::Reverse;
use std::io;

use super::agreement::Agreement;
use super::checked::Checked;
use super::proof::{error_of, how_far_off, reason_of};
use crate::audit;
use crate::model::OpFamily;
use crate::record::display::capitalized;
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
            OutputCheck::Right if broken_limits(cell).is_empty() => Self::Right,
            OutputCheck::Right => Self::OverLimit,
        }
    }
}

/// The user's limits that a cell breaks. In the last measurement the original is the base, and to
/// differ from a faulty original is the whole point.
fn broken_limits(cell: &CellResult) -> Vec<String> {
    let base = cell.audit.quality.as_ref().and_then(|it| it.base.as_ref());
    let mut limits = cell.broken_budgets().to_vec();
    limits.retain(|limit| Some(limit) != base.and_then(|base| base.breach.as_ref()));
    limits
}

/// Completes the sentence "The model …". `None` if the cell runs and is right.
pub fn trouble_of(cell: &CellResult, target: &Target) -> Option<String> {
    let audit = &cell.audit;
    let name = target.name;
    let place = match &cell.conditions.signature {
        Some(signature) => format!(" in signature {signature}"),
        None => String::new(),
    };
    // The check's reason is a whole sentence, which names the accelerator.
    let reason = capitalized(&reason_of(audit));
    Some(match Health::of(cell) {
        Health::Wrong => format!("gives a wrong output{place}. {reason}"),
        Health::DoesNotRun => format!("does not run on the {name}{place}: {}", error_of(audit)),
        Health::Unchecked => format!("could not be checked{place}. {reason}"),
        Health::Unsettled => format!("has an output that is in doubt{place}. {reason}"),
        Health::OverLimit => format!(
            "breaks a limit on the {name}{place}: {}",
            broken_limits(cell).join("; ")
        ),
        Health::Right => return None,
    })
}

/// How well a model does in the chosen signatures. The fields are compared in this order, and more
/// is better in each.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grade {
    /// Like `health`, with doubt counted as right. Leaving most of a model on the CPU would remove
    /// the doubt about fp16's rounding, but that is no cure.
    health_without_doubt: Vec<Health>,
    whole_cells: usize,
    /// Tensors that a phone may be unable to hold.
    fewer_large_tensors: Reverse<usize>,
    /// The accelerator's share of the arithmetic in whole per cent, summed over the cells.
    arithmetic_percent: u64,
    /// Sorted, so that the worst cell counts first.
    health: Vec<Health>,
    /// Unlike the accelerator's share of the nodes, this does not grow with each node that a rule adds.
    fewer_nodes_on_cpu: Reverse<u64>,
    fewer_wrong_nodes: Reverse<usize>,
}

impl Grade {
    pub fn of(cells: &[Checked], target: &Target) -> Self {
        let mut grade = Self::default();
        let model = cells.first().map(|cell| &cell.model);
        let preflight = model.and_then(|it| audit::preflight_for(target, it, |_, _| Vec::new()));
        grade.fewer_large_tensors.0 = preflight.map_or(0, |it| it.large_tensors.len());
        for cell in cells.iter().filter(|cell| cell.is_chosen) {
            let audit = &cell.result.audit;
            grade.health.push(Health::of(&cell.result));
            let wrong_nodes = audit.parity.iter().flat_map(|parity| &parity.wrong_nodes);
            grade.fewer_wrong_nodes.0 += wrong_nodes.count();
            if audit.full_delegation == Some(true) {
                grade.whole_cells += 1;
                grade.arithmetic_percent += 100;
                continue;
            }
            let (taken, total) = audit
                .delegated_ops
                .zip(audit.total_ops)
                .unwrap_or((0, u32::MAX));
            let placed = audit.placement.as_ref().and_then(|it| it.graphs.first());
            let node_share = f64::from(taken) / f64::from(total);
            let share = placed.and_then(|graph| graph.share_by_arithmetic);
            grade.arithmetic_percent += (share.unwrap_or(node_share) * 100.0) as u64;
            grade.fewer_nodes_on_cpu.0 += u64::from(total.saturating_sub(taken));
        }
        grade.health.sort();
        for &health in &grade.health {
            grade.health_without_doubt.push(match health {
                Health::Unsettled => Health::Right,
                other => other,
            });
        }
        grade.health_without_doubt.sort();
        grade
    }

    /// Without an accelerator there are no cells, and nothing is known to be wrong.
    pub fn worst_health(&self) -> Health {
        self.health.first().copied().unwrap_or(Health::Right)
    }

    pub fn is_whole(&self) -> bool {
        self.whole_cells == self.health.len()
    }

    pub fn has_large_tensors(&self) -> bool {
        self.fewer_large_tensors.0 > 0
    }

    pub fn is_cured(&self) -> bool {
        self.is_whole() && self.worst_health() == Health::Right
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
/// One that is more correct than the `original` is still worth having without its matrix products.
pub fn heavy_ops_left_on_cpu(
    cells: &[Checked],
    grade: &Grade,
    original: &Grade,
) -> Option<&'static str> {
    let mut kinds = vec![(OpFamily::Convolution, "convolutions")];
    if grade.health_without_doubt <= original.health_without_doubt {
        kinds.push((OpFamily::MatMul, "matrix products"));
    }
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::data::Outputs;
    use crate::lab::CellOutputs;
    use crate::model::Model;
    use crate::record::{FailureClass, invented};
    use crate::target::GPU;

    /// A cell that gave these values for two inputs, where the CPU gives 1 for each.
    fn cell(check: OutputCheck, values: [f32; 2]) -> [Checked; 1] {
        let mut result = CellResult::from(invented::measurement("net", 1, &[1.0]));
        result.audit.conclude(check, "It is invented.");
        let path = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/examples/models/fp16_overflow.tflite"
        );
        let outputs =
            |[first, second]: [f32; 2]| Arc::new(Outputs::of_rows(&[&[first], &[second]]));
        [Checked {
            result,
            outputs: CellOutputs {
                own: Some(outputs(values)),
                on_cpu: Some(outputs([1.0, 1.0])),
                reference: None,
            },
            model: Arc::new(Model::open(path.as_ref()).unwrap()),
            graph: 0,
            is_chosen: true,
            has_one_input: false,
        }]
    }

    #[test]
    fn a_fault_that_the_original_has_too_is_no_regression_until_an_input_gets_worse() {
        let original = cell(OutputCheck::Wrong, [1.0, 3.0]);
        let loss = |check, values| regression(&cell(check, values), &original, &GPU).unwrap();
        assert_eq!(loss(OutputCheck::Wrong, [1.005, 3.0]), None);
        // Better on the whole, and worse on the first input.
        let worse = loss(OutputCheck::Unsettled, [1.2, 1.0]).unwrap();
        assert!(worse.contains("on input 1, output y is 20% off"), "{worse}");
    }

    #[test]
    fn doubt_does_not_replace_a_right_model_nor_a_wrong_one_a_failure() {
        let is_worse =
            |new: &[Checked], old: &[Checked]| regression(new, old, &GPU).unwrap().is_some();
        let exact = |check| cell(check, [1.0, 1.0]);
        assert!(is_worse(
            &exact(OutputCheck::Unsettled),
            &exact(OutputCheck::Right)
        ));
        let mut failed = exact(OutputCheck::Unchecked);
        failed[0].result.audit.runs = false;
        failed[0]
            .result
            .audit
            .fail(FailureClass::CompileFailed, None);
        assert!(is_worse(&exact(OutputCheck::Wrong), &failed));
        assert!(!is_worse(&exact(OutputCheck::Unsettled), &failed));
    }
}
