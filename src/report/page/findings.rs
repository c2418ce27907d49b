//! The parts of an audit as lists of facts.

use super::{Fact, Facts, abridged};
use crate::record::display::{counted, number, percent};
use crate::record::{Answer, Cause, Parity, Sustained};

pub(super) fn cause_facts(cause: &Cause) -> Vec<Fact> {
    let gain = cause.nodes_won_back.map(|nodes| {
        let won = counted(nodes as usize, "node");
        match cause.arithmetic_share_won_back {
            _ if nodes == 0 => "nothing, until another cause is fixed too".to_owned(),
            // The delegate may then prefer a longer stretch that computes less.
            Some(share) if share < 0.0 => {
                format!("{won}, but loses {} of the arithmetic", percent(-share))
            }
            Some(share) => format!("{won} and {} of the arithmetic", percent(share)),
            None => won,
        }
    });
    let facts = Facts::default()
        .code("Ops", Some(cause.ops.join(", ")))
        .code("Modules", Some(abridged(&cause.modules, 12)))
        .text("In the log", Some(counted(cause.count as usize, "line")))
        .text("Fixing it wins", gain)
        .text("Remedy", cause.remedy.as_ref());
    facts.0
}

pub(super) fn parity_facts(parity: &Parity) -> Vec<Fact> {
    let divergence = parity.first_divergence.as_ref();
    let cure = parity.fp32_cures.map(|cures| {
        if cures {
            "the outputs agree"
        } else {
            "the outputs still differ"
        }
    });
    let facts = Facts::default()
        .text(
            "First wrong node",
            divergence.map(|at| format!("{}, {}: {}", at.node, at.op, at.detail)),
        )
        .code("Its module", divergence.and_then(|at| at.module.as_ref()))
        .text("Oddities", Some(parity.oddities.join("; ")))
        .text("In fp32", cure)
        .text("Greatest difference", parity.max_abs_diff.map(number))
        .text("Greatest relative", parity.max_rel_diff.map(number))
        .text("Tolerance", Some(&parity.tolerance));
    facts.0
}

pub(super) fn answer_facts(answer: &Answer) -> Vec<Fact> {
    let quoted = |reply: &Option<String>| reply.as_ref().map(|reply| format!("“{reply}”"));
    let facts = Facts::default()
        .text("Asked", Some(&answer.prompt))
        .text("Reply", quoted(&answer.reply))
        .text("Expected", quoted(&answer.expected))
        .text("On the CPU", quoted(&answer.cpu_reply));
    facts.0
}

pub(super) fn sustained_facts(sustained: &Sustained) -> Vec<Fact> {
    let energy = sustained
        .energy_mj
        .map(|energy| format!("{} mJ a token or inference", number(energy)));
    let excuse = sustained
        .energy_unknown_because
        .as_ref()
        .map(|why| format!("unknown: {why}"));
    let facts = Facts::default()
        .text(
            "Throttled after",
            sustained
                .seconds_until_throttled
                .map(|time| format!("{} s", number(time))),
        )
        .text("Speed that remains", sustained.remaining_share.map(percent))
        .text("Energy", energy.or(excuse));
    facts.0
}
