//! The log of LiteRT's compiler plugin for Qualcomm, on a phone or on this computer.
//!
//! The plugin names each node that it refuses. Qualcomm's library gives the reason in lines marked
//! `<E>`, which are buffered apart from the rest, so the two are joined by the QNN node's name.

use std::collections::HashMap;

use super::message::{Level, Message, clipped, contains_any};
use super::numbers::{count, count_after};
use super::{Facts, NpuRefusal, RefusedNode};
use crate::record::{Accelerator, CauseKind};

/// Begins our own line for a node that the compiled model still holds: `… 18 of subgraph 0`.
pub const LEFT_ON_CPU: &str = "bench: the compiled model leaves to the CPU node ";

/// The runtime's words when the plugin has selected no node at all.
const TOOK_NOTHING: &str = "Skipped for non partitioned model";

/// Further refusals are not kept. The largest real graphs have a few thousand nodes.
const MAX_REFUSALS: usize = 50_000;

/// The validator's lines that add nothing to the first line of their group.
const VALIDATOR_DETAILS: [&str; 4] = [
    "Requested I/O datatype set",
    "Supported I/O datatype sets",
    "Please refer to the ",
    "QnnBackend_validateOpConfig failed",
];
const WRONG_TYPES: &str = "Unsupported input/output datatypes";
const WRONG_RANK: &str = "has incorrect Rank ";

#[derive(Default)]
pub struct Reader {
    /// Until the plugin has printed a line, nothing is searched for.
    is_active: bool,
    /// The compiler was given no node. Its tool calls that an error, but it is a fall-back.
    took_nothing: bool,
    block: Block,
    /// The QNN node that failed validation last, if no LiteRT node has followed it yet.
    invalid: Option<QnnNode>,
    refusals: Vec<(NpuRefusal, Option<QnnNode>)>,
    /// How many of `refusals` have their subgraph.
    placed: usize,
    /// The library's first error since the last failed validation.
    pending_error: Option<String>,
    /// The validator's reason, by the QNN node's name.
    reasons: HashMap<String, String>,
}

/// The list of tensors that is being printed.
#[derive(Clone, Copy, Default, PartialEq)]
enum Block {
    #[default]
    None,
    Inputs,
    Outputs,
}

#[derive(Default)]
struct QnnNode {
    name: String,
    input_types: Vec<String>,
    output_types: Vec<String>,
}

