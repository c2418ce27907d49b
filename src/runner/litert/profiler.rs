//! The time of each kernel, from the runtime's profiler.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::time::{Duration, Instant};

use super::api::{self, ProfiledEvent};
use crate::runner::Result;
use crate::runner::ffi::{Handle, owned_text, written};
use crate::runner::timing::quantile;
use crate::runner::wire::Kernel;

const MOST_PASSES: usize = 15;
const ENOUGH_TIME: Duration = Duration::from_secs(3);

const NODE_EVENT: c_int = 2;
const DELEGATE_KERNEL_EVENTS: [c_int; 2] = [4, 8];

/// The kernels of one inference in order, each with its median time over several.
pub fn kernels(compiled: Handle, infer: impl Fn() -> Result) -> Result<Vec<Kernel>> {
    let started = Instant::now();
    let mut kernels = pass(compiled, &infer)?;
    let mut times: Vec<_> = kernels.iter().map(|kernel| vec![kernel.ms]).collect();
    for _ in (1..MOST_PASSES).take_while(|_| started.elapsed() < ENOUGH_TIME) {
        let again = pass(compiled, &infer)?;
        // A loop or a branch may run other kernels each time.
        if (again.iter().map(|kernel| &kernel.name)).eq(kernels.iter().map(|kernel| &kernel.name)) {
            (times.iter_mut().zip(again)).for_each(|(times, kernel)| times.push(kernel.ms));
        }
    }
    for (kernel, mut times) in kernels.iter_mut().zip(times) {
        kernel.ms = quantile(&mut times, 0.5);
    }
    Ok(kernels)
}

fn pass(compiled: Handle, infer: impl Fn() -> Result) -> Result<Vec<Kernel>> {
    let mut events = Vec::new();
    // SAFETY: the compiled model is live, and the runtime fills in all `count` events.
    unsafe {
        let profiler = written(|out| api::LiteRtCompiledModelGetProfiler(compiled, out))?;
        api::LiteRtStartProfiler(profiler)?;
        infer()?;
        let count = written(|out| api::LiteRtGetNumProfilerEvents(profiler, out))?;
        events.reserve(usize::try_from(count)?);
        api::LiteRtGetProfilerEvents(profiler, count, events.as_mut_ptr())?;
        events.set_len(usize::try_from(count)?);
    }
    events.retain(|event| event.kind == NODE_EVENT || DELEGATE_KERNEL_EVENTS.contains(&event.kind));
    let kernel = |event: ProfiledEvent| Kernel {
        // SAFETY: the profiler keeps its tags until it is started again.
        name: unsafe { owned_text(event.tag) },
        node: (event.kind == NODE_EVENT).then_some((event.subgraph as usize, event.node as usize)),
        ms: event.elapsed_us as f64 / 1e3,
    };
    Ok(events.into_iter().map(kernel).collect())
}
