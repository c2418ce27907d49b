//! From a profile to the device that it means.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::identity::{Identity, PROBE};
use super::phones;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::plan::profile::{Profile, Route};
use crate::transport::adb::Adb;
use crate::transport::ssh::Ssh;
use crate::transport::{Session, Transport, local, lock};

const PROBE_LIMIT: Duration = Duration::from_secs(25);
const ASK_UNAME: &str = r#"echo "[bench.uname]: [$(LC_ALL=C uname -s -m -r -n)]""#;

/// `None` for this computer, which needs no transport.
type OptionalTransport = Option<Arc<dyn Transport>>;

/// Asks the device what it is, without locking or changing it.
pub fn reach(profile: &Profile, cancel: &Cancel) -> Result<(Identity, OptionalTransport), Fault> {
    let (transport, serial): (OptionalTransport, _) = match (profile.transport, &profile.ssh) {
        (Route::Ssh, Some(destination)) => (Some(Arc::new(Ssh::new(destination)?)), None),
        (Route::Adb, _) => {
            let server = phones::server_of(profile, cancel)?;
            let serial = phones::serial_of(profile, &server, cancel)?;
            (Some(Arc::new(Adb::new(&server, &serial))), Some(serial))
        }
        _ => (None, None),
    };
    let answers = match transport {
        Some(_) => probe(&transport, &format!("{ASK_UNAME}\n{PROBE}"), cancel)?,
        None => probe_host(cancel)?,
    };
    let identity = Identity::read(&answers, profile, serial.as_deref())?;
    Ok((identity, transport))
}

/// Begins to ask this computer what it is, so that the answers are ready when it is opened.
pub fn probe_host_early(cancel: &Cancel) {
    let cancel = cancel.clone();
    std::thread::spawn(move || probe_host(&cancel));
}

/// This computer is asked only once.
fn probe_host(cancel: &Cancel) -> Result<String, Fault> {
    static ANSWERS: Mutex<String> = Mutex::new(String::new());
    let mut answers = lock(&ANSWERS);
    if answers.is_empty() {
        *answers = host_uname() + &probe(&None, PROBE, cancel)?;
    }
    Ok(answers.clone())
}

/// What [`ASK_UNAME`] prints. Starting `uname` would take as long as all the rest of the probe.
fn host_uname() -> String {
    let name = rustix::system::uname();
    let words = [
        name.sysname(),
        name.nodename(),
        name.release(),
        name.machine(),
    ];
    let words = words.map(CStr::to_string_lossy).join(" ");
    format!("[bench.uname]: [{words}]\n")
}

fn probe(transport: &OptionalTransport, script: &str, cancel: &Cancel) -> Result<String, Fault> {
    let output = start(transport, script)?.finish(PROBE_LIMIT, &|| cancel.check())?;
    Ok(output.stdout)
}

/// Starts a script on the device.
pub fn start(transport: &OptionalTransport, script: &str) -> Result<Session, Fault> {
    match transport {
        Some(transport) => transport.start(script),
        None => local::start(script),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_computer_names_itself_as_uname_does() {
        let printed = probe(&None, ASK_UNAME, &Cancel::default()).unwrap();
        assert_eq!(host_uname(), printed);
    }
}
