//! What the emulator's process needs beside its job.

use serde::{Deserialize, Serialize};

use crate::compile::Compiler;
use crate::runner::wire::Provider;

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub compiler: Compiler,
    /// The path of ONNX Runtime's library.
    pub onnx_runtime: String,
    pub provider: Provider,
}
