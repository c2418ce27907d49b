//! Waits for a page's end, and tells the model's failure from the lab's.

use std::fs::OpenOptions;
use std::io::Write;
use std::time::{Duration, Instant};

use super::server::{PageEvent, Server};
use crate::device::{Device, Finished, Launch};
use crate::parse::TAB_VANISHED_LINE;
use crate::record::{Exit, TracePoint};
use crate::transport::{Cancel, Fault, TICK};

/// The browser gets the launch's time limit to open the page, kept within these bounds. That limit
/// then begins anew, so that a slow browser is not held against the model.
const START_LIMITS: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(90)];
/// What we do to the browser once its tab has gone. The lab repeats a killed launch, so the model is
/// not blamed for a tab that somebody closed.
const TAB_VANISHED: Exit = Exit::Signal(libc::SIGKILL);

pub struct Watch<'a> {
    pub server: &'a Server,
    pub device: &'a Device,
    pub launch: &'a Launch,
    pub cancel: &'a Cancel,
    /// What the user should do if the page does not open.
    pub remedy: &'static str,
}

impl Watch<'_> {
    /// `exit_message` says why the browser has exited, if it has.
    /// `None`: the browser has no WebGPU adapter.
    pub fn until_end(
        &self,
        exit_message: &dyn Fn() -> Option<String>,
    ) -> Result<Option<Finished>, Fault> {
        let (asked, mut opened, mut trace) = (Instant::now(), None::<Instant>, Vec::new());
        let unusable = |reason: String| Err(Fault::Unusable(reason));
        let remedy = self.remedy;
        let start_limit = self.launch.timeout.clamp(START_LIMITS[0], START_LIMITS[1]);
        let exit = loop {
            self.cancel.check()?;
            match self.server.events.recv_timeout(TICK) {
                Ok(PageEvent::Opened) if opened.is_none() => opened = Some(Instant::now()),
                Ok(PageEvent::Done) => break Exit::Code(0),
                Ok(PageEvent::Failed) => break Exit::Code(1),
                // Chrome reloads a crashed tab when it can.
                Ok(PageEvent::Vanished | PageEvent::Opened) => break TAB_VANISHED,
                Ok(PageEvent::NoWebgpu) => return Ok(None),
                Ok(PageEvent::Hidden) => {
                    return unusable("the page was hidden during a launch, which slows it down; keep the screen on and unlocked, with Chrome in front".to_owned());
                }
                Ok(PageEvent::FileError(error)) => {
                    return unusable(format!("cannot serve the page's {error}"));
                }
                Err(_) => {}
            }
            match opened {
                Some(opened) if opened.elapsed() > self.launch.timeout => break Exit::TimedOut,
                Some(opened) => self.trace(opened, &mut trace)?,
                None if asked.elapsed() > start_limit => {
                    let seconds = start_limit.as_secs();
                    return unusable(format!(
                        "the browser did not open the page in {seconds} s; {remedy}"
                    ));
                }
                None => {
                    if let Some(message) = exit_message() {
                        return unusable(format!(
                            "the browser exited before it opened the page ({message}); {remedy}"
                        ));
                    }
                }
            }
        };
        if !matches!(exit, Exit::Code(_)) {
            // A pulled cable also closes the page's connections.
            self.device.health()?;
        }
        if exit == TAB_VANISHED {
            let log = OpenOptions::new().append(true).open(&self.launch.log);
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

    fn trace(&self, opened: Instant, trace: &mut Vec<TracePoint>) -> Result<(), Fault> {
        let seconds = opened.elapsed().as_millis() as f64 / 1000.0;
        let last = trace.last().map_or(0.0, |point| point.seconds);
        if (self.launch.trace_every).is_some_and(|period| seconds >= last + period.as_secs_f64()) {
            trace.push(TracePoint {
                seconds,
                rss_mb: None,
                health: self.device.health()?,
            });
        }
        Ok(())
    }
}
