//! A `bench` that is still at work, and the processes around it.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Command, Stdio};

use super::Ran;
use super::rig::eventually;

pub struct Running {
    child: Child,
    progress: Lines<BufReader<ChildStderr>>,
    heard: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .env("BENCH_VERBOSE", "1")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let progress = BufReader::new(child.stderr.take().unwrap()).lines();
        Self {
            child,
            progress,
            heard: String::new(),
        }
    }

    /// The next line of progress.
    pub fn line(&mut self) -> Option<String> {
        let line = self.progress.next()?.unwrap();
        self.heard += &format!("{line}\n");
        Some(line)
    }

    #[track_caller]
    pub fn until(&mut self, text: &str) {
        while let Some(line) = self.line() {
            if line.contains(text) {
                return;
            }
        }
        panic!("no {text:?} in\n{}", self.heard);
    }

    pub fn signal(&self, name: &str) {
        signal(self.child.id(), name);
    }

    /// Waits until a runner has started, and sends it the signal.
    pub fn signal_runner(&self, name: &str) {
        // Inside the rig every process is the test's own. Outside it, only our children are.
        let is_in_rig = std::env::var_os("RIG").is_some();
        let parent = format!("PPid:\t{}\n", self.child.id());
        let has = |pid: u32, file: &str, text: &str| {
            std::fs::read_to_string(format!("/proc/{pid}/{file}"))
                .is_ok_and(|all| all.contains(text))
        };
        let is_runner = |&pid: &u32| {
            (is_in_rig || has(pid, "status", &parent))
                && has(pid, "status", "Name:\tbench-runner\n")
        };
        let send = |pid: u32| {
            let kill = format!("kill -s {name} {pid}");
            Ran::of(Command::new("sh").args(["-c", &kill])).status == Some(0)
        };
        eventually("a runner starts, or bench ends", || {
            let mut pids = processes("__runner").into_iter().map(|(pid, _)| pid);
            pids.find(is_runner).is_some_and(send) || has(self.child.id(), "status", "State:\tZ")
        });
    }

    pub fn finish(mut self) -> Ran {
        while self.line().is_some() {}
        let output = self.child.wait_with_output().unwrap();
        Ran {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: self.heard,
        }
    }
}

pub fn signal(pid: u32, name: &str) {
    Ran::of(Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")])).exits(0);
}

/// The pid and command line of each process whose command line holds `text`.
pub fn processes(text: &str) -> Vec<(u32, String)> {
    let all = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| {
            let words = std::fs::read(entry.path().join("cmdline")).ok()?;
            Some((
                entry.file_name().to_str()?.parse().ok()?,
                String::from_utf8_lossy(&words).replace('\0', " "),
            ))
        });
    all.filter(|(_, line): &(u32, String)| line.contains(text))
        .collect()
}
