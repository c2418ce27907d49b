//! Runs a program on a remote device, and tells its failure from the lab's.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use super::remote::{MARK, Remote};
use super::{Finished, Launch, NEARLY_FULL, Place, free_bytes, logcat, sensors};
use crate::record::Exit;
use crate::transport::{Event, Fault, Session, TICK, quote};

/// adb carries a command of about 60 kB; a longer script goes as a file.
const LONGEST_COMMAND: usize = 16_000;
/// How long a stopped program's remaining output is waited for.
const LAST_WORDS: Duration = Duration::from_secs(5);
const NO_PROGRAM: i32 = 69;
/// The shell's own status for a program that it cannot start.
const NOT_EXECUTABLE: i32 = 126;
const BAD_AFFINITY: i32 = 70;

/// The files for standard output and standard error.
pub fn create_outputs(launch: &Launch) -> Result<(File, File), Fault> {
    let create = || {
        let log = File::create(&launch.log)?;
        let stdout = if launch.stdout == launch.log {
            log.try_clone()
        } else {
            File::create(&launch.stdout)
        };
        Ok((stdout?, log))
    };
    create().map_err(|error| Fault::on_host(format_args!("write {}", launch.log.display()), error))
}

pub fn bad_affinity(mask: &str) -> Fault {
    Fault::Unusable(format!(
        "`taskset {mask}` fails there; correct or remove `affinity` in the profile"
    ))
}

