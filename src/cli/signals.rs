//! Ctrl-C, SIGTERM, the SIGHUP of a terminal that closes, and the SIGBUS of a file that shrinks.

use signal_hook::consts::{SIGBUS, SIGHUP, SIGINT, SIGTERM};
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

/// Models are mapped into memory, and `cp` shortens its target before it fills it. Reading the part
/// that is gone raises SIGBUS, which would otherwise end us without a word.
#[allow(unsafe_code)]
pub fn explain_shortened_files() -> std::io::Result<()> {
    const MESSAGE: &str = "error: a file was shortened or became unreadable while bench read it. \
        Repeat the command when nothing writes to the model.\n";
    let explain = || {
        // SAFETY: the pointer and the length are those of a constant.
        unsafe { libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
        signal_hook::low_level::exit(Status::LabFault as i32)
    };
    // SAFETY: the handler calls only `write` and `_exit`, which are safe during a signal.
    unsafe { signal_hook::low_level::register(SIGBUS, explain) }.map(drop)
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
