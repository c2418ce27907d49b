//! `bench devices`: the profiles and the attached phones.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use clap::Subcommand;
use serde::Serialize;

use super::Status;
use super::output::{Stdout, say};
use crate::device::{self, Phone};
use crate::plan::profile::{self, COOL_SKIN_C, Profile, Route};
use crate::transport::{Cancel, Fault};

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
    let phones = device::phones(&Profile::default(), &Cancel::default()).unwrap_or_else(|fault| {
        say!("no phones: {fault}");
        Vec::new()
    });
    let is_here = |profile: &&Profile| profile.ssh.is_none() && profile.adb_server.is_none();
    let mut rows = Vec::new();
    for profile in &profiles {
        let own = phones
            .iter()
            .filter(|phone| is_here(&profile) && phone.fits(profile));
        let own: Vec<_> = own
            .map(|phone| Row::of_phone(&profile.name, phone))
            .collect();
        rows.extend(
            own.is_empty()
                .then(|| Row::of_profile(profile))
                .into_iter()
                .chain(own),
        );
    }
    let strangers = phones.iter().filter(|phone| {
        !profiles
            .iter()
            .filter(is_here)
            .any(|profile| phone.fits(profile))
    });
    rows.extend(strangers.map(|phone| Row::of_phone(&phone.serial, phone)));

    let text = if json {
        serde_json::to_string_pretty(&rows)?
    } else {
        let mut table = comfy_table::Table::new();
        table
            .load_style(comfy_table::presets::NOTHING)
            .set_header(["DEVICE", "MODEL", "SERIAL", "STATE"]);
        table.add_rows(rows.into_iter().map(|row| {
            [
                row.name,
                row.model.unwrap_or_default(),
                row.serial.unwrap_or_default(),
                row.note,
            ]
        }));
        table.trim_fmt()
    };
    writeln!(Stdout, "{text}")?;
    Ok(status)
}

impl Row {
    fn of_phone(name: &str, phone: &Phone) -> Self {
        Self {
            name: name.to_owned(),
            transport: Route::Adb,
            model: phone.model().map(str::to_owned),
            serial: Some(phone.serial.clone()),
            ready: Some(phone.answer.is_ok()),
            note: phone
                .answer
                .as_ref()
                .err()
                .map_or("ready", String::as_str)
                .to_owned(),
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
    let phones = device::phones(&Profile::default(), &Cancel::default())?;
    // `bench devices add SERIAL` is an easy slip, and would publish the serial as the device's name.
    let (name, serial) = match name {
        Some(name) if phones.iter().any(|phone| phone.serial == name) => (None, Some(name)),
        name => (name, serial),
    };
    let chosen: Vec<_> = phones
        .iter()
        .filter(|phone| serial.as_ref().is_none_or(|serial| *serial == phone.serial))
        .collect();
    let phone = match chosen[..] {
        [phone] => phone,
        [] => bail!(Fault::Unusable(format!(
            "no phone{} is attached; `bench doctor` says why",
            serial
                .map(|serial| format!(" with the serial {serial}"))
                .unwrap_or_default()
        ))),
        _ => bail!(
            "several phones are attached; choose one with --serial: {}",
            chosen
                .iter()
                .map(|phone| phone.serial.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        ),
    };
    if let Err(trouble) = &phone.answer {
        bail!(Fault::Unusable(format!("{}: {trouble}", phone.serial)));
    }
    let name = profile::slug(name.as_deref().or(phone.model()).unwrap_or_default());
    ensure!(
        !name.is_empty(),
        "give the profile a name of letters and digits: bench devices add NAME"
    );
    ensure!(
        name != "host",
        "`host` means this computer; choose another name"
    );

    let mut keys = toml::Table::new();
    keys.extend(
        phone
            .model()
            .map(|model| ("model".to_owned(), model.into())),
    );
    if serial.is_some() || keys.is_empty() {
        keys.insert("serial".to_owned(), phone.serial.as_str().into());
    }
    let text = format!(
        "{keys}cool_skin_c = {COOL_SKIN_C}\n# accelerators = [\"cpu\", \"gpu\", \"npu\"]\n# threads = 4\n# affinity = \"f0\"\n"
    );
    let path = Path::new(profile::FOLDER).join(format!("{name}.toml"));
    ensure!(
        !path.exists(),
        "{} exists already; edit it, or choose another name",
        path.display()
    );
    let written =
        std::fs::create_dir_all(profile::FOLDER).and_then(|()| std::fs::write(&path, text));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    writeln!(
        Stdout,
        "wrote {}; next: bench run MODEL --device {name}",
        path.display()
    )?;
    Ok(Status::AllWell)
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
    ensure!(
        !profiles.is_empty(),
        "--device names no device; `bench devices` lists them"
    );
    Ok(profiles)
}

/// The profiles that `names` name or, given none, this computer and every attached phone.
/// Beside them, why no phones could be listed.
pub(super) fn named_or_attached(names: &[String]) -> anyhow::Result<(Vec<Profile>, Option<Fault>)> {
    if !names.is_empty() {
        return Ok((named(names)?, None));
    }
    let mut profiles = vec![Profile::find("host")?];
    let phones = device::phones(&Profile::default(), &Cancel::default());
    profiles.extend(
        phones
            .iter()
            .flatten()
            .map(|phone| Profile::of_serial(&phone.serial)),
    );
    Ok((profiles, phones.err()))
}