pub fn launch(remote: &Remote, launch: &Launch) -> Result<Finished, Fault> {
    let notes = quote(&format!("{}/launch-{:08x}", remote.work, fastrand::u32(..)));
    let mut script = script(remote, launch, &notes);
    if script.len() > LONGEST_COMMAND {
        let path = format!("{}/launch.sh", remote.work);
        remote.write(&path, script.as_bytes())?;
        script = format!(". {}", quote(&path));
    }
    let outputs = create_outputs(launch)?;
    let stalls = remote.stalls();
    let session = remote.start(&script)?;
    let memory = format!(
        "read -r since pid <{notes} && grep VmRSS /proc/$pid/status 2>/dev/null\n{}",
        sensors::script()
    );
    let read = || remote.run("read its sensors", &memory).ok();
    let (ended, trace) = sensors::traced(launch.trace_every, read, || {
        follow(remote, session, launch, outputs)
    });
    let shell_status = ended?;
    let cannot_run = || {
        Fault::Unusable(format!(
            "cannot run {}: it is missing, built for another platform, or on a disk that forbids programs",
            launch.program
        ))
    };
    match (shell_status, &launch.affinity) {
        (Some(NO_PROGRAM), _) => return Err(cannot_run()),
        (Some(BAD_AFFINITY), Some(mask)) => return Err(bad_affinity(mask)),
        _ => {}
    }

    // The low-memory killer writes its line after the kill.
    let report = remote.run(
        "read how a launch ended",
        &format!(
            "{}
            {{ read -r since pid; read -r status; }} <{notes}; rm -f {notes}
            echo \"ended $pid $status\"; df -Pk {}; echo logcat:
            if command -v logcat >/dev/null; then [ \"$status\" != 137 ] || sleep 0.3; {}; fi; true",
            if shell_status.is_none() { remote.kill_script() } else { String::new() },
            quote(&remote.root),
            logcat::SCRIPT
        ),
    )?;
    let (report, log) = report.split_once("logcat:\n").unwrap_or((&report, ""));
    if free_bytes(report).is_some_and(|free| free < NEARLY_FULL) {
        return Err(remote.cannot(
            "finish a launch",
            &format!("No space left in {}", remote.root),
        ));
    }
    let mut numbers = report
        .lines()
        .find_map(|line| line.strip_prefix("ended "))
        .unwrap_or_default()
        .split(' ')
        .map(|number| number.parse::<u32>().ok());
    let (pid, status) = (numbers.next().flatten(), numbers.next().flatten());
    let exit = match status.map(u32::cast_signed) {
        // A program waits when its output is not collected, so the delay may be the connection's.
        _ if shell_status.is_none() && remote.stalls() != stalls => {
            return Err(Fault::Lost("it froze during a launch".into()));
        }
        _ if shell_status.is_none() => Exit::TimedOut,
        Some(NOT_EXECUTABLE) => return Err(cannot_run()),
        // All that a shell tells of a signal.
        Some(status @ 129..=192) => Exit::Signal(status - 128),
        Some(status) => Exit::Code(status),
        None => {
            return Err(Fault::Lost(
                "the shell that ran the program was ended".into(),
            ));
        }
    };
    let logcat = pid
        .map(|pid| logcat::about(pid, log.as_bytes()))
        .unwrap_or_default();
    Ok(Finished {
        exit,
        pid,
        trace,
        logcat,
    })
}

/// The script leaves the start time, the pid and the status in `notes`, out of reach of whatever
/// the program prints. A watcher kills the process group as soon as we write to it or hang up.
fn script(remote: &Remote, launch: &Launch, notes: &str) -> String {
    let variables = launch
        .env
        .iter()
        .map(|(name, value)| (name.as_str(), value))
        .chain([(MARK, &remote.root)]);
    let variables: Vec<_> = variables
        .map(|(name, value)| quote(&format!("{name}={value}")))
        .collect();
    let words: Vec<_> = std::iter::once(&launch.program)
        .chain(&launch.args)
        .map(|word| quote(word))
        .collect();
    let pinned = launch
        .affinity
        .as_ref()
        .map(|mask| format!("taskset {}", quote(mask)))
        .unwrap_or_default();
    let inner = format!(
        "echo \"$(date +%s) $$\" >{notes} || exit; export {}; exec {pinned} \"$@\"",
        variables.join(" ")
    );
    format!(
        "cd {cwd} || exit 1
        case $(command -v {program}) in '') exit {NO_PROGRAM} ;; esac
        {pinned} true >/dev/null 2>&1 || exit {BAD_AFFINITY}
        exec 3<&0
        (trap '' HUP; read -r line <&3; kill -s KILL 0) >/dev/null 2>&1 &
        sh -c {inner} sh {words} </dev/null 3<&- {merge}
        echo $? >>{notes}
        trap '' TERM; kill -s TERM 0",
        cwd = quote(&launch.cwd),
        program = words[0],
        inner = quote(&inner),
        words = words.join(" "),
        merge = if launch.stdout == launch.log {
            "2>&1"
        } else {
            ""
        },
    )
}

/// Copies the program's output, and gives its shell's status, or `None` if we stopped it at its deadline.
fn follow(
    remote: &Remote,
    mut session: Session,
    launch: &Launch,
    (mut stdout, mut log): (File, File),
) -> Result<Option<i32>, Fault> {
    let unwritable = |error| Fault::on_host(format_args!("write {}", launch.log.display()), error);
    let began = Instant::now();
    let mut stopped = false;
    while began.elapsed().saturating_sub(launch.timeout) < LAST_WORDS {
        remote.check_alive()?;
        match session.next(TICK) {
            Ok(Some(Event::Stdout(bytes))) => stdout.write_all(&bytes).map_err(unwritable)?,
            Ok(Some(Event::Stderr(bytes))) => log.write_all(&bytes).map_err(unwritable)?,
            // To ssh, a shell that is killed looks like a lost connection.
            Ok(Some(Event::Exit(_))) | Err(_) if stopped => break,
            Ok(Some(Event::Exit(status))) => return Ok(Some(status)),
            Err(fault) => return Err(fault),
            Ok(None) => {}
        }
        if !stopped && began.elapsed() >= launch.timeout {
            session.say("stop");
            stopped = true;
        }
    }
    Ok(None)
}
