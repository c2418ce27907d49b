//! The files on a device, kept by content hash.
//!
//! `files/<sha256>` is the content. `seals/<sha256>` says when it was last used, what `cksum` gave
//! when it was verified, and its stamp: size, inode, both times and the boot. Nothing can write to
//! a file without moving its change time, so while the stamp holds the file need not be read.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use super::inventory::{Entry, Inventory, SMALL_FILES, Seal};
use super::remote::{COMMAND_LIMIT, Remote};
use super::{HostFile, Os, StageEvent, upload};
use crate::record::display::bytes;
use crate::transport::{Fault, quote};

/// Bytes a second that even a slow device reads back.
const SLOWEST_READ: u64 = 10_000_000;
const UNLINKED: &str = "a link is missing";

/// Makes each payload appear at its path, pushing only what the device lacks.
/// This comes before every launch, so where nothing has changed it takes one command.
pub fn stage(
    remote: &Remote,
    links: &[(&HostFile, String)],
    report: &mut dyn FnMut(StageEvent),
) -> Result<(), Fault> {
    let (mut cache, is_linked) = Cache::list(remote, links)?;
    let now = cache.inventory.next_use();
    let wanted: BTreeMap<&str, &HostFile> = links
        .iter()
        .map(|&(payload, _)| (payload.sha256.as_str(), payload))
        .collect();
    let (mut commit, mut missing) = (String::new(), Vec::new());
    for (sha256, payload) in wanted {
        let is_first_use = remote.in_use().insert(sha256.to_owned());
        if let Some(entry) = cache.inventory.files.get(sha256) {
            if let Some(Seal { cksum, stamp, .. }) = cache.intact(sha256, entry)? {
                if is_first_use || *stamp != entry.stamp {
                    let seal = quote(&format!("{now}|{cksum}|{}", entry.stamp));
                    let _ = writeln!(commit, "echo {seal} >../seals/{sha256} || exit");
                }
                continue;
            }
            let name = payload.name.clone();
            report(StageEvent::Damaged { name });
            cache.evict(&[sha256.to_owned()])?;
        }
        let about = payload.path.metadata().map_err(|error| {
            Fault::on_host(format_args!("read {}", payload.path.display()), error)
        })?;
        missing.push((payload, about.len()));
    }

    cache.make_room(missing.iter().map(|(_, size)| size).sum())?;
    for (payload, size) in missing {
        cache.push(payload, size, now, report)?;
    }
    if is_linked && commit.is_empty() {
        return Ok(());
    }
    for (payload, path) in links {
        let file = quote(&format!("{}/files/{}", remote.root, payload.sha256));
        if payload.executable {
            let _ = writeln!(commit, "[ -x {file} ] || chmod 755 {file}");
        }
        let _ = writeln!(commit, "link {file} {} || exit", quote(path));
    }
    cache.run("link its files", &commit).map(drop)
}

struct Cache<'a> {
    remote: &'a Remote,
    inventory: Inventory,
}

