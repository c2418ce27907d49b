//! ONNX Runtime's verbose placement log, native or from a browser's console.

use super::message::{Message, clipped};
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
const NO_KERNEL: &str = " kernel not found in registries for Op type: ";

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
        } else if let Some(op) = without_kernel(message) {
            refusals.add(op, "Operation is not supported.", message);
            // The line opens with the provider that looked, which may end up with no node.
            let looked = message.text.to_ascii_lowercase();
            let provider = PROVIDERS
                .iter()
                .find(|(start, ..)| looked.starts_with(&start.to_ascii_lowercase()));
            let accelerator = provider.map(|(_, accelerator, _)| *accelerator);
            facts.attempted = accelerator
                .filter(|accelerator| *accelerator != Accelerator::Cpu)
                .or(facts.attempted);
        } else if message.text == "Session successfully initialized." {
            facts.loaded = Some(true);
        } else if self.unlisted > 0 {
            let (op, _) = message.text.strip_suffix(')')?.split_once(" (")?;
            let provider = facts.providers.last_mut().filter(|_| !op.contains(' '))?;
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

/// `<provider> kernel not found in registries for Op type: <op> node name: <name>`
fn without_kernel<'a>(message: &Message<'a>) -> Option<&'a str> {
    let first_word = memchr::memchr(b' ', message.text.as_bytes())?;
    let rest = message.text[first_word..].strip_prefix(NO_KERNEL)?;
    rest.split(' ').next().filter(|op| op.len() < 200)
}
