//! Runs a program on a remote device, and tells its failure from the lab's.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use super::connection::{Connection, cannot};
use super::{logcat, upload};
use crate::device::disk::is_nearly_full;
use crate::device::out_of_memory::{PRINT_KILLS, VOLUNTEER};
use crate::device::place::{Finished, Launch, bad_affinity};
use crate::device::sensors;
use crate::fault::Fault;
use crate::fault::TICK;
use crate::parse::killed_for_memory_line;
use crate::record::Exit;
use crate::transport::{Event, Session, quote};

/// adb carries a command of about 60 kB; a longer script goes as a file.
const LONGEST_COMMAND: usize = 16_000;
/// How long a stopped program's remaining output is waited for.
const OUTPUT_GRACE: Duration = Duration::from_secs(5);
const NO_PROGRAM: i32 = 69;
/// The shell's own status for a program that it cannot start.
const NOT_EXECUTABLE: i32 = 126;
const BAD_AFFINITY: i32 = 70;
/// Follows the status of a program that the kernel killed for memory.
const FOR_MEMORY: &str = "for-memory";

/// `read_sensors` gives the output of a script and then the device's sensors.
pub fn launch(
    connection: &Connection,
    launch: &Launch,
    read_sensors: &(dyn Fn(&str) -> Option<String> + Sync),
) -> Result<Finished, Fault> {
    let number = fastrand::u32(..);
    let notes = quote(&format!("{}/launch-{number:08x}", connection.work));
    let mut script = script(connection, launch, &notes);
    if script.len() > LONGEST_COMMAND {
        let path = format!("{}/launch.sh", connection.work);
        upload::write(connection, script.as_bytes(), &path)?;
        script = format!(". {}", quote(&path));
    }
    let outputs = launch.create_outputs()?;
    let stalls = connection.stalls();
    let session = connection.start(&script)?;
    let memory = format!("read -r since pid <{notes} && grep VmRSS /proc/$pid/status 2>/dev/null");
    let read = || read_sensors(&memory);
    let (ended, trace) = sensors::traced(launch.trace_every, read, || {
        follow(connection, session, launch, outputs)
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
    let report = connection.run(
        "read how a launch ended",
        &format!(
            "{}
            {{ read -r since pid; read -r status; }} <{notes}; rm -f {notes}
            echo \"ended $pid $status\"; df -Pk {}; echo logcat:
            if command -v logcat >/dev/null; then [ \"$status\" != 137 ] || sleep 0.3; {}; fi; true",
            if shell_status.is_none() { connection.kill_script() } else { String::new() },
            quote(&connection.root),
            logcat::SCRIPT
        ),
    )?;
    let (report, log) = report.split_once("logcat:\n").unwrap_or((&report, ""));
    if is_nearly_full(report) {
        let reason = format!("No space left in {}", connection.root);
        return Err(cannot("finish a launch", &reason));
    }
    let ended = report.lines().find_map(|line| line.strip_prefix("ended "));
    let ended = ended.unwrap_or_default();
    let mut numbers = ended.split(' ').map(|number| number.parse::<u32>().ok());
    let pid = numbers.next().flatten();
    let status = numbers.next().flatten();
    let timed_out = shell_status.is_none();
    // A program waits when its output is not collected, so the delay may be the connection's.
    if timed_out && connection.stalls() != stalls {
        return Err(Fault::Lost("it froze during a launch".into()));
    }
    let exit = if timed_out {
        Exit::TimedOut
    } else {
        match status.map(u32::cast_signed) {
            Some(NOT_EXECUTABLE) => return Err(cannot_run()),
            // A shell reports a signal only as 128 plus its number.
            Some(status @ 129..=192) => Exit::Signal(status - 128),
            Some(status) => Exit::Code(status),
            None => {
                return Err(Fault::Lost(
                    "the shell that ran the program was ended".into(),
                ));
            }
        }
    };
    let mut logcat = Vec::new();
    if let Some(pid) = pid {
        logcat = logcat::about(pid, log.as_bytes());
        if ended.ends_with(FOR_MEMORY) {
            logcat.extend(killed_for_memory_line(pid).bytes());
        }
    }
    Ok(Finished {
        exit,
        pid,
        trace,
        logcat,
    })
}

/// The script leaves the start time, the pid and the status in `notes`, out of reach of whatever
/// the program prints. A watcher kills the process group as soon as we write to it or hang up.
fn script(connection: &Connection, launch: &Launch, notes: &str) -> String {
    let exports: String = (launch.env.iter())
        .map(|(name, value)| format!("export {}; ", quote(&format!("{name}={value}"))))
        .collect();
    let words = std::iter::once(&launch.program).chain(&launch.args);
    let words: Vec<_> = words.map(|word| quote(word)).collect();
    let taskset = |mask| format!("taskset {}", quote(mask));
    let pinned = launch.affinity.as_deref().map(taskset).unwrap_or_default();
    let has_one_log = launch.stdout == launch.log;
    let inner = format!(
        "echo \"$(date +%s) $$\" >{notes} || exit; {VOLUNTEER}; {exports}{}; exec {pinned} \"$@\"",
        connection.mark_processes()
    );
    format!(
        "cd {cwd} || exit 1
        case $(command -v {program}) in '') exit {NO_PROGRAM} ;; esac
        {pinned} true >/dev/null 2>&1 || exit {BAD_AFFINITY}
        exec 3<&0
        (trap '' HUP; read -r line <&3; kill -s KILL 0) >/dev/null 2>&1 &
        kills=$({PRINT_KILLS})
        sh -c {inner} sh {words} </dev/null 3<&- {merge}
        ended=$?
        [ $ended != 137 ] || [ \"$({PRINT_KILLS})\" = \"$kills\" ] || ended='137 {FOR_MEMORY}'
        echo $ended >>{notes}
        trap '' TERM; kill -s TERM 0",
        cwd = quote(&launch.cwd),
        program = words[0],
        inner = quote(&inner),
        words = words.join(" "),
        merge = if has_one_log { "2>&1" } else { "" },
    )
}

/// Copies the program's output, and gives its shell's status, or `None` if we stopped it at its deadline.
fn follow(
    connection: &Connection,
    mut session: Session,
    launch: &Launch,
    (mut stdout, mut log): (File, File),
) -> Result<Option<i32>, Fault> {
    let unwritable = |error| Fault::cannot_write(&launch.log, error);
    let began = Instant::now();
    let mut stopped = false;
    while began.elapsed().saturating_sub(launch.timeout) < OUTPUT_GRACE {
        connection.check_alive()?;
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
            session.send_line("stop");
            stopped = true;
        }
    }
    Ok(None)
}
