//! The kernel's killer of processes, for when memory runs out.
//!
//! Android's own lmkd ends only apps, and only root may read the kernel's log. What remains to show
//! such a kill is the kernel's count of them.

/// A shell command that makes its process the kernel's first choice. adbd protects every shell, so
/// without it a model that is too large would get the user's apps killed instead.
pub const VOLUNTEER: &str = "{ echo 1000 >/proc/$$/oom_score_adj; } 2>/dev/null";

/// A shell command that prints the count, or nothing before Linux 4.13.
pub const PRINT_KILLS: &str = "grep oom_kill /proc/vmstat 2>/dev/null";

/// The same count for this computer.
pub fn kills_here() -> Option<u64> {
    let counters = std::fs::read_to_string("/proc/vmstat").ok()?;
    let mut lines = counters.lines();
    lines.find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

#[cfg(test)]
mod tests {
    #[test]
    #[cfg(target_os = "linux")]
    fn the_program_that_replaces_the_shell_inherits_the_score() {
        let script = format!("{}; exec cat /proc/self/oom_score_adj", super::VOLUNTEER);
        let said = std::process::Command::new("sh")
            .args(["-c", &script])
            .output();
        assert_eq!(said.unwrap().stdout, b"1000\n");
    }
}