impl Reader {
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        if let Some(rest) = message.after("QNN op validation failed: '") {
            self.invalid = Some(QnnNode {
                name: clipped(rest.split_once('\'')?.0),
                ..QnnNode::default()
            });
            self.is_active = true;
            return Some(());
        }
        if let Some(rest) = message.after("LiteRT Op #") {
            self.refuse_node(rest, message)?;
            self.is_active = true;
            facts.attempted = Some(Accelerator::Npu);
            return Some(());
        }
        if let Some(rest) = message.after(LEFT_ON_CPU) {
            let node = (count_after(rest, "subgraph ")?, count(rest)?.0);
            if facts.npu.left_on_cpu.len() < MAX_REFUSALS {
                facts.npu.left_on_cpu.push(node);
            }
            return Some(());
        }
        self.is_active |= message.source.is_some_and(|file| file.starts_with("qnn_"));
        if !self.is_active {
            return None;
        }
        self.read_tensors(message.text)
            .or_else(|| self.read_library_error(message))
            .or_else(|| self.read_plugin(message))
    }

    /// `18 'GatherNd' (code=107) is not supported in Qualcomm Compiler.`
    fn refuse_node(&mut self, text: &str, message: &Message) -> Option<()> {
        let node = RefusedNode {
            index: count(text)?.0,
            op_code: count_after(text, "(code=")?,
            result: None,
        };
        let reason = "an op that the compiler does not have";
        let invalid = self.invalid.take();
        self.add(
            Some(node),
            CauseKind::UnsupportedOp,
            reason,
            message,
            invalid,
        );
        Some(())
    }

    fn add(
        &mut self,
        node: Option<RefusedNode>,
        kind: CauseKind,
        reason: &str,
        message: &Message,
        invalid: Option<QnnNode>,
    ) {
        let refusal = NpuRefusal {
            subgraph: None,
            node,
            kind,
            reason: clipped(reason.trim_end_matches('.')),
            line: message.evidence(),
        };
        if self.refusals.len() < MAX_REFUSALS {
            self.refusals.push((refusal, invalid));
        }
    }

    /// The lists of tensors below a QNN node and below a LiteRT node.
    fn read_tensors(&mut self, text: &str) -> Option<()> {
        match text {
            "Inputs:" => self.block = Block::Inputs,
            "Outputs:" => self.block = Block::Outputs,
            _ => return self.read_tensor(text),
        }
        Some(())
    }

    fn read_tensor(&mut self, text: &str) -> Option<()> {
        if text.starts_with("QNN error=") {
            return Some(());
        }
        let (position, rest) = text.strip_prefix('[')?.split_once("] name=\"")?;
        let (name, rest) = rest.rsplit_once('"')?;
        if let Some(node) = &mut self.invalid {
            let types = match self.block {
                Block::Outputs => &mut node.output_types,
                _ => &mut node.input_types,
            };
            const MAX_TYPES: usize = 8;
            if types.len() < MAX_TYPES {
                types.extend(type_in(rest));
            }
        } else if self.block == Block::Outputs && position == "0" {
            let (refusal, _) = self.refusals.last_mut()?;
            refusal.node.as_mut()?.result = Some(name.to_owned());
        }
        Some(())
    }

    /// Only the validator's lines are taken. Any other may explain a later failure of the run.
    fn read_library_error(&mut self, message: &Message) -> Option<()> {
        let (_, text) = message.text.split_once("<E> ")?;
        if let Some(rest) = text.strip_prefix("Failed to validate op ") {
            let name = rest.split(' ').next()?;
            if let Some(error) = self.pending_error.take()
                && self.reasons.len() < MAX_REFUSALS
            {
                self.reasons.insert(clipped(name), error);
            }
            return Some(());
        }
        if contains_any(text, &VALIDATOR_DETAILS) {
            return Some(());
        }
        self.pending_error.get_or_insert_with(|| clipped(text));
        contains_any(text, &[WRONG_TYPES, WRONG_RANK]).then_some(())
    }

    fn read_plugin(&mut self, message: &Message) -> Option<()> {
        if let Some(rest) = message.after("Partitioned subgraph<") {
            let subgraph = count(rest).map(|(index, _)| index);
            for (refusal, _) in &mut self.refusals[self.placed..] {
                refusal.subgraph = subgraph;
            }
            self.placed = self.refusals.len();
            // The line is also a claim, which another dialect reads.
            return None;
        }
        if message.text.starts_with("Inlined ") && message.text.contains(" composite ops ") {
            // The plugin is now asked again, about a graph whose nodes have other numbers.
            self.refusals.truncate(self.placed);
            return Some(());
        }
        self.took_nothing |= message.text.contains(TOOK_NOTHING);
        if self.took_nothing && message.source == Some("apply_plugin.cc") {
            return Some(());
        }
        if message.text.starts_with("No custom package registered") {
            let reason = "a custom op for which the compiler has no package";
            self.add(None, CauseKind::UnsupportedOp, reason, message, None);
            return Some(());
        }
        let reason = message.text.strip_prefix("[Qnn] ");
        let reason = reason.or((message.source == Some("Qnn")).then_some(message.text))?;
        if message.level != Some(Level::Error) {
            return None;
        }
        self.add(None, CauseKind::Other, reason, message, None);
        // Any other of these errors may also be why a later step fails.
        reason.contains("support").then_some(())
    }

    pub fn finish(self, facts: &mut Facts) {
        for (mut refusal, invalid) in self.refusals {
            if let Some(node) = invalid {
                (refusal.kind, refusal.reason) = node.reason(self.reasons.get(&node.name));
            }
            // A reason without a node counts only if the partitioning that it is part of ended.
            if refusal.node.is_some() || refusal.subgraph.is_some() {
                facts.npu.refusals.push(refusal);
            }
        }
    }
}

impl QnnNode {
    /// `said` is the validator's first line about the node, if it printed one.
    fn reason(&self, said: Option<&String>) -> (CauseKind, String) {
        let inputs = self.input_types.join(", ");
        let outputs = self.output_types.join(", ");
        let Some(said) = said else {
            let reason = format!("an op on {inputs} that the NPU rejects without a reason");
            return (CauseKind::Other, reason);
        };
        if let Some(rank) = count_after(said, WRONG_RANK) {
            let reason = format!("a tensor of rank {rank}, which the NPU's kernel does not take");
            return (CauseKind::TensorRank, reason);
        }
        if said.starts_with(WRONG_TYPES) {
            let reason = format!("no NPU kernel from {inputs} to {outputs}");
            return (CauseKind::DataType, reason);
        }
        (CauseKind::Other, said.trim_end_matches('.').to_owned())
    }
}

/// `dtype=QNN_DATATYPE_SFIXED_POINT_8` in LiteRT's spelling: `quantised INT8`.
fn type_in(description: &str) -> Option<String> {
    let (_, rest) = description.split_once("dtype=QNN_DATATYPE_")?;
    let name = clipped(rest.split(' ').next()?)
        .replace("SFIXED_POINT", "quantised INT")
        .replace("UFIXED_POINT", "quantised UINT")
        .replace("BOOL_8", "BOOL");
    Some(name.replace('_', ""))
}
