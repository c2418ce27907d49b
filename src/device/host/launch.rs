//! Runs a program on this computer.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::device::place::{Finished, Launch, bad_affinity};
use crate::device::{out_of_memory, sensors};
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::fault::TICK;
use crate::parse::{killed_for_memory_line, prepare_searches};
use crate::record::Exit;
use crate::transport::local::Tethered;

pub fn launch(launch: &Launch, cancel: &Cancel) -> Result<Finished, Fault> {
    cancel.check()?;
    let (stdout, log) = launch.create_outputs()?;
    let mut command = command(launch)?;
    command.args(&launch.args).envs(launch.env.iter().cloned());
    command.current_dir(&launch.cwd).stdout(stdout).stderr(log);
    let earlier_kills = out_of_memory::kills_here();
    let child = Tethered::spawn(&mut command)
        .map_err(|error| Fault::on_host(format_args!("start {}", launch.program), error))?;
    // This ends long before the program has loaded its runtime, so nothing timed is disturbed.
    prepare_searches();
    let status_file = format!("/proc/{}/status", child.pid());
    let status = || std::fs::read_to_string(&status_file).unwrap_or_default();
    let read = || Some(sensors::read_here() + &status());
    let work = || wait(&child, launch.timeout, cancel);
    let (exit, trace) = sensors::traced(launch.trace_every, read, work);
    let exit = exit?;
    let mut logcat = Vec::new();
    if exit == Exit::Signal(libc::SIGKILL) && out_of_memory::kills_here() != earlier_kills {
        logcat.extend(killed_for_memory_line(child.pid()).bytes());
    }
    Ok(Finished {
        exit,
        pid: Some(child.pid()),
        trace,
        logcat,
    })
}

fn command(launch: &Launch) -> Result<Command, Fault> {
    let Some(mask) = &launch.affinity else {
        return Ok(Command::new(&launch.program));
    };
    // The mask is tried first, or its failure would look like the model's.
    let tried = Command::new("taskset").args([mask, "true"]).output();
    if !tried.is_ok_and(|tried| tried.status.success()) {
        return Err(bad_affinity(mask));
    }
    let mut taskset = Command::new("taskset");
    taskset.args([mask, &launch.program]);
    Ok(taskset)
}

fn wait(child: &Tethered, timeout: Duration, cancel: &Cancel) -> Result<Exit, Fault> {
    let began = Instant::now();
    loop {
        let ended = child.wait(TICK);
        let ended = ended.map_err(|error| Fault::on_host("wait for the runner", error))?;
        cancel.check()?;
        match ended.map(|status| (status.code(), status.signal())) {
            Some((Some(code), _)) => return Ok(Exit::Code(code)),
            Some((None, signal)) => return Ok(Exit::Signal(signal.unwrap_or_default())),
            None if began.elapsed() >= timeout => return Ok(Exit::TimedOut),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn run(script: &str, timeout: Duration) -> (Finished, String) {
        let work = tempfile::tempdir().unwrap();
        let log = work.path().join("log");
        let shell = Launch {
            program: "/bin/sh".into(),
            args: vec!["-c".into(), script.into()],
            env: vec![("WORD".into(), "a b".into())],
            cwd: work.path().display().to_string(),
            affinity: None,
            timeout,
            trace_every: Some(TICK),
            log: log.clone(),
            stdout: log.clone(),
        };
        let finished = launch(&shell, &Cancel::default()).unwrap();
        (finished, fs::read_to_string(log).unwrap())
    }

    #[test]
    fn both_streams_and_the_real_status_come_back() {
        let script = "cat; echo \"$WORD\"; echo two >&2; echo three; exit 139";
        let (finished, log) = run(script, Duration::MAX);
        assert_eq!(finished.exit, Exit::Code(139));
        assert_eq!(log, "a b\ntwo\nthree\n");
        let (killed, _) = run("kill -s KILL $$", Duration::MAX);
        assert_eq!(killed.exit, Exit::Signal(9));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_timeout_ends_the_grandchildren_too() {
        let (finished, log) = run("sleep 600 & echo $!; wait", Duration::from_secs(1));
        assert_eq!(finished.exit, Exit::TimedOut);
        assert!(finished.trace.iter().any(|point| point.rss_mb > Some(0.0)));
        let command_line = format!("/proc/{}/cmdline", log.trim());
        let is_alive = || fs::read(&command_line).is_ok_and(|words| !words.is_empty());
        assert!((0..200).any(|_| !is_alive() || Cancel::default().sleep(TICK).is_err()));
    }
}
