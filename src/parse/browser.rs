//! The console of LiteRT.js, and the lines that the browser engine's page adds to it.

use super::message::{Message, clipped};
use super::{Coverage, Extent, Facts};
use crate::record::{Accelerator, Evidence, GpuAdapter, GpuApi};

/// Added to the log for a page that could not say so itself.
pub const TAB_VANISHED_LINE: &str = "bench-page: the tab crashed or was closed";

#[derive(Default)]
pub struct Reader {
    /// LiteRT.js says that delegates run every op of a model that was compiled for WebGPU.
    fully_accelerated: Option<Evidence>,
}

impl Reader {
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        let text = message.text;
        if let Some(rest) = text.strip_prefix("bench-page: WebGPU adapter \"") {
            let (name, traits) = rest.rsplit_once('"')?;
            let adapter = GpuAdapter {
                name: clipped(name),
                software: traits.contains("software"),
                driver: None,
            };
            facts.adapter = Some((adapter, message.evidence()));
            facts.gpu_api = Some(GpuApi::WebGpu);
            facts.attempted = Some(Accelerator::Gpu);
        } else if let Some(rest) = text.strip_prefix("bench-page: compiled for ") {
            let (backend, answer) = rest.split_once(", isFullyAccelerated=")?;
            let is_full = answer == "true";
            facts.all_delegated = Some((is_full, message.evidence()));
            self.fully_accelerated = (is_full && backend == "webgpu").then(|| message.evidence());
        } else if text == TAB_VANISHED_LINE {
            facts.exit_line = Some(message.evidence());
            facts.errors.tab_crash = Some(message.evidence());
        } else if text.ends_with("Falling back to WASM execution.") {
            // The GPU's lines above it are about a compilation that was thrown away.
            facts.plan_restored = Some(message.evidence());
        } else if !text.starts_with("Failed to create default WebGPU device") {
            // That one is printed for a run on the CPU too, and explains no failure.
            return None;
        }
        Some(())
    }

    /// LiteRT.js prints no `Replacing` line, and its `isFullyAccelerated` counts XNNPACK too. So the
    /// GPU has every op only if it was also seen at work, and refused none.
    pub fn finish(self, facts: &mut Facts) {
        let took_all = facts.active.contains_key(&Accelerator::Gpu) && facts.refusals.is_empty();
        if took_all && let Some(line) = self.fully_accelerated {
            facts.coverage.push(Coverage {
                accelerator: Accelerator::Gpu,
                extent: Extent::Whole,
                line,
            });
        }
    }
}
