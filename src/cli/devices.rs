//! `bench devices`: the profiles and the attached phones.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, bail};
use clap::Subcommand;
use serde::Serialize;

use super::output::{Stdout, say};
use super::{Status, text};
use crate::device::{self, Phone};
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::plan::profile::{self, COOL_SKIN_C, HOST, Profile, Route};

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  bench devices\n  bench devices add\n  bench devices add shelf-3 --serial R5CX00AB"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print an array with one object for each row
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Write devices/NAME.toml for an attached phone
    Add {
        /// The profile's name [default: the phone's model]
        name: Option<String>,
        /// Which phone, if there are several; the profile will then mean only that one
        #[arg(long, env = "ANDROID_SERIAL")]
        serial: Option<String>,
    },
}

#[derive(Serialize)]
struct Row {
    /// What `--device` takes.
    name: String,
    transport: Route,
    model: Option<String>,
    serial: Option<String>,
    /// `None` where finding out would mean logging in somewhere.
    ready: Option<bool>,
    note: String,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    match args.action {
        Some(Action::Add { name, serial }) => add(name, serial.filter(|serial| !serial.is_empty())),
        None => list(args.json),
    }
}

fn attached() -> Result<Vec<Phone>, Fault> {
    device::phones(&Profile::default(), &Cancel::default())
}

fn list(json: bool) -> anyhow::Result<Status> {
    let mut status = Status::AllWell;
    let mut profiles = Vec::new();
    for found in Profile::all() {
        match found {
            Ok(profile) => profiles.push(profile),
            Err(error) => {
                say!("error: {:#}", anyhow::Error::from(error));
                status = Status::BadInput;
            }
        }
    }
    let phones = attached().unwrap_or_else(|fault| {
        say!("no phones: {fault}");
        Vec::new()
    });
    let rows = rows(&profiles, &phones);
    let text = if json {
        serde_json::to_string_pretty(&rows)?
    } else {
        let cells = |row: Row| [Some(row.name), row.model, row.serial, Some(row.note)];
        let rows = (rows.into_iter()).map(|row| cells(row).map(Option::unwrap_or_default));
        text::table(&["DEVICE", "MODEL", "SERIAL", "STATE"], rows).trim_fmt()
    };
    writeln!(Stdout, "{text}")?;
    Ok(status)
}

/// Each profile with the phones that fit it, and then the phones that fit none.
fn rows(profiles: &[Profile], phones: &[Phone]) -> Vec<Row> {
    let fits = |phone: &Phone, profile: &Profile| {
        profile.ssh.is_none() && profile.adb_server.is_none() && phone.fits(profile)
    };
    let mut rows = Vec::new();
    for profile in profiles {
        let own = Vec::from_iter(phones.iter().filter(|phone| fits(phone, profile)));
        rows.extend(own.is_empty().then(|| Row::of_profile(profile)));
        rows.extend(own.iter().map(|phone| Row::of_phone(&profile.name, phone)));
    }
    let unknown = (phones.iter()).filter(|phone| !profiles.iter().any(|it| fits(phone, it)));
    rows.extend(unknown.map(|phone| Row::of_phone(&phone.serial, phone)));
    rows
}

impl Row {
    fn of_phone(name: &str, phone: &Phone) -> Self {
        let trouble = phone.answer.as_ref().err().cloned();
        Self {
            name: name.to_owned(),
            transport: Route::Adb,
            model: phone.model().map(str::to_owned),
            serial: Some(phone.serial.clone()),
            ready: Some(trouble.is_none()),
            note: trouble.unwrap_or_else(|| "ready".to_owned()),
        }
    }

    fn of_profile(profile: &Profile) -> Self {
        let (ready, note) = match profile.ssh.as_ref().or(profile.adb_server.as_ref()) {
            Some(machine) => (None, format!("at {machine}, not tried")),
            None if profile.is_host() => (Some(true), "ready".to_owned()),
            None => (Some(false), "not attached".to_owned()),
        };
        Self {
            name: profile.name.clone(),
            transport: profile.transport,
            model: profile.model.clone(),
            serial: profile.serial.clone(),
            ready,
            note,
        }
    }
}

