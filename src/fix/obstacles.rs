//! What still keeps a model from running wholly and rightly, with the next step for each thing.

use super::baseline::poor_reply;
use super::checked::Checked;
use super::faulty_nodes::{FaultKind, NodeFault};
use super::grade::{self, Health};
use super::outcome::{NodeCount, Obstacle};
use super::proof::{error_of, reason_of};
use crate::audit;
use crate::model::Model;
use crate::plan::subject::Subject;
use crate::record::display::{bytes, capitalized, counted};
use crate::record::{Accelerator, Precision, Verdict};
use crate::result::CellResult;
use crate::target::Target;

/// What a model's cells on the accelerator show.
pub fn of_cells(cells: &[CellResult], target: &Target) -> Vec<Obstacle> {
    let mut all = Vec::new();
    for cell in cells {
        let audit = &cell.audit;
        let mut own = Vec::new();
        if let Some(trouble) = grade::trouble_of(cell, target) {
            own.push(Obstacle {
                remedy: remedy_for_output(cell),
                ..Obstacle::because(format!("the model {trouble}"))
            });
        }
        if audit.full_delegation != Some(true) {
            own.extend(audit.causes.iter().map(|cause| Obstacle {
                ops: cause.ops.clone(),
                modules: cause.modules.clone(),
                remedy: cause.remedy.clone(),
                ..Obstacle::because(cause.reason.clone())
            }));
            if own.is_empty() {
                own.push(Obstacle::because(format!(
                    "the log does not show that the {} took every node, and gives no cause",
                    target.name
                )));
            }
        }
        own.retain(|obstacle| !all.contains(obstacle));
        all.extend(own);
    }
    all
}

fn remedy_for_output(cell: &CellResult) -> Option<String> {
    let audit = &cell.audit;
    let fp32_cures = audit.parity.as_ref().and_then(|parity| parity.fp32_cures);
    if fp32_cures == Some(true) {
        return Some("run it in fp32, where it is right; add --precision fp32 here".to_owned());
    }
    if Health::of(cell) != Health::Unsettled {
        return None;
    }
    let conditions = &cell.conditions;
    let is_in_fp16 =
        conditions.accelerator == Accelerator::Gpu && conditions.precision != Some(Precision::Fp32);
    let is_graph = conditions.prefill_tokens.is_none();
    let has_data = audit.quality.as_ref().is_some_and(|it| it.data.is_some());
    let mut flags = Vec::new();
    if is_graph && !has_data {
        flags.push("on real inputs with --data");
    }
    if is_in_fp16 && fp32_cures.is_none() {
        flags.push("with --precision fp32");
    }
    (!flags.is_empty()).then(|| format!("try again {}", flags.join(", or ")))
}

/// A rewrite is proved against the original on the CPU, which must give something to compare.
pub fn of_cpu_cell(cell: &Checked) -> Option<Obstacle> {
    let audit = &cell.result.audit;
    let (problem, detail) = match audit.verdict() {
        Verdict::Full | Verdict::Ran | Verdict::Partial => return None,
        // A model with random weights answers badly everywhere, and still has scores to compare.
        Verdict::WrongOutput if poor_reply(std::slice::from_ref(cell)).is_some() => return None,
        Verdict::WrongOutput => ("gives no useful output", reason_of(audit)),
        _ => ("does not run", error_of(audit)),
    };
    let remedy = if audit.runs && audit.generation.is_none() {
        Some("give it real inputs with --data")
    } else {
        // The advice may begin with the finding.
        let advice = audit.advice.as_deref();
        advice.map(|advice| advice.trim_start_matches(&format!("{detail}. ")))
    };
    let detail = capitalized(&detail);
    let reason = format!("the model {problem} on the CPU, so no rewrite can be checked. {detail}");
    Some(Obstacle {
        remedy: remedy.map(str::to_owned),
        ..Obstacle::because(reason)
    })
}

/// Nodes that no rule cures. `is_moved` says that the new model keeps them on the CPU.
pub fn of_fault(
    fault: &NodeFault,
    cut_command: Option<String>,
    original: &Subject,
    target: &Target,
    is_moved: bool,
) -> Obstacle {
    let model = &original.model;
    let first = fault.first;
    let graph = &model.graphs()[first.graph];
    let op = graph.nodes[first.node].name();
    let mut signatures = model.signatures().iter();
    let signature = signatures.find(|signature| signature.graph == first.graph);
    let signature = signature.filter(|_| model.signatures().len() > 1);

    let mut nodes = format!("node {} ({op})", first.node);
    nodes.extend(signature.map(|it| format!(" of signature {}", it.name)));
    if fault.nodes.len() > 1 {
        let others = match fault.kind {
            FaultKind::WrongResult => "other node",
            FaultKind::Failure => "similar node",
        };
        nodes += &format!(" and {}", counted(fault.nodes.len() - 1, others));
    }
    let name = target.name;
    let mut reason = match fault.kind {
        FaultKind::WrongResult => {
            format!("no rule that was tried cures the {name}'s wrong result at {nodes}")
        }
        FaultKind::Failure => {
            format!("no rule that was tried cures the {name}'s failure at {nodes}")
        }
    };
    if !fault.is_in_original && cut_command.is_none() {
        reason += ", as it is rewritten";
    }
    reason.extend(
        fault
            .cause
            .map(|it| format!(" ({})", it.trim_end_matches('.'))),
    );

    let mut obstacle = Obstacle {
        cut_command,
        ..Obstacle::because(reason)
    };
    for at in &fault.nodes {
        obstacle.nodes.push(at.node);
        let module = graph.module_of(&graph.nodes[at.node]);
        obstacle
            .modules
            .extend(module.filter(|it| !obstacle.modules.contains(it)));
    }
    obstacle.remedy = Some(if is_moved {
        format!(
            "the new model keeps this on the CPU; to have it on the {name}, change the op in the model's source"
        )
    } else {
        "run the model on the CPU, or change the op in the model's source".to_owned()
    });
    obstacle
}

/// A warning about the model's largest tensor, if a phone may be unable to hold it.
pub fn large_tensor(model: &Model, target: &Target) -> Option<String> {
    let preflight = audit::preflight_for(target, model, |_, _| Vec::new())?;
    let largest = preflight.large_tensors.first()?;
    Some(format!(
        "the result of node {} ({}) takes {}, which a phone may be unable to hold, and no rule removes it",
        largest.node,
        largest.op,
        bytes(largest.bytes)
    ))
}

/// What the target would take of a model, and what it would refuse.
pub fn predict(model: &Model, target: &Target) -> (NodeCount, Vec<Obstacle>) {
    let Some(preflight) = audit::preflight_for(target, model, |_, _| Vec::new()) else {
        return Default::default();
    };
    let each_signature = model.signatures().iter().zip(preflight.predicted_gpu_nodes);
    let counts = each_signature.map(|(signature, delegated_ops)| NodeCount {
        delegated_ops,
        total_ops: model.graph_of(signature).nodes.len(),
    });
    let refusals = preflight.predicted_refusals.into_iter();
    let obstacles = refusals.map(|refusal| Obstacle {
        ops: refusal.ops,
        modules: refusal.modules,
        remedy: Some(refusal.remedy.to_owned()),
        ..Obstacle::because(refusal.reason.to_owned())
    });
    let largest = counts.max_by_key(|count| count.total_ops);
    (largest.unwrap_or_default(), obstacles.collect())
}
