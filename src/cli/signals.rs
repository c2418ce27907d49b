//! Ctrl-C and SIGTERM.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::Status;
use crate::fault::Cancel;

/// The first signal asks the work to stop, which ends what runs on the devices; a second ends us.
pub fn cancel_on_signals() -> std::io::Result<Cancel> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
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
