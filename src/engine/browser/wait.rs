//! Waits for a page's end, and tells the model's failure from the lab's.

use std::fs::OpenOptions;
use std::io::Write;
use std::time::{Duration, Instant};

use super::server::{PageEvent, Server};
use crate::device::{Device, Finished, Launch};
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::fault::TICK;
use crate::parse::TAB_VANISHED_LINE;
use crate::record::{Exit, TracePoint};

/// The browser has the launch's time limit to open the page, kept within these bounds. The model's
/// time starts only then, so that a slow browser is not held against the model.
const SHORTEST_START_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_START_LIMIT: Duration = Duration::from_secs(90);
/// A browser that does not answer for this long after a launch's deadline is frozen.
const ROLL_CALL_LIMIT: Duration = Duration::from_secs(10);
/// We kill the browser once its tab has gone. The lab repeats a killed launch, so the model is not
/// blamed for a tab that somebody closed.
const TAB_VANISHED: Exit = Exit::Signal(libc::SIGKILL);
const WAS_HIDDEN: &str = "the page was hidden during a launch, which slows it down; keep the screen on and unlocked, with Chrome in front";

/// A browser that has been given the page's address. Dropping it stops the browser.
pub trait Running {
    /// What the user should do if the page does not open.
    fn remedy(&self) -> &'static str;

    /// The browser's last message, if it is known to have exited.
    fn exit_message(&self) -> Option<String> {
        None
    }
}

pub fn until_open(
    server: &Server,
    browser: &dyn Running,
    launch: &Launch,
    cancel: &Cancel,
) -> Result<(), Fault> {
    let began = Instant::now();
    let limit = launch
        .timeout
        .clamp(SHORTEST_START_LIMIT, LONGEST_START_LIMIT);
    // The page asks for nothing of the launch before it has sent `Opened`.
    while !matches!(server.events.recv_timeout(TICK), Ok(PageEvent::Opened)) {
        cancel.check()?;
        let trouble = match browser.exit_message() {
            Some(message) => format!("exited before it opened the page ({message})"),
            None if began.elapsed() <= limit => continue,
            None => format!("did not open the page in {} s", limit.as_secs()),
        };
        let remedy = browser.remedy();
        return Err(Fault::Unusable(format!("the browser {trouble}; {remedy}")));
    }
    Ok(())
}

/// `None`: the browser has no WebGPU adapter.
pub fn until_end(
    server: &Server,
    device: &Device,
    launch: &Launch,
    cancel: &Cancel,
) -> Result<Option<Finished>, Fault> {
    let opened = Instant::now();
    let mut trace = Vec::<TracePoint>::new();
    let exit = loop {
        cancel.check()?;
        match server.events.recv_timeout(TICK) {
            Ok(PageEvent::Done) => break Exit::Code(0),
            Ok(PageEvent::Failed) => break Exit::Code(1),
            // Chrome reloads a crashed tab when it can.
            Ok(PageEvent::Vanished | PageEvent::Opened) => break TAB_VANISHED,
            Ok(PageEvent::NoWebgpu) => return Ok(None),
            Ok(PageEvent::Hidden) => return Err(Fault::Unusable(WAS_HIDDEN.into())),
            Ok(PageEvent::FileError(error)) => {
                return Err(Fault::Unusable(format!("cannot serve the page's {error}")));
            }
            Err(_) if opened.elapsed() > launch.timeout => break Exit::TimedOut,
            Ok(PageEvent::Alive) | Err(_) => {}
        }
        let seconds = opened.elapsed().as_millis() as f64 / 1000.0;
        let last = trace.last().map_or(0.0, |point| point.seconds);
        if (launch.trace_every).is_some_and(|period| seconds >= last + period.as_secs_f64()) {
            trace.push(TracePoint {
                seconds,
                rss_mb: None,
                health: device.health()?,
            });
        }
    };
    if !matches!(exit, Exit::Code(_)) {
        // A pulled cable also closes the page's connections.
        device.health()?;
    }
    if exit == Exit::TimedOut && is_frozen(server, cancel)? {
        return Err(Fault::Disturbed("the browser froze during a launch".into()));
    }
    if exit == TAB_VANISHED {
        let log = OpenOptions::new().append(true).open(&launch.log);
        (log.and_then(|mut log| writeln!(log, "{TAB_VANISHED_LINE}")))
            .map_err(|error| Fault::on_host("write the page's log", error))?;
    }
    Ok(Some(Finished {
        exit,
        pid: None,
        trace,
        logcat: Vec::new(),
    }))
}

/// Only a browser that still answers shows that it was the model that took too long.
fn is_frozen(server: &Server, cancel: &Cancel) -> Result<bool, Fault> {
    server.call_roll();
    let asked = Instant::now();
    while asked.elapsed() < ROLL_CALL_LIMIT {
        cancel.check()?;
        if server.events.recv_timeout(TICK).is_ok() {
            return Ok(false);
        }
    }
    Ok(true)
}
