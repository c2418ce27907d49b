//! The phones that an adb server lists, and which of them a profile means.

use std::sync::Arc;
use std::time::Duration;

use crate::fault::Cancel;
use crate::fault::Fault;
use crate::parse::getprop::Properties;
use crate::plan::profile::{Profile, ProfileError, Route};
use crate::transport::Transport;
use crate::transport::adb::{Adb, Attached, IF_NOT_LISTED, Server, is_wireless};

/// One frozen phone delays the search for another by this much.
const LISTING_LIMIT: Duration = Duration::from_secs(8);

/// A phone that an adb server lists.
#[derive(Debug)]
pub struct Phone {
    pub serial: String,
    /// Its properties, or why it cannot be used and what to do.
    pub answer: Result<Properties, String>,
}

impl Phone {
    pub fn property(&self, key: &str) -> Option<&str> {
        self.answer.as_ref().ok()?.get(key)
    }

    pub fn model(&self) -> Option<&str> {
        self.property("ro.product.model")
    }

    /// The serial that the phone itself states, which is the same by cable and by Wi-Fi.
    fn own_serial(&self) -> &str {
        self.property("ro.serialno").unwrap_or(&self.serial)
    }

    /// Whether the profile could mean this phone.
    pub fn fits(&self, profile: &Profile) -> bool {
        profile.transport == Route::Adb
            && match &profile.serial {
                Some(serial) => *serial == self.serial,
                None => self.model().is_some_and(|model| profile.describes(model)),
            }
    }
}

/// The profile called `name`, or else one for the attached phone with that serial.
pub fn profile_named(name: &str) -> Result<Profile, ProfileError> {
    let name = name.trim();
    match Profile::find(name) {
        // An address always means a phone, even one that is not attached yet.
        // For a name that looks like a misspelt profile, no adb server is started.
        Err(ProfileError::Unknown { near, .. })
            if is_wireless(name) || is_attached(name, near.is_none()) =>
        {
            Ok(Profile::of_serial(name))
        }
        found => found,
    }
}

/// Whether the default adb server has a phone with this serial, in whatever state.
fn is_attached(serial: &str, may_start_server: bool) -> bool {
    let listed = || {
        let server = Server::locate(None, None)?;
        if may_start_server {
            server.ensure_running(&Cancel::default())?;
        }
        server.attached()
    };
    listed().is_ok_and(|phones| phones.iter().any(|phone| phone.serial == serial))
}

/// Every phone of the profile's adb server. The list's own `model:` is mangled, so each is asked.
pub fn phones(profile: &Profile, cancel: &Cancel) -> Result<Vec<Phone>, Fault> {
    ask_each_phone(&server_of(profile, cancel)?, cancel)
}

pub fn server_of(profile: &Profile, cancel: &Cancel) -> Result<Arc<Server>, Fault> {
    let server = Server::locate(profile.adb_server.as_deref(), profile.ssh.as_deref())?;
    server.ensure_running(cancel)?;
    Ok(server)
}

fn ask_each_phone(server: &Arc<Server>, cancel: &Cancel) -> Result<Vec<Phone>, Fault> {
    let ask = |row: &Attached| {
        if let Some(trouble) = row.trouble() {
            return Err(trouble);
        }
        let script =
            "for key in ro.product.model ro.serialno; do echo \"[$key]: [$(getprop $key)]\"; done";
        let session = Adb::new(server, &row.serial).start(script);
        let answer = session.and_then(|session| session.finish(LISTING_LIMIT, &|| cancel.check()));
        answer
            .map(|answer| Properties::parse(&answer.stdout))
            .map_err(|fault| format!("{fault}: restart it (it needs Android 7 or later)"))
    };
    let phone = |row: &Attached| Phone {
        serial: row.serial.clone(),
        answer: ask(row),
    };
    let rows = server.attached()?;
    let phones = std::thread::scope(|scope| {
        let threads = Vec::from_iter(rows.iter().map(|row| scope.spawn(|| phone(row))));
        Vec::from_iter(threads.into_iter().filter_map(|thread| thread.join().ok()))
    });
    cancel.check()?;
    Ok(phones)
}

pub fn serial_of(
    profile: &Profile,
    server: &Arc<Server>,
    cancel: &Cancel,
) -> Result<String, Fault> {
    let Some(serial) = &profile.serial else {
        let phones = ask_each_phone(server, cancel)?;
        let preferred = std::env::var("ANDROID_SERIAL").ok();
        return choose(profile, &phones, preferred.as_deref());
    };
    server.attach_wireless(serial)?;
    let rows = server.attached()?;
    let row = rows.iter().find(|row| row.serial == *serial);
    match row.map(Attached::trouble) {
        Some(None) => Ok(serial.clone()),
        Some(Some(trouble)) => Err(Fault::Unusable(trouble)),
        None => Err(Fault::Unusable(format!(
            "no phone with the serial {serial} is attached; `bench devices` lists those that are. If it is missing there, {IF_NOT_LISTED}"
        ))),
    }
}

fn choose(profile: &Profile, phones: &[Phone], preferred: Option<&str>) -> Result<String, Fault> {
    let mut fitting: Vec<_> = phones.iter().filter(|phone| phone.fits(profile)).collect();
    if let Some(serial) = preferred
        && fitting.iter().any(|phone| phone.serial == serial)
    {
        return Ok(serial.to_owned());
    }
    // One phone may be listed twice, by cable and by Wi-Fi; the cable's serial is the shorter.
    fitting.sort_by_key(|&phone| {
        let serial = &phone.serial;
        (phone.own_serial(), serial.contains(':'), serial.len())
    });
    fitting.dedup_by_key(|phone| phone.own_serial());
    let model = profile.model.as_deref().unwrap_or_default();
    Err(Fault::Unusable(match fitting[..] {
        [phone] => return Ok(phone.serial.clone()),
        [] => {
            let describe = |phone: &Phone| match &phone.answer {
                Ok(_) => phone.model().unwrap_or("no model").to_owned(),
                Err(trouble) => trouble.clone(),
            };
            let line =
                |phone: &Phone| format!("\n  attached: {} ({})", phone.serial, describe(phone));
            let others: String = phones.iter().map(line).collect();
            format!("no phone of the model {model} is attached; {IF_NOT_LISTED}{others}")
        }
        _ => {
            let serials: Vec<_> = fitting.iter().map(|phone| phone.serial.as_str()).collect();
            format!(
                "several phones of the model {model} are attached ({}); choose one with ANDROID_SERIAL, or give each a profile with `bench devices add`",
                serials.join(", ")
            )
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_means_exactly_one_phone() {
        let phone = |serial: &str, model: &str, own: &str| Phone {
            serial: serial.into(),
            answer: Ok(Properties::parse(&format!(
                "[ro.product.model]: [{model}]\n[ro.serialno]: [{own}]"
            ))),
        };
        let profile = Profile {
            model: Some("S*".into()),
            ..Profile::default()
        };
        let shelf = [
            phone("P", "Pixel", "P"),
            phone("10.0.0.2:5555", "S1", "A"),
            phone("A", "S1", "A"),
            phone("B", "S2", "B"),
        ];
        let chosen = |count: usize, preferred| {
            choose(&profile, &shelf[..count], preferred).unwrap_or_else(|fault| fault.to_string())
        };
        assert!(chosen(1, None).contains("attached: P (Pixel)"));
        assert_eq!(chosen(3, None), "A");
        assert!(
            chosen(4, Some("P")).contains("several phones of the model S* are attached (A, B)")
        );
        assert_eq!(chosen(4, Some("B")), "B");
    }
}
