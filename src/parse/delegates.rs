//! What a delegate's name says.

use super::message::contains_any;
use crate::record::{Accelerator, GpuApi};

/// LiteRT's delegate for NPUs, whose nodes are always compiled partitions.
pub const DISPATCH: &str = "DispatchDelegate";

/// Whose delegate this is. A name that we do not know is some vendor's external delegate.
pub fn accelerator_of(delegate: &str) -> Option<Accelerator> {
    const WORDS: [(&str, Option<Accelerator>); 18] = [
        ("nnpack", Some(Accelerator::Cpu)),
        ("cpu", Some(Accelerator::Cpu)),
        ("flex", None),
        ("select tf ops", None),
        ("dispatch", Some(Accelerator::Npu)),
        ("qnn", Some(Accelerator::Npu)),
        ("ethos", Some(Accelerator::Npu)),
        ("neutron", Some(Accelerator::Npu)),
        ("edgetpu", Some(Accelerator::Npu)),
        ("vx", Some(Accelerator::Npu)),
        ("teflon", Some(Accelerator::Npu)),
        ("neuron", Some(Accelerator::Npu)),
        ("gpu", Some(Accelerator::Gpu)),
        ("metal", Some(Accelerator::Gpu)),
        ("drift", Some(Accelerator::Gpu)),
        ("litert_", Some(Accelerator::Gpu)),
        ("nnapi", Some(Accelerator::Nnapi)),
        ("hexagon", Some(Accelerator::Hexagon)),
    ];
    // Nearly every line of a large model's log is XNNPACK's.
    if delegate == "TfLiteXNNPackDelegate" {
        return Some(Accelerator::Cpu);
    }
    let name = delegate.to_ascii_lowercase();
    let known = WORDS.iter().find(|(word, _)| name.contains(word));
    known.map_or(Some(Accelerator::External), |(_, accelerator)| *accelerator)
}

/// These delegates take a model that was compiled beforehand as one node for each partition.
pub fn is_of_a_board(delegate: &str) -> bool {
    let name = delegate.to_ascii_lowercase();
    contains_any(&name, &["ethos", "neutron", "edgetpu"])
}

/// The interface that a delegate's name, or the runtime's own word for it, stands for.
pub fn gpu_api_named(name: &str) -> Option<GpuApi> {
    match name {
        "OpenCL" | "LITERT_CL" => Some(GpuApi::OpenCl),
        "OpenGL" | "LITERT_OPENGL" | "TfLiteGpuDelegate" => Some(GpuApi::OpenGl),
        "WebGPU" | "LITERT_WEBGPU" => Some(GpuApi::WebGpu),
        "Metal" | "LITERT_METAL" | "TfLiteMetalDelegate" => Some(GpuApi::Metal),
        _ => None,
    }
}
