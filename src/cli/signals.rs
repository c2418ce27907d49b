//! Ctrl-C and SIGTERM.

use tokio::signal::unix::{SignalKind, signal};

use super::Status;
use crate::transport::Cancel;

/// The first signal asks the work to stop, which ends what runs on the devices; a second ends us.
pub fn cancel_on_signals() -> std::io::Result<Cancel> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        )
    };
    let cancel = Cancel::default();
    let flag = cancel.clone();
    std::thread::spawn(move || {
        let mut next = || {
            runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () }
            })
        };
        next();
        flag.cancel();
        next();
        std::process::exit(Status::LabFault as i32)
    });
    Ok(cancel)
}
