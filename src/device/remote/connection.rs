//! A locked device on which scripts can be run. They must work on mksh with toybox, on dash with
//! GNU's tools, and on macOS.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::lease::Lease;
use crate::device::platform::Os;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::transport::{Output, Session, Transport, lock, quote};

/// How long a command may stay silent on a device that still answers the lease's pings.
pub const COMMAND_LIMIT: Duration = Duration::from_secs(120);
const RETRY_EVERY: Duration = Duration::from_millis(500);

pub struct Connection {
    pub transport: Arc<dyn Transport>,
    pub os: Os,
    /// Holds all that we put on the device: `work`, the cached `files`, and their cache stamps in
    /// `seals`, a name that devices in use already have.
    pub root: String,
    /// This run's own folder.
    pub work: String,
    cancel: Cancel,
    lease: Mutex<Option<Lease>>,
}

impl Connection {
    /// Takes the lock, and ends what an earlier run left running.
    pub fn open(
        transport: Arc<dyn Transport>,
        os: Os,
        root: String,
        cancel: &Cancel,
        waiting: &mut dyn FnMut(),
    ) -> Result<Self, Fault> {
        let connection = Self {
            transport,
            os,
            work: format!("{root}/work/{:08x}", fastrand::u32(..)),
            root,
            cancel: cancel.clone(),
            lease: Mutex::default(),
        };
        let mut tries = 0;
        while !connection.try_lock()? {
            // The device may take a moment to notice that the last holder has gone.
            tries += 1;
            if tries == 2 {
                waiting();
            }
            cancel.sleep(RETRY_EVERY / 5 * tries.min(5))?;
        }
        let script = format!(
            "{}\ncd {} && rm -rf work && mkdir -p files seals {}",
            connection.kill_script(),
            quote(&connection.root),
            quote(&connection.work)
        );
        connection.run("prepare its folder", &script)?;
        Ok(connection)
    }

    fn try_lock(&self) -> Result<bool, Fault> {
        let lease = Lease::take(&*self.transport, &self.root, self.os, &self.cancel)?;
        let is_ours = lease.is_some();
        *lock(&self.lease) = lease;
        Ok(is_ours)
    }

    fn check_lease(&self) -> Result<(), Fault> {
        match &*lock(&self.lease) {
            Some(lease) => lease.check(),
            None => Err(Fault::Lost("not connected".into())),
        }
    }

    /// Fails when a wait on the device should end: after Ctrl-C, or when the device is lost.
    pub fn check_alive(&self) -> Result<(), Fault> {
        self.cancel.check()?;
        self.check_lease()
    }

    /// A count that grows while the whole device is slow to answer.
    pub fn stalls(&self) -> Option<u32> {
        lock(&self.lease).as_ref().map(Lease::stalls)
    }

    pub fn start(&self, script: &str) -> Result<Session, Fault> {
        self.check_alive()?;
        self.transport.start(script)
    }

    /// The output of a script that must succeed. `doing` completes the sentence "cannot …".
    pub fn run(&self, doing: &str, script: &str) -> Result<String, Fault> {
        let output = (self.start(script)?).finish(COMMAND_LIMIT, &|| self.check_alive())?;
        expect_success(doing, output)
    }

    /// A shell command after which every process that the shell starts is known to be ours.
    /// This cannot mistake another process for ours, as a remembered pid could.
    pub fn mark_processes(&self) -> String {
        format!("export {}", self.mark())
    }

    fn mark(&self) -> String {
        quote(&format!("BENCH_LAUNCHED_IN={}", self.root))
    }

    /// Kills the marked processes of this run and earlier ones, and waits until they have gone.
    pub fn kill_script(&self) -> String {
        let mark = self.mark();
        let marked = match self.os {
            Os::Macos => format!(
                "ps -xEww -o pid= -o command= | MARK={mark} awk 'index($0 \" \", \" \" ENVIRON[\"MARK\"] \" \") {{ print $1 }}'"
            ),
            Os::Android | Os::Linux => format!("grep -lzxF {mark} /proc/[0-9]*/environ"),
        };
        format!(
            "for try in 0 1 2 3 4 5 6 7 8 9; do
              found=$({marked} 2>/dev/null); [ -n \"$found\" ] || break
              for pid in $found; do pid=${{pid#/proc/}}; kill -s KILL ${{pid%/*}} 2>/dev/null; done
              sleep 0.$try
            done"
        )
    }

    pub fn wait_until_back(&self, limit: Duration) -> Result<(), Fault> {
        let began = Instant::now();
        loop {
            *lock(&self.lease) = None;
            let reason = match self.reconnect() {
                Err(Fault::Lost(reason)) => reason,
                ended => return ended,
            };
            if began.elapsed() >= limit {
                *lock(&self.lease) = None;
                let seconds = limit.as_secs();
                return Err(Fault::Lost(format!(
                    "not back after {seconds} s ({reason})"
                )));
            }
            self.cancel.sleep(RETRY_EVERY)?;
        }
    }

    fn reconnect(&self) -> Result<(), Fault> {
        self.transport.reconnect(&self.cancel)?;
        if !self.try_lock()? {
            return Err(Fault::Lost("another process holds its lock".into()));
        }
        // adbd answers early in a boot, while the rest of the system is still busy starting.
        let script = format!(
            "{}
            [ -e /system/bin/linker64 ] && [ \"$(getprop sys.boot_completed)\" != 1 ] && echo booting
            [ -d {} ] || echo removed",
            self.kill_script(),
            quote(&self.work)
        );
        let state = self.run("end what was left running", &script)?;
        if state.contains("removed") {
            return Err(Fault::Unusable("our files were removed while the device was away, perhaps by another run; continue with --resume".into()));
        }
        if state.contains("booting") {
            return Err(Fault::Lost("it is still booting".into()));
        }
        Ok(())
    }
}

impl Drop for Connection {
    /// Also after Ctrl-C. Whatever this misses, the next run removes.
    fn drop(&mut self) {
        if self.check_lease().is_ok() {
            let script = format!("{}\nrm -rf {}", self.kill_script(), quote(&self.work));
            let session = self.transport.start(&script);
            let _ = session.and_then(|session| session.finish(Duration::from_secs(5), &|| Ok(())));
        }
    }
}

/// A script's standard output, or its failure as a fault.
pub fn expect_success(doing: &str, output: Output) -> Result<String, Fault> {
    match output.status {
        0 => Ok(output.stdout),
        // A device that shuts down kills our shell before it hangs up.
        129.. => Err(Fault::Lost(format!(
            "its shell was killed while trying to {doing}"
        ))),
        _ => Err(cannot(doing, output.stderr.trim())),
    }
}

pub fn cannot(doing: &str, reason: &str) -> Fault {
    let message = format!("cannot {doing}: {reason}");
    if reason.contains("No space") {
        return Fault::Full(format!(
            "{message}; make room on the device (`bench clean` removes bench's own files)"
        ));
    }
    Fault::Unusable(message)
}