impl<'a> Cache<'a> {
    /// Also tells whether every link is in place.
    fn list(remote: &'a Remote, links: &[(&HostFile, String)]) -> Result<(Self, bool), Fault> {
        let mut script = in_files(remote, "");
        for (payload, path) in links {
            let test = if payload.executable { "-x" } else { "-h" };
            let _ = writeln!(script, "[ {test} {} ] || echo {UNLINKED}", quote(path));
        }
        // A push that was cut off left its part behind.
        let _ = write!(
            script,
            "for part in {}/partial-*; do [ ! -e \"$part\" ] || rm -f \"$part\"; done
            df -Pk .; stamps * 2>/dev/null; grep -H . ../seals/* 2>/dev/null; true",
            quote(&remote.work)
        );
        let listing = remote.run("list its files", &script)?;
        let inventory = Inventory::parse(&listing).ok_or_else(|| {
            Fault::Unusable("its `df -Pk` does not say how much room is left".into())
        })?;
        Ok((Self { remote, inventory }, !listing.contains(UNLINKED)))
    }

    fn run(&self, doing: &str, script: &str) -> Result<String, Fault> {
        self.remote.run(doing, &in_files(self.remote, script))
    }

    /// The entry's seal, if the file is still what was verified. After a reboot it is read once
    /// more, since a power cut can lose what was written and keep the stamp.
    fn intact<'b>(&self, sha256: &str, entry: &'b Entry) -> Result<Option<&'b Seal>, Fault> {
        let Some(seal) = &entry.seal else {
            return Ok(None);
        };
        if seal.stamp == entry.stamp {
            return Ok(Some(seal));
        }
        let remote = self.remote;
        let limit = COMMAND_LIMIT + Duration::from_secs(entry.size / SLOWEST_READ);
        let read = remote
            .start(&in_files(remote, &format!("cksum <{sha256}")))?
            .finish(limit, &|| remote.check_alive())?;
        let is_same = read.stdout.split_whitespace().eq(seal.cksum.split(' '));
        Ok(is_same.then_some(seal))
    }

    fn make_room(&mut self, needed: u64) -> Result<(), Fault> {
        let remote = self.remote;
        let victims = (self.inventory).victims(needed, remote.cache_limit, &remote.in_use());
        self.evict(&victims.map_err(|room| {
            Fault::Full(format!(
                "not enough space in {}: {} are needed and {} can be had; make room, or set `work_dir` in the profile",
                remote.root,
                bytes(needed + SMALL_FILES),
                bytes(room)
            ))
        })?)
    }

    fn evict(&mut self, names: &[String]) -> Result<(), Fault> {
        // A command may have about 60 kB.
        for names in names.chunks(200) {
            let words: Vec<_> = names.iter().map(|name| quote(name)).collect();
            let script = format!(
                "for name in {}; do rm -rf \"../seals/$name\" \"./$name\" || exit; done",
                words.join(" ")
            );
            self.run("evict files", &script)?;
            let Inventory { free, files } = &mut self.inventory;
            let gone = names.iter().filter_map(|name| files.remove(name));
            *free += gone.map(|entry| entry.size).sum::<u64>();
        }
        Ok(())
    }

    fn push(
        &self,
        payload: &HostFile,
        size: u64,
        now: u64,
        report: &mut dyn FnMut(StageEvent),
    ) -> Result<(), Fault> {
        let partial = format!("{}/partial-{:08x}", self.remote.work, fastrand::u32(..));
        let cksum = upload::send_verified(self.remote, payload, size, &partial, report)?;
        let mode = if payload.executable { 755 } else { 644 };
        let (partial, sha256) = (quote(&partial), &payload.sha256);
        let script = format!(
            "chmod {mode} {partial} && mv -f {partial} {sha256} &&
            echo \"{now}|{cksum}|$(stamps {sha256})\" >../seals/{sha256}"
        );
        self.run("keep a file", &script)?;
        report(StageEvent::Pushed {
            name: payload.name.clone(),
            bytes: size,
        });
        Ok(())
    }
}

/// `script`, run in `files` with `stamps FILE…` and `link FILE PATH` defined.
fn in_files(remote: &Remote, script: &str) -> String {
    let (boot, stat) = match remote.os {
        Os::Macos => (
            "boot=$(/usr/sbin/sysctl -n kern.bootsessionuuid)",
            "/usr/bin/stat -f \"%N|%z|%i %Fm %Fc $boot\"",
        ),
        Os::Android | Os::Linux => (
            "read -r boot </proc/sys/kernel/random/boot_id",
            "stat -c \"%n|%s|%i %y %z $boot\"",
        ),
    };
    format!(
        "cd {}/files || exit; {boot}
        stamps() {{ {stat} \"$@\"; }}
        link() {{ [ -h \"$2\" ] || {{ mkdir -p \"${{2%/*}}\" && ln -s \"$1\" \"$2\"; }}; }}
        {script}",
        quote(&remote.root)
    )
}
