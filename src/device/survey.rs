//! A look at a device that neither locks nor changes it.

use super::disk::free_bytes;
use super::identity::Identity;
use super::{find, remote, sensors};
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::parse::health;
use crate::plan::profile::Profile;
use crate::record::Health;
use crate::transport::quote;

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
        None => crate::files::cache::root().display().to_string(),
    };
    let script = format!(
        "near={}; while [ ! -e \"$near/\" ]; do near=${{near%/*}}; done
        [ -w \"$near/\" ] && echo writable; df -Pk \"$near/\"; {}",
        quote(&folder),
        sensors::script()
    );
    let session = find::start(&transport, &script)?;
    let answers = sensors::collect(&session, &|| cancel.check())?.text;
    Ok(Survey {
        identity,
        folder,
        is_writable: answers.lines().any(|line| line == "writable"),
        free_bytes: free_bytes(&answers),
        health: health::read(&answers),
    })
}