fn add(name: Option<String>, serial: Option<String>) -> anyhow::Result<Status> {
    let phones = attached()?;
    // `bench devices add SERIAL` is an easy slip, and would publish the serial as the device's name.
    let (name, serial) = match name {
        Some(name) if phones.iter().any(|phone| phone.serial == name) => (None, Some(name)),
        name => (name, serial),
    };
    let phone = choose(&phones, serial.as_deref())?;
    let name = profile::slug(name.as_deref().or(phone.model()).unwrap_or_default());
    match &*name {
        "" => bail!("give the profile a name of letters and digits: bench devices add NAME"),
        HOST => bail!("`host` means this computer; choose another name"),
        _ => {}
    }

    let mut keys = toml::Table::new();
    if let Some(model) = phone.model() {
        keys.insert("model".to_owned(), model.into());
    }
    if serial.is_some() || keys.is_empty() {
        keys.insert("serial".to_owned(), phone.serial.as_str().into());
    }
    let text = format!(
        "{keys}cool_skin_c = {COOL_SKIN_C}\n# accelerators = [\"cpu\", \"gpu\", \"npu\"]\n# threads = 4\n# affinity = \"f0\"\n"
    );
    let path = format!("{}/{name}.toml", profile::FOLDER);
    if Path::new(&path).exists() {
        bail!("{path} exists already; edit it, or choose another name");
    }
    let written = fs::create_dir_all(profile::FOLDER).and_then(|()| fs::write(&path, text));
    written.with_context(|| format!("cannot write {path}"))?;
    let next = format!("bench run MODEL --device {name}");
    writeln!(Stdout, "wrote {path}; next: {next}")?;
    Ok(Status::AllWell)
}

/// The phone with this serial, or else the only one. It must answer.
fn choose<'a>(phones: &'a [Phone], serial: Option<&str>) -> anyhow::Result<&'a Phone> {
    let mut chosen = Vec::from_iter(phones);
    chosen.retain(|phone| serial.is_none_or(|serial| serial == phone.serial));
    let fault = match chosen[..] {
        [] => {
            let which = serial.map_or(String::new(), |it| format!(" with the serial {it}"));
            format!("no phone{which} is attached; `bench doctor` says why")
        }
        [phone] => match &phone.answer {
            Ok(_) => return Ok(phone),
            Err(trouble) => format!("{}: {trouble}", phone.serial),
        },
        _ => {
            let serials = Vec::from_iter(chosen.iter().map(|phone| &*phone.serial)).join(", ");
            bail!("several phones are attached; choose one with --serial: {serials}")
        }
    };
    bail!(Fault::Unusable(fault))
}

/// The profiles that `--device` names, each once.
pub(super) fn named(names: &[String]) -> anyhow::Result<Vec<Profile>> {
    let mut profiles: Vec<Profile> = Vec::new();
    for name in names.iter().filter(|name| !name.trim().is_empty()) {
        let profile = device::profile_named(name)?;
        if profiles.iter().all(|known| known.name != profile.name) {
            profiles.push(profile);
        }
    }
    if profiles.is_empty() {
        bail!("--device names no device; `bench devices` lists them");
    }
    Ok(profiles)
}

/// The named profiles or, without names, this computer and every attached phone.
/// The fault says why no phones could be listed.
pub(super) fn named_or_attached(names: &[String]) -> anyhow::Result<(Vec<Profile>, Option<Fault>)> {
    if !names.is_empty() {
        return Ok((named(names)?, None));
    }
    let mut profiles = vec![Profile::find(HOST)?];
    let phones = attached();
    for phone in phones.iter().flatten() {
        profiles.push(Profile::of_serial(&phone.serial));
    }
    Ok((profiles, phones.err()))
}
