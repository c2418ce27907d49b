//! What the runtime's library says, in any program, while it sets a model and its accelerators up.

use super::delegates::{accelerator_of, gpu_api_named};
use super::message::{Level, Message, clipped};
use super::numbers::count_after;
use super::{Facts, Program};
use crate::record::{Accelerator, GpuAdapter, Runtime};
use crate::runner::wire::is_software_driver;

const MAX_SIGNATURES: usize = 1000;

/// The first line of TensorFlow Lite, and of LiteRT.
pub const RUNTIME_STARTS: [&str; 2] = [
    "Initialized TensorFlow Lite runtime",
    "Creating LiteRT environment",
];

/// Lines that only an NPU in use prints. `NPU accelerator registered` is not among them: every run
/// prints that, or that it could not be.
const NPU_AT_WORK: [&str; 3] = [
    "Neuron api version",
    "Found qnn graph",
    "Ethos-u cycle counter",
];

/// Lines that the delegates of boards print when they are created.
const NPU_DELEGATES: [&str; 4] = [
    "Vx delegate: ",
    "Ethosu delegate: ",
    "Neutron delegate",
    "Teflon delegate: ",
];

pub fn read(message: &Message, facts: &mut Facts) -> Option<()> {
    let text = message.text;
    if let Some(rest) = text.strip_prefix("signature=") {
        let name = rest.split_once(", subgraph_index=")?.0;
        let known = &facts.signatures;
        if known.len() < MAX_SIGNATURES && !known.iter().any(|seen| seen == name) {
            facts.signatures.push(clipped(name));
        }
    } else if text.starts_with("Passed in max_num_tokens") {
        facts.stated.context_length = count_after(text, "supports (");
    } else if text.starts_with("Failed to apply compiler plugins") {
        // Some versions print this on every run, so it does not show that the NPU was asked for.
        facts
            .unavailable
            .insert(Accelerator::Npu, message.evidence());
    } else if let Some(name) = delegate_created(message) {
        match (accelerator_of(name), facts.attempted) {
            (Some(Accelerator::Cpu), _) => facts.note_active(Accelerator::Cpu, message),
            // The delegate itself may already have said what kind it is.
            (None, _) | (Some(Accelerator::External), Some(_)) => {}
            (accelerator, _) => facts.attempted = accelerator,
        }
        facts.gpu_api = gpu_api_named(name).or(facts.gpu_api);
    } else if let Some(device) = message.after("Dispatch: using device '") {
        // Intel's dispatch library runs a model on any device that OpenVINO has.
        if !device.starts_with("NPU") {
            facts.npu.on_cpu_device = Some(message.evidence());
        }
    } else if text.starts_with("Unconsumed cmdline flags") {
        facts.ignored_flags = Some(message.evidence());
    } else if message.starts_with_any(&NPU_AT_WORK) {
        facts.note_active(Accelerator::Npu, message);
    } else if message.starts_with_any(&NPU_DELEGATES) && message.level != Some(Level::Error) {
        facts.attempted = Some(Accelerator::Npu);
    } else if !message.starts_with_any(&RUNTIME_STARTS) {
        read_gpu(message, facts)?;
    }
    facts.runtime_seen = true;
    Some(())
}

/// The name of the delegate that the runtime, `benchmark_model` or `label_image` says it has made.
fn delegate_created<'a>(message: &Message<'a>) -> Option<&'a str> {
    if let Some(rest) = message.after("Created TensorFlow Lite ") {
        let name = rest.strip_prefix("delegate for ").unwrap_or(rest);
        return Some(name.trim_end_matches('.'));
    }
    let name = (message.text.strip_suffix(" delegate created."))
        .or_else(|| message.after("Applied ")?.strip_suffix(" delegate."))?;
    (!name.contains(' ') && !message.is_foreign()).then_some(name)
}

fn read_gpu(message: &Message, facts: &mut Facts) -> Option<()> {
    let text = message.text;
    let started = (message.after("Initializing ")).or(message.after("Initialized "));
    if let Some((api, _)) = started.and_then(|rest| rest.split_once("-based API")) {
        facts.gpu_api = gpu_api_named(api);
        facts.note_active(Accelerator::Gpu, message);
    } else if started.is_some_and(|rest| rest.starts_with("InferenceContext")) {
        facts.note_active(Accelerator::Gpu, message);
    } else if let Some(description) = message.field("Selected adapter") {
        let name = description.split(", arch=").next()?;
        facts.adapter = Some((adapter(name, None, description), message.evidence()));
        facts.attempted = Some(Accelerator::Gpu);
    } else if let Some(version) = message.field("GL version") {
        // MediaPipe prints this for its own images, wherever the model runs.
        let (version, name) = version.split_once("), renderer: ")?;
        let driver = version.split_once('(')?.1;
        (facts.adapter).get_or_insert((adapter(name, Some(driver), text), message.evidence()));
    } else if text.starts_with("GPU accelerator could not be loaded") {
        facts
            .unavailable
            .insert(Accelerator::Gpu, message.evidence());
    } else if text.starts_with("OpenCL not supported on this platform")
        || text.starts_with("Failed to load OpenCL library with dlopen: dlopen failed")
    {
        facts.no_opencl.get_or_insert_with(|| message.evidence());
    } else {
        return None;
    }
    Some(())
}

fn adapter(name: &str, driver: Option<&str>, description: &str) -> GpuAdapter {
    GpuAdapter {
        name: clipped(name),
        software: description.contains("adapterType=CPU") || is_software_driver(description),
        driver: driver.map(clipped),
    }
}

/// Most of a verbose log comes from a few places that only list what they hold.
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
    (keeps_books || message.after("XNNPack weight cache ").is_some())
        && message.level != Some(Level::Error)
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
            facts.note_active(Accelerator::Npu, message);
        }
        Some("calculator_graph.cc" | "gl_context.cc" | "inference_feedback_manager.cc") => {
            facts.runtime_seen = true;
        }
        _ => {}
    }
}
