//! What the operating system knows about this process.
#![allow(unsafe_code)]

use std::path::Path;

fn status_field(process: &Path, key: &str) -> Option<String> {
    let status = std::fs::read_to_string(process.join("status")).ok()?;
    Some(
        status
            .lines()
            .find_map(|line| line.strip_prefix(key))?
            .trim()
            .to_owned(),
    )
}

/// The CPUs that any of its threads may use, as a hexadecimal mask, unless that is all of them.
/// A runtime may widen the mask that the process was started with.
pub fn affinity() -> Option<String> {
    let threads = std::fs::read_dir("/proc/self/task").ok()?.flatten();
    let masks = threads.filter_map(|thread| {
        let digits = status_field(&thread.path(), "Cpus_allowed:")?.replace(',', "");
        u128::from_str_radix(&digits, 16).ok()
    });
    let mask = masks.reduce(|all, mask| all | mask)?;
    // SAFETY: the call has no preconditions.
    let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    (libc::c_long::from(mask.count_ones() as u8) < online).then(|| format!("{mask:x}"))
}

/// The most memory ever resident, in MiB. Memory that a driver keeps for a GPU or NPU is not in it.
#[cfg(not(target_os = "macos"))]
pub fn peak_memory_mb() -> Option<f64> {
    // Not getrusage: its peak survives exec, so it would count the parent's memory.
    let line = status_field(Path::new("/proc/self"), "VmHWM:")?;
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

/// The runtime registers for memory barriers when it first tokenises a prompt, and the kernel then
/// makes it wait 10 to 25 ms. Asking earlier, on another thread, spares that wait.
pub fn register_for_barriers() {
    #[cfg(target_os = "linux")]
    std::thread::spawn(|| {
        let command = libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ;
        // SAFETY: the call takes no pointers, and the runtime repeats it if it fails.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) }
    });
}

/// Skips the runtime's static destructors, which are slow and race with its threads.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: flushing every C stream and ending the process have no preconditions.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}
