//! A running script, seen as a stream of events, so that no wait on it is without a deadline.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use crate::fault::Fault;
use crate::fault::TICK;

/// What a script did next.
#[derive(Debug)]
pub enum Event {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// Always the last.
    Exit(i32),
}

pub(super) type Sink = SyncSender<Result<Event, Fault>>;

/// All that a finished script printed.
#[derive(Debug, Default)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A running script. Dropping the session closes the script's standard input.
pub struct Session {
    events: Receiver<Result<Event, Fault>>,
    stdin: Box<dyn Write + Send>,
}

impl Session {
    /// The channel is short, so that memory stays flat however much a script prints.
    pub(super) fn new(stdin: impl Write + Send + 'static) -> (Self, Sink) {
        let (sink, events) = sync_channel(8);
        let stdin = Box::new(stdin);
        (Self { events, stdin }, sink)
    }

    /// Runs a program of this computer, out of the terminal's reach: we end it, not Ctrl-C.
    /// `conclude` is given its status and the end of its standard error.
    pub(super) fn spawn(
        mut command: Command,
        conclude: impl FnOnce(ExitStatus, &str) -> Result<i32, Fault> + Send + 'static,
    ) -> std::io::Result<Self> {
        let (stdin, to_stdin) = std::io::pipe()?;
        let (from_stdout, stdout) = std::io::pipe()?;
        let (from_stderr, stderr) = std::io::pipe()?;
        command
            .stdin(stdin)
            .stdout(stdout)
            .stderr(Stdio::from(stderr));
        let mut child = command.process_group(0).spawn()?;
        drop(command);
        let (session, sink) = Self::new(to_stdin);
        std::thread::spawn(move || {
            let stderr_tail = std::thread::scope(|scope| {
                scope.spawn(|| forward(from_stdout, &sink, Event::Stdout));
                forward(from_stderr, &sink, Event::Stderr)
            });
            let ended = child
                .wait()
                .map_err(|error| Fault::on_host("wait for a program", error));
            let stderr_tail = String::from_utf8_lossy(&stderr_tail);
            let _ = sink.send(
                ended
                    .and_then(|status| conclude(status, stderr_tail.trim()))
                    .map(Event::Exit),
            );
        });
        Ok(session)
    }

    /// Writes a line to the script. If it has gone, the next event says why.
    pub fn send_line(&mut self, line: &str) {
        let _ = self.stdin.write_all(format!("{line}\n").as_bytes());
    }

    /// Streams `source` to the script and closes its standard input.
    pub(super) fn feed(&mut self, source: &mut dyn Read) -> std::io::Result<u64> {
        let mut stdin = std::mem::replace(&mut self.stdin, Box::new(std::io::sink()));
        std::io::copy(
            &mut std::io::BufReader::with_capacity(1 << 16, source),
            &mut stdin,
        )
    }

    /// The next event, or `None` if there is none within `timeout`.
    pub fn next(&self, timeout: Duration) -> Result<Option<Event>, Fault> {
        match self.events.recv_timeout(timeout) {
            Ok(event) => event.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(Fault::Lost("the connection closed".into())),
        }
    }

    /// The next event. `limit` bounds the silence, and `check_alive` may end the wait sooner.
    pub fn wait(
        &self,
        limit: Duration,
        check_alive: &dyn Fn() -> Result<(), Fault>,
    ) -> Result<Event, Fault> {
        let began = Instant::now();
        loop {
            check_alive()?;
            if let Some(event) = self.next(TICK)? {
                return Ok(event);
            }
            if began.elapsed() > limit {
                return Err(Fault::Lost(format!("no answer in {} s", limit.as_secs())));
            }
        }
    }

    /// Waits for the script's end.
    pub fn finish(
        self,
        limit: Duration,
        check_alive: &dyn Fn() -> Result<(), Fault>,
    ) -> Result<Output, Fault> {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        loop {
            match self.wait(limit, check_alive)? {
                Event::Stdout(bytes) => stdout.extend(bytes),
                Event::Stderr(bytes) => stderr.extend(bytes),
                Event::Exit(status) => {
                    return Ok(Output {
                        status,
                        stdout: String::from_utf8_lossy(&stdout).into_owned(),
                        stderr: String::from_utf8_lossy(&stderr).into_owned(),
                    });
                }
            }
        }
    }
}

/// Passes a stream on until it ends or nobody listens, and returns its last piece.
fn forward(mut stream: impl Read, sink: &Sink, event: fn(Vec<u8>) -> Event) -> Vec<u8> {
    let mut buffer = vec![0; 1 << 16];
    let mut last = 0;
    while let Ok(length @ 1..) = stream.read(&mut buffer) {
        last = length;
        if sink.send(Ok(event(buffer[..length].to_vec()))).is_err() {
            break;
        }
    }
    buffer.truncate(last);
    buffer
}
