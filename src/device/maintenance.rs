//! Inspecting a device, and removing our files from it.

use super::disk::free_bytes;
use super::identity::Identity;
use super::place::Place;
use super::remote::{self, Remote};
use super::{find, host, sensors};
use crate::parse::health;
use crate::plan::profile::Profile;
use crate::record::Health;
use crate::transport::{Cancel, Fault, local, quote};

/// A device's state, found without its lock and without changing it.
pub struct Survey {
    pub identity: Identity,
    /// Where our files go.
    pub folder: String,
    pub is_writable: bool,
    pub free_bytes: Option<u64>,
    pub health: Health,
}

pub fn survey(profile: &Profile, cancel: &Cancel) -> Result<Survey, Fault> {
    let (identity, transport) = find::reach(profile, cancel)?;
    let folder = match transport {
        Some(_) => remote::root(profile, &identity),
        None => crate::runtime::cache::root().display().to_string(),
    };
    let script = format!(
        "near={}; while [ ! -e \"$near/\" ]; do near=${{near%/*}}; done
        [ -w \"$near/\" ] && echo writable; df -Pk \"$near/\"; {}",
        quote(&folder),
        sensors::script()
    );
    let session = transport.as_ref().map_or_else(
        || local::start(&script),
        |transport| transport.start(&script),
    )?;
    let answers = sensors::collect(&session, &|| cancel.check())?.text;
    Ok(Survey {
        identity,
        folder,
        is_writable: answers.lines().any(|line| line == "writable"),
        free_bytes: free_bytes(&answers),
        health: health::read(&answers),
    })
}

/// Removes our folder from a device, or from this computer what crashed runs left. Gives the bytes freed.
pub fn clean(profile: &Profile, cancel: &Cancel, waiting: &mut dyn FnMut()) -> Result<u64, Fault> {
    let mut clean = || {
        let (identity, Some(transport)) = find::reach(profile, cancel)? else {
            return Ok(host::sweep());
        };
        let remote = Remote::open(transport, profile, &identity, cancel, waiting)?;
        let sizes = remote.shell(
            "remove our folder",
            &format!(
                "du -sk {0}; rm -rf {0}",
                quote(&remote::root(profile, &identity))
            ),
        )?;
        Ok(sizes
            .split_whitespace()
            .next()
            .and_then(|kib| kib.parse::<u64>().ok())
            .unwrap_or(0)
            * 1024)
    };
    clean().map_err(|fault: Fault| fault.on_device(&profile.name))
}
