//! The time of each kernel, from the runtime's profiler.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use super::Outcome;
use super::library::{Handle, call, owned_text};
use super::litert::{Compiled, check, checked};
use super::timing::quantile;
use super::wire::Kernel;

/// The identifier of the options that switch the profiler on.
pub const OPTIONS: &str = "runtime_options_string";

const MOST_PASSES: usize = 15;
const ENOUGH_TIME: Duration = Duration::from_secs(3);

const NODE_EVENT: c_int = 2;
const DELEGATE_KERNEL_EVENTS: [c_int; 2] = [4, 8];

/// `ProfiledEventData`.
#[repr(C)]
struct Event {
    tag: *const c_char,
    kind: c_int,
    start_us: u64,
    elapsed_us: u64,
    memory: [usize; 6],
    node: u64,
    subgraph: u64,
    source: c_int,
}

/// The kernels of one inference in order, each with its median time over several.
pub fn kernels(compiled: &Compiled, infer: impl Fn() -> Outcome<f64>) -> Outcome<Vec<Kernel>> {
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

fn pass(compiled: &Compiled, infer: impl Fn() -> Outcome<f64>) -> Outcome<Vec<Kernel>> {
    let (library, compiled) = compiled.parts();
    let (mut profiler, mut count) = (null_mut(), 0);
    let mut events = Vec::<Event>::new();
    // SAFETY: the handles are live, `Event` has the runtime's layout, and the runtime fills in
    // all `count` of them.
    unsafe {
        checked!(library, LiteRtCompiledModelGetProfiler(compiled => Handle, &mut profiler => *mut Handle));
        checked!(library, LiteRtStartProfiler(profiler => Handle));
        infer()?;
        checked!(library, LiteRtGetNumProfilerEvents(profiler => Handle, &mut count => *mut c_int));
        events.reserve(usize::try_from(count)?);
        checked!(library, LiteRtGetProfilerEvents(profiler => Handle, count => c_int, events.as_mut_ptr() => *mut Event));
        events.set_len(usize::try_from(count)?);
    }
    events.retain(|event| event.kind == NODE_EVENT || DELEGATE_KERNEL_EVENTS.contains(&event.kind));
    let kernel = |event: Event| Kernel {
        // SAFETY: the profiler keeps its tags until it is started again.
        name: unsafe { owned_text(event.tag) },
        node: (event.kind == NODE_EVENT).then_some((event.subgraph as usize, event.node as usize)),
        ms: event.elapsed_us as f64 / 1e3,
    };
    Ok(events.into_iter().map(kernel).collect())
}
