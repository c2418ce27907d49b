//! How a process ended, as a shell, a capturing script or Android tells it.

use super::Facts;
use super::message::{Message, find_words};
use super::numbers::{count, count_after};
use crate::record::{Evidence, Exit};

/// A shell's or a script's last word on the process above it.
pub fn read(message: &Message, facts: &mut Facts) -> Option<()> {
    const STATUS: [&str; 5] = ["EXIT_CODE=", "EXIT=", "exit=", "exit code: ", "Exit code: "];
    const SIGNALS: [(&str, i32); 5] = [
        ("Segmentation fault", libc::SIGSEGV),
        ("Aborted", libc::SIGABRT),
        ("Killed", libc::SIGKILL),
        ("Illegal instruction", libc::SIGILL),
        ("Bus error", libc::SIGBUS),
    ];
    let text = message.text;
    // A script's shell says `run.sh: line 3: 123 Killed  command`.
    const LINE: &str = ": line ";
    let place = (message.level.is_none()).then(|| find_words!(text, LINE));
    let after_place = place.flatten().map(|at| &text[at + LINE.len()..]);
    let job = after_place.map(|rest| rest.trim_start_matches(|it: char| !it.is_alphabetic()));
    let exit = if let Some(code) = STATUS.iter().find_map(|label| message.after(label)) {
        match code.parse().ok()? {
            124 => Exit::TimedOut,
            code => Exit::Code(code),
        }
    } else {
        let (_, signal) = SIGNALS.iter().find(|(name, _)| match job {
            Some(job) => job.starts_with(name),
            None => matches!(
                message.after(name),
                Some("" | " (core dumped)" | ": 6" | ": 9" | ": 11")
            ),
        })?;
        Exit::Signal(*signal)
    };
    // A script may carry on after a crash, and end well.
    if exit != Exit::Code(0) || facts.exit.is_none() {
        facts.exit = Some(exit);
        facts.exit_line = Some(message.evidence());
    }
    Some(())
}

const KERNEL_KILL: &str = "Out of memory: Killed process ";

/// Only root can read the kernel's own line, so we add this one to a launch's logcat.
pub fn killed_for_memory_line(pid: u32) -> String {
    format!("{KERNEL_KILL}{pid}: bench saw SIGKILL, and a rise of oom_kill in /proc/vmstat\n")
}

/// A death that the system logged. Its victim may be any process on the device.
pub struct Death {
    pub pid: u32,
    pub name: Option<String>,
    signal: i32,
    for_memory: bool,
    line: Evidence,
}

impl Death {
    #[inline]
    pub fn of(message: &Message) -> Option<Self> {
        let first = message.text.as_bytes().first()?;
        matches!(first, b'K' | b'l' | b'O' | b'F' | b'P').then(|| Self::read(message))?
    }

    fn read(message: &Message) -> Option<Self> {
        let text = message.text;
        let killed = (text.strip_prefix("lowmemorykiller: ").unwrap_or(text)).strip_prefix("Kill");
        let (pid, name, signal, for_memory) = if let Some(rest) = killed {
            let rest = rest.strip_prefix(" '").or(rest.strip_prefix("ing '"))?;
            let (name, rest) = rest.split_once("' (")?;
            if !rest.contains("to free") {
                return None;
            }
            (count(rest)?.0, Some(name), libc::SIGKILL, true)
        } else if let Some(rest) = text.strip_prefix(KERNEL_KILL) {
            let (pid, rest) = count(rest)?;
            (pid, bracketed(rest), libc::SIGKILL, true)
        } else if let Some(rest) = text.strip_prefix("Fatal signal ") {
            // In a log without process ids, it is read as a line of the one process there.
            let writer = message.pid?;
            let victim = (rest.rsplit_once(", pid ")).and_then(|(_, victim)| count(victim));
            let pid = victim.map_or(writer, |(pid, _)| pid);
            let name = victim.and_then(|(_, rest)| bracketed(rest));
            (pid, name, count(rest)?.0.try_into().ok()?, false)
        } else {
            let (pid, rest) = count(text.strip_prefix("Process ")?)?;
            let signal = count_after(rest, " exited due to signal ")?;
            (pid, None, signal.try_into().ok()?, false)
        };
        Some(Self {
            pid,
            name: name.map(str::to_owned),
            signal,
            for_memory,
            line: message.evidence(),
        })
    }

    pub fn line_number(&self) -> u64 {
        self.line.line.unwrap_or_default()
    }

    /// An app that is killed some time after its result did not fail.
    pub fn is_kill(&self) -> bool {
        self.signal == libc::SIGKILL
    }

    pub fn add_to(self, facts: &mut Facts) {
        if self.for_memory {
            facts.errors.out_of_memory = Some(self.line.clone());
        }
        if facts.exit != Some(Exit::TimedOut) {
            facts.exit = Some(Exit::Signal(self.signal));
        }
        facts.exit_line.get_or_insert(self.line);
    }
}

fn bracketed(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}
