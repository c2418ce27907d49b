//! What the runtime's library says, in any program, while it sets a model and its accelerators up.

use super::message::{Level, Message, clipped};
use super::numbers::count_after;
use super::{Facts, Program};
use crate::record::{Accelerator, GpuAdapter, Runtime};

const MAX_SIGNATURES: usize = 1000;

/// Lines that only an accelerator in use prints. `NPU accelerator registered` is not among them:
/// every run prints that, or that it could not be.
const AT_WORK: [(&str, Accelerator); 10] = [
    ("Initializing OpenCL-based API", Accelerator::Gpu),
    ("Initializing OpenGL-based API", Accelerator::Gpu),
    ("Initializing WebGPU-based API", Accelerator::Gpu),
    ("Initializing Metal-based API", Accelerator::Gpu),
    ("Initializing Vulkan-based API", Accelerator::Gpu),
    ("Initialized OpenCL-based API", Accelerator::Gpu),
    ("Initialized OpenGL-based API", Accelerator::Gpu),
    ("Initialized InferenceContext", Accelerator::Gpu),
    ("Neuron api version", Accelerator::Npu),
    ("Found qnn graph", Accelerator::Npu),
];

pub fn read(message: &Message, facts: &mut Facts) -> Option<()> {
    let text = message.text;
    if let Some(adapter) = message.field("Selected adapter") {
        let name = adapter
            .split_once(", arch=")
            .map_or(adapter, |(name, _)| name);
        let software = ["adapterType=CPU", "llvmpipe", "SwiftShader"];
        let adapter = GpuAdapter {
            name: clipped(name),
            software: software.iter().any(|word| adapter.contains(word)),
            driver: None,
        };
        facts.adapter = Some((adapter, message.evidence()));
        facts.attempted = Some(Accelerator::Gpu);
    } else if let Some(rest) = text.strip_prefix("signature=") {
        let name = rest.split_once(", subgraph_index=")?.0;
        if facts.signatures.len() < MAX_SIGNATURES
            && !facts.signatures.iter().any(|seen| seen == name)
        {
            facts.signatures.push(clipped(name));
        }
    } else if text.starts_with("Passed in max_num_tokens") {
        facts.stated.context_length = count_after(text, "supports (");
    } else if text.starts_with("Failed to apply compiler plugins") {
        facts.attempted = Some(Accelerator::Npu);
        facts
            .unavailable
            .insert(Accelerator::Npu, message.evidence());
    } else if text.starts_with("GPU accelerator could not be loaded") {
        facts
            .unavailable
            .insert(Accelerator::Gpu, message.evidence());
    } else if let Some(name) = text.strip_prefix("Created TensorFlow Lite delegate for ") {
        facts.attempted = super::delegation::accelerator_of(name).or(facts.attempted);
    } else if text.starts_with("Created TensorFlow Lite XNNPACK delegate") {
        at_work(Accelerator::Cpu, message, facts);
    } else if text.starts_with("Unconsumed cmdline flags") {
        facts.ignored_flags = Some(message.evidence());
    } else if let Some((_, accelerator)) = AT_WORK
        .iter()
        .find(|(start, _)| message.after(start).is_some())
    {
        at_work(*accelerator, message, facts);
    } else {
        return None;
    }
    Some(())
}

/// Most of a verbose log comes from a few files that only list what they hold.
#[inline]
pub fn is_bookkeeping(message: &Message) -> bool {
    let keeps_books = matches!(
        message.source,
        Some(
            "accelerator_registry.cc"
                | "cpu_registry.cc"
                | "npu_registry.cc"
                | "tensor_buffer_registry.cc"
                | "litert_lm_loader.cc"
                | "litert_lm_loader.h"
        )
    );
    keeps_books && message.level != Some(Level::Error)
}

/// What the name of the logging file gives away.
#[inline]
pub fn read_source(message: &Message, facts: &mut Facts) {
    match message.source {
        Some("litert_lm_advanced_main.cc" | "litert_lm_lib.cc") => {
            facts.program = Some(Program::LitertLmAdvancedMain);
        }
        Some("litert_lm_main.cc") => facts.program = Some(Program::LitertLmMain),
        Some("benchmark_litert_model") => facts.program = Some(Program::LitertBenchmarkCommand),
        Some("benchmark_litert_model.cc" | "benchmark_litert_model.h") => {
            facts.program = Some(Program::LitertBenchmarkModel);
        }
        Some("run_model.cc") => facts.program = Some(Program::RunModel),
        Some("litert_lm_loader.cc" | "litert_lm_loader.h" | "engine.cc") => {
            facts.runtime = Some(Runtime::LitertLm);
        }
        Some("dispatch_api.cc" | "dispatch_delegate_kernel.cc") => {
            at_work(Accelerator::Npu, message, facts);
        }
        _ => {}
    }
}

fn at_work(accelerator: Accelerator, message: &Message, facts: &mut Facts) {
    if accelerator != Accelerator::Cpu {
        facts.attempted = Some(accelerator);
    }
    facts
        .active
        .entry(accelerator)
        .or_insert_with(|| message.evidence());
}
