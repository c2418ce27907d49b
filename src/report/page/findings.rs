//! The causes of refusals, and sustained work, as lists of facts.

use super::facts::FactList;
use super::strip::Nodes;
use crate::model::Signature;
use crate::record::display::{counted, number, percent};
use crate::record::{Cause, Sustained};

pub fn cause_facts(cause: &Cause) -> FactList {
    let gain = cause.nodes_won_back.map(|nodes| {
        let more = counted(nodes as usize, "more node");
        let moved = format!("moves {more} to the accelerator");
        if nodes == 0 {
            return "changes nothing until another cause is fixed too".to_owned();
        }
        match cause.arithmetic_share_won_back {
            // The delegate may then prefer a longer partition that computes less.
            Some(share) if share < 0.0 => {
                format!("{moved}, but {} of the arithmetic off it", percent(-share))
            }
            Some(share) => format!("{moved}, with {} of the arithmetic", percent(share)),
            None => moved,
        }
    });
    let graph = cause.graph.as_ref();
    let nodes = Nodes::numbered(&cause.nodes);
    FactList::default()
        .code("Ops", Some(cause.ops.join(", ")))
        .list("Node numbers", nodes.ranges())
        .code("In graph", graph.filter(|name| *name != Signature::UNNAMED))
        .list("Modules", cause.modules.clone())
        .text("Fixing this", gain)
        .text("Remedy", cause.remedy.as_ref())
        .text("In the log", Some(counted(cause.count as usize, "line")))
}

pub fn sustained_facts(sustained: &Sustained) -> FactList {
    let seconds = |time| format!("{} s", number(time));
    let throttled = sustained.seconds_until_throttled.map(seconds);
    // It is worked out from the chart's own rates, so that the two always agree.
    let slowed = sustained.slowed_after().map(|time| match throttled {
        Some(_) => seconds(time),
        None => seconds(time) + "; no sensor showed throttling",
    });
    let energy = match (sustained.energy_mj, &sustained.energy_unknown_because) {
        (Some(energy), _) => Some(format!("{} mJ for each token or inference", number(energy))),
        (None, why) => why.as_ref().map(|why| format!("unknown: {why}")),
    };
    FactList::default()
        .text("Throttled after", throttled)
        .text("Slowed after", slowed)
        .text("Speed that remains", sustained.remaining_share.map(percent))
        .text("Energy", energy)
}
