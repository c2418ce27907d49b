//! What the operating system knows about this process.
#![allow(unsafe_code)]

/// The most memory ever resident, in MiB. Memory that a driver keeps for a GPU or NPU is not in it.
#[cfg(not(target_os = "macos"))]
pub fn peak_memory_mb() -> Option<f64> {
    // Not getrusage: its peak survives exec, so it would count the parent's memory.
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kib: f64 = line.split_whitespace().next()?.parse().ok()?;
    Some(kib / 1024.0)
}

/// The most memory ever resident, in MiB.
#[cfg(target_os = "macos")]
pub fn peak_memory_mb() -> Option<f64> {
    // SAFETY: all zeros is a valid `rusage`, and the call only writes to it.
    let (status, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_SELF, &mut usage), usage)
    };
    (status == 0).then_some(usage.ru_maxrss as f64 / 1_048_576.0)
}

/// Skips the runtime's static destructors, which are slow and race with its threads.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: flushing every C stream and ending the process have no preconditions.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}
