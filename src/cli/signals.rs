//! Ctrl-C, SIGTERM, and the SIGHUP of a terminal that closes.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::Status;
use crate::fault::Cancel;

/// The first signal asks the work to stop, which ends what runs on the devices; a second ends us.
pub fn cancel_on_signals() -> std::io::Result<Cancel> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    // `nohup` ignores SIGHUP so that the work outlives the terminal, and a handler would undo that.
    if !is_ignored(SIGHUP) {
        signals.add_signal(SIGHUP)?;
    }
    let cancel = Cancel::default();
    let flag = cancel.clone();
    std::thread::spawn(move || {
        let mut received = signals.forever();
        received.next();
        flag.cancel();
        received.next();
        std::process::exit(Status::LabFault as i32)
    });
    Ok(cancel)
}

#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
