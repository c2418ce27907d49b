//! ONNX Runtime's verbose placement log, native or from a browser's console.

use super::message::{Message, clipped, find_words};
use super::numbers::count_after;
use super::{Facts, Program, Provider, refusals};
use crate::record::Accelerator;

/// The start of a provider's name, what it runs on, and whether it fuses partitions.
const PROVIDERS: [(&str, Accelerator, bool); 15] = [
    ("CPU", Accelerator::Cpu, false),
    ("Xnnpack", Accelerator::Cpu, false),
    ("Dnnl", Accelerator::Cpu, true),
    ("Js", Accelerator::Gpu, false),
    ("WebGpu", Accelerator::Gpu, false),
    ("CUDA", Accelerator::Gpu, false),
    ("ROCM", Accelerator::Gpu, false),
    ("Dml", Accelerator::Gpu, false),
    ("Tensorrt", Accelerator::Gpu, true),
    ("NvTensorRT", Accelerator::Gpu, true),
    ("MIGraphX", Accelerator::Gpu, true),
    ("QNN", Accelerator::Npu, true),
    ("VitisAI", Accelerator::Npu, true),
    ("VSINPU", Accelerator::Npu, true),
    ("Nnapi", Accelerator::Nnapi, true),
];

#[derive(Default)]
pub struct Reader {
    /// Nodes of the latest provider that are still to be listed.
    unlisted: u32,
}

impl Reader {
    pub fn read(
        &mut self,
        message: &Message,
        refusals: &mut refusals::Reader,
        facts: &mut Facts,
    ) -> Option<()> {
        if let Some((name, rest, listed)) = placed(message.text) {
            let nodes = count_after(rest, "Number of nodes:")?;
            // Core ML, OpenVINO and WebNN choose their hardware themselves, and all of them fuse.
            let known = PROVIDERS.iter().find(|(start, ..)| name.starts_with(start));
            let (_, accelerator, fuses) =
                known.copied().unwrap_or(("", Accelerator::External, true));
            facts.providers.push(Provider {
                name: clipped(name),
                accelerator,
                nodes,
                fuses,
                transfers: 0,
                line: message.evidence(),
            });
            self.unlisted = if listed { nodes } else { 0 };
        } else if let Some((lacking, op)) = without_kernel(message) {
            refusals.add(op, refusals::NO_KERNEL, message);
            // The provider that lacks the kernel was tried, even if it ends up with no node.
            let lacking = lacking.to_ascii_lowercase();
            let is_named = |start: &str| lacking.starts_with(&start.to_ascii_lowercase());
            match PROVIDERS.iter().find(|(start, ..)| is_named(start)) {
                None | Some((_, Accelerator::Cpu, _)) => {}
                Some(&(_, accelerator, _)) => facts.attempted = Some(accelerator),
            }
        } else if message.text == "Session successfully initialized." {
            facts.loaded = Some(true);
        } else if self.unlisted > 0 {
            let (op, _) = message.text.strip_suffix(')')?.split_once(" (")?;
            if op.contains(' ') {
                return None;
            }
            let provider = facts.providers.last_mut()?;
            self.unlisted -= 1;
            if op.starts_with("Memcpy") && op.ends_with("Host") {
                provider.transfers += 1;
            } else {
                provider.fuses |= op.starts_with("DmlFusedNode");
            }
        } else {
            return None;
        }
        facts.program = Some(Program::OnnxRuntime);
        Some(())
    }
}

/// Each session places its nodes once, after it has looked for kernels.
#[inline]
pub fn starts_session(message: &Message, facts: &Facts) -> bool {
    !facts.providers.is_empty()
        && (message.text == "Node placements"
            || without_kernel(message).is_some()
            || placed(message.text).is_some_and(|(name, _, listed)| {
                !listed || facts.providers.iter().any(|provider| provider.name == name)
            }))
}

/// The provider, the rest of the line, and whether a list of nodes follows.
fn placed(text: &str) -> Option<(&str, &str, bool)> {
    let some = text.strip_prefix("Node(s) placed on [");
    let (name, rest) = some
        .or(text.strip_prefix("All nodes placed on ["))?
        .split_once(']')?;
    Some((name, rest, some.is_some()))
}

/// The provider and the op in `<provider> kernel not found in registries for Op type: <op> …`,
/// which people quote with any prefix, and without its middle or its end.
fn without_kernel<'a>(message: &Message<'a>) -> Option<(&'a str, &'a str)> {
    let start = find_words!(message.text, "kernel not found")?;
    let (before, rest) = message.text.split_at(start);
    let provider = before.trim_ascii_end().rsplit([' ', ']']).next()?;
    let op = rest.split_once("Op type:")?.1.split_whitespace().next()?;
    (op.len() < 200).then_some((provider, op))
}
