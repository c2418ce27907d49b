//! Chrome on an Android phone, which reaches this computer through `adb reverse`.

use super::server::Server;
use super::wait::Running;
use crate::device::Device;
use crate::fault::Fault;
use crate::record::BrowserInfo;
use crate::transport::{ReversedPort, quote};

const PACKAGE: &str = "com.android.chrome";

/// Chrome, showing the page.
pub struct Chrome<'a> {
    device: &'a Device,
    _port: ReversedPort,
}

pub fn identify(device: &Device) -> Result<BrowserInfo, Fault> {
    let script = format!("dumpsys package {PACKAGE} | grep versionName= || true");
    let said = device.shell("ask for Chrome's version", &script)?;
    // An update is listed before the version that came with the phone.
    let version = (said.split_whitespace()).find_map(|word| word.strip_prefix("versionName="));
    let version = version.ok_or_else(|| {
        Fault::Unusable(format!(
            "Chrome ({PACKAGE}) is not installed; install it, and open it once"
        ))
    })?;
    Ok(BrowserInfo {
        name: "chrome".to_owned(),
        version: version.to_owned(),
        headless: false,
        os: "Android".to_owned(),
    })
}

/// Starts Chrome afresh, since each launch must be a new process.
pub fn open<'a>(device: &'a Device, server: &Server) -> Result<Chrome<'a>, Fault> {
    let port = device.reverse_port(server.port)?;
    let url = server.url(port.number);
    let running = Chrome {
        device,
        _port: port,
    };
    // With an application id, Chrome reuses one tab for all launches.
    let script = format!(
        "am force-stop {PACKAGE}; input keyevent KEYCODE_WAKEUP
        am start -a android.intent.action.VIEW -p {PACKAGE} -d {} \
            --es com.android.browser.application_id bench 2>&1",
        quote(&url)
    );
    let said = device.shell("open the page in Chrome", &script)?;
    // `am` reports most of its failures with exit status 0.
    match said.lines().find(|line| line.starts_with("Error")) {
        Some(error) => Err(Fault::Unusable(format!("Chrome did not start: {error}"))),
        None => Ok(running),
    }
}

impl Running for Chrome<'_> {
    fn remedy(&self) -> &'static str {
        "unlock the phone, and open Chrome once to finish its welcome screens"
    }
}

impl Drop for Chrome<'_> {
    fn drop(&mut self) {
        // On a phone that was lost, the next launch stops Chrome.
        let _ = (self.device).shell("stop Chrome", &format!("am force-stop {PACKAGE}"));
    }
}
