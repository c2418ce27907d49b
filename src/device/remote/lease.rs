//! The lock on a device, which is also its heartbeat.
//!
//! A shell on the device locks our folder there and answers our pings. So the lock holds against
//! every computer that reaches the device, and it is freed when we end. The pings tell a frozen
//! device from a long run without disturbing the run.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::device::platform::Os;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::fault::TICK;
use crate::transport::{Event, Session, Transport, quote};

const PING_EVERY: Duration = Duration::from_secs(1);
/// An answer this late may have held up the program that was running.
const STALL: Duration = Duration::from_secs(2);
const FROZEN_AFTER: Duration = Duration::from_secs(20);
/// The device frees the lock after this silence: a network can fail without a word to either end.
const EXPIRY_S: u32 = 45;
const BUSY: i32 = 75;

pub struct Lease {
    heartbeat: Arc<Heartbeat>,
    /// Dropping this ends the thread, and with it the lock.
    _held: Sender<()>,
}

#[derive(Default)]
struct Heartbeat {
    lost: OnceLock<Fault>,
    stalls: AtomicU32,
}

impl Lease {
    /// `None` if another process holds the lock.
    pub fn take(
        transport: &dyn Transport,
        root: &str,
        os: Os,
        cancel: &Cancel,
    ) -> Result<Option<Self>, Fault> {
        let lock = match os {
            Os::Macos => "perl -e 'exit !flock STDIN, 6'",
            Os::Android | Os::Linux => "flock -n 0",
        };
        // The lock is passed as standard input, since mksh hides other descriptors from programs.
        // dash's `read` has no time limit, but where there is dash there is bash.
        let script = format!(
            "mkdir -p {0} && exec 9<{0} || exit 1
            {lock} <&9; case $? in 0) ;; 1) exit {BUSY} ;; *) exit 1 ;; esac
            hold='echo locked; while read -r -t {EXPIRY_S} ping; do echo; done'
            [ -z \"$KSH_VERSION\" ] && command -v bash >/dev/null && exec bash --norc -c \"$hold\"
            eval \"$hold\"",
            quote(root)
        );
        let session = transport.start(&script)?;
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        while !stdout.ends_with(b"locked\n") {
            match session.wait(FROZEN_AFTER, &|| cancel.check())? {
                Event::Stdout(bytes) => stdout.extend(bytes),
                Event::Stderr(bytes) => stderr.extend(bytes),
                Event::Exit(BUSY) => return Ok(None),
                Event::Exit(_) => {
                    let reason = String::from_utf8_lossy(&stderr);
                    return Err(Fault::Unusable(format!(
                        "cannot use {root}: {}; `work_dir` in the profile chooses another place",
                        reason.trim()
                    )));
                }
            }
        }
        let heartbeat = Arc::new(Heartbeat::default());
        let (held, released) = channel();
        let shared = Arc::clone(&heartbeat);
        std::thread::spawn(move || {
            let is_held =
                |patience| released.recv_timeout(patience) == Err(RecvTimeoutError::Timeout);
            if let Err(fault) = ping(session, &shared, is_held) {
                let _ = shared.lost.set(fault);
            }
        });
        Ok(Some(Self {
            heartbeat,
            _held: held,
        }))
    }

    /// Fails from the moment that the device is known to be gone or frozen.
    pub fn check(&self) -> Result<(), Fault> {
        self.heartbeat.lost.get().cloned().map_or(Ok(()), Err)
    }

    /// Grows while the device is slow to answer.
    pub fn stalls(&self) -> u32 {
        self.heartbeat.stalls.load(Ordering::Relaxed)
    }
}

fn ping(
    mut session: Session,
    heartbeat: &Heartbeat,
    is_held: impl Fn(Duration) -> bool,
) -> Result<(), Fault> {
    while is_held(PING_EVERY) {
        session.send_line("");
        let asked = Instant::now();
        while is_held(Duration::ZERO) {
            match session.next(TICK)? {
                Some(Event::Stdout(_)) => break,
                Some(Event::Exit(_)) => {
                    return Err(Fault::Lost("the shell that held its lock was ended".into()));
                }
                Some(Event::Stderr(_)) | None => {}
            }
            if asked.elapsed() > FROZEN_AFTER {
                let seconds = FROZEN_AFTER.as_secs();
                return Err(Fault::Lost(format!("frozen: no answer in {seconds} s")));
            }
            if asked.elapsed() > STALL {
                heartbeat.stalls.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
    Ok(())
}
