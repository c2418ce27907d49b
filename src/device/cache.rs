//! The files on a device, kept by content hash.
//!
//! `files/<sha256>` is the content. `seals/<sha256>` says when it was last used, what `cksum` gave
//! when it was verified, and its stamp: size, inode, both times and the boot. Nothing can write to
//! a file without moving its change time, so while the stamp holds the file need not be read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use indicatif::DecimalBytes;

use super::remote::{COMMAND_LIMIT, Remote};
use super::{Os, Payload, StageEvent, free_bytes, upload};
use crate::transport::{Fault, quote};

/// For seals, links, job files and results.
const SMALL_FILES: u64 = 512 << 10;
/// Bytes a second that even a slow device reads back.
const SLOWEST_READ: u64 = 10_000_000;

#[derive(Debug, Default)]
struct Inventory {
    free: u64,
    files: BTreeMap<String, Entry>,
}

#[derive(Debug, Default)]
struct Entry {
    size: u64,
    stamp: String,
    seal: Option<Seal>,
}

#[derive(Debug)]
struct Seal {
    /// A count, not a time: a phone's clock may be anything.
    last_used: u64,
    cksum: String,
    stamp: String,
}

/// Makes each payload appear at its path in `paths`, pushing only what the device lacks.
pub fn stage(
    remote: &Remote,
    payloads: &[Payload],
    paths: &[String],
    report: &mut dyn FnMut(StageEvent),
) -> Result<(), Fault> {
    let prelude = prelude(remote);
    // A push that was cut off left its part in `partial`.
    let listing = format!(
        "{prelude}\nrm -rf {0}/partial; mkdir -p {0}/partial; df -Pk .; stamps * 2>/dev/null; grep -H . ../seals/* 2>/dev/null; true",
        quote(&remote.work)
    );
    let mut inventory = Inventory::parse(&remote.run("list its files", &listing)?)
        .ok_or_else(|| Fault::Unusable("its `df -Pk` does not say how much room is left".into()))?;
    let now = inventory
        .files
        .values()
        .filter_map(|entry| entry.seal.as_ref())
        .map(|seal| seal.last_used.saturating_add(1))
        .max()
        .unwrap_or(0);

    let wanted: BTreeMap<&str, &Payload> = payloads
        .iter()
        .map(|payload| (payload.sha256.as_str(), payload))
        .collect();
    remote
        .in_use()
        .extend(wanted.keys().map(|&sha256| sha256.to_owned()));
    let mut commit = prelude.clone();
    let mut missing = Vec::new();
    for (&sha256, &payload) in &wanted {
        if let Some(entry) = inventory.files.get(sha256) {
            if let Some(cksum) = intact(remote, &prelude, sha256, entry)? {
                let _ = write!(
                    commit,
                    "\nseal {} {now} {} || exit",
                    quote(sha256),
                    quote(cksum)
                );
                continue;
            }
            report(StageEvent::Damaged {
                name: payload.name.clone(),
            });
            inventory.evict(remote, &prelude, &[sha256.to_owned()])?;
        }
        let about = payload.path.metadata().map_err(|error| {
            Fault::on_host(format_args!("read {}", payload.path.display()), error)
        })?;
        missing.push((payload, about.len()));
    }

    let needed = missing.iter().map(|(_, size)| size).sum();
    let victims = inventory.victims(needed, remote.cache_limit, &remote.in_use()).map_err(|room| {
        let (needed, room) = (DecimalBytes(needed + SMALL_FILES), DecimalBytes(room));
        Fault::Full(format!("not enough space in {}: {needed} are needed and {room} can be had; make room, or set `work_dir` in the profile", remote.root))
    })?;
    inventory.evict(remote, &prelude, &victims)?;

    for (payload, size) in missing {
        let partial = format!("{}/partial/{:08x}", remote.work, fastrand::u32(..));
        let cksum = upload::send_verified(remote, payload, size, &partial, report)?;
        let mode = if payload.executable { 755 } else { 644 };
        let (partial, sha256, cksum) = (quote(&partial), quote(&payload.sha256), quote(&cksum));
        remote.run("keep a file", &format!("{prelude}\nchmod {mode} {partial} && mv -f {partial} {sha256} && seal {sha256} {now} {cksum}"))?;
        report(StageEvent::Pushed {
            name: payload.name.clone(),
            bytes: size,
        });
    }

    for (payload, path) in payloads.iter().zip(paths) {
        let file = quote(&format!("{}/files/{}", remote.root, payload.sha256));
        if payload.executable {
            let _ = write!(commit, "\n[ -x {file} ] || chmod 755 {file}");
        }
        let _ = write!(commit, "\nlink {file} {} || exit", quote(path));
    }
    remote.run("link its files", &commit).map(drop)
}

/// Enters `files` and defines `stamps FILE…`, `seal FILE LAST_USED CKSUM` and `link FILE PATH`.
fn prelude(remote: &Remote) -> String {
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
        seal() {{ echo \"$2|$3|$(stamps \"$1\")\" >\"../seals/$1\"; }}
        link() {{ mkdir -p \"${{2%/*}}\" && ln -sf \"$1\" \"$2\"; }}",
        quote(&remote.root)
    )
}

/// The entry's `cksum`, if the file is still what was verified. After a reboot it is read once
/// more, since a power cut can lose what was written and keep the stamp.
fn intact<'a>(
    remote: &Remote,
    prelude: &str,
    sha256: &str,
    entry: &'a Entry,
) -> Result<Option<&'a str>, Fault> {
    let Some(seal) = &entry.seal else {
        return Ok(None);
    };
    if seal.stamp == entry.stamp {
        return Ok(Some(&seal.cksum));
    }
    let limit = COMMAND_LIMIT + Duration::from_secs(entry.size / SLOWEST_READ);
    let read = remote
        .start(&format!("{prelude}\ncksum <{}", quote(sha256)))?
        .finish(limit, &|| remote.carry_on())?;
    Ok(read
        .stdout
        .split_whitespace()
        .eq(seal.cksum.split(' '))
        .then_some(&seal.cksum))
}

impl Inventory {
    fn parse(listing: &str) -> Option<Self> {
        let mut inventory = Self {
            free: free_bytes(listing)?,
            files: BTreeMap::new(),
        };
        for line in listing.lines() {
            let line = line
                .strip_prefix("../seals/")
                .and_then(|line| line.split_once(':'))
                .map_or(line, |(_, seal)| seal);
            match line.split('|').collect::<Vec<_>>()[..] {
                [name, size, stamp] => {
                    let entry = Entry {
                        size: size.parse().unwrap_or(0),
                        stamp: format!("{size} {stamp}"),
                        seal: None,
                    };
                    inventory.files.insert(name.to_owned(), entry);
                }
                [last_used, cksum, name, size, stamp] => {
                    if let (Some(entry), Ok(last_used)) =
                        (inventory.files.get_mut(name), last_used.parse())
                    {
                        entry.seal = Some(Seal {
                            last_used,
                            cksum: cksum.to_owned(),
                            stamp: format!("{size} {stamp}"),
                        });
                    }
                }
                _ => {}
            }
        }
        Some(inventory)
    }

    /// What to evict, least recently used first, so that `needed` more bytes fit. If they cannot,
    /// nothing is evicted and the error is the room that there could be.
    fn victims(
        &self,
        needed: u64,
        limit: u64,
        in_use: &BTreeSet<String>,
    ) -> Result<Vec<String>, u64> {
        let mut spare: Vec<_> = self
            .files
            .iter()
            .filter(|(name, _)| !in_use.contains(*name))
            .collect();
        spare.sort_by_key(|(_, entry)| entry.seal.as_ref().map(|seal| seal.last_used));
        let room = self.free + spare.iter().map(|(_, entry)| entry.size).sum::<u64>();
        if room < needed + SMALL_FILES {
            return Err(room);
        }
        let held: u64 = self.files.values().map(|entry| entry.size).sum();
        // The runtime's own cache can be as large as a model, so that much is kept free if it can be.
        let largest = in_use
            .iter()
            .filter_map(|name| self.files.get(name))
            .map(|entry| entry.size)
            .fold(needed, u64::max);
        let mut excess = (held + needed)
            .saturating_sub(limit)
            .max((needed + largest + SMALL_FILES).saturating_sub(self.free));
        let mut victims = Vec::new();
        for (name, entry) in spare {
            if excess == 0 {
                break;
            }
            excess = excess.saturating_sub(entry.size);
            victims.push(name.clone());
        }
        Ok(victims)
    }

    fn evict(&mut self, remote: &Remote, prelude: &str, names: &[String]) -> Result<(), Fault> {
        // A command may have about 60 kB.
        for names in names.chunks(200) {
            let words: Vec<_> = names.iter().map(|name| quote(name)).collect();
            remote.run("evict files", &format!("{prelude}\nfor name in {}; do rm -rf \"../seals/$name\" \"./$name\" || exit; done", words.join(" ")))?;
            self.free += names
                .iter()
                .filter_map(|name| self.files.remove(name))
                .map(|entry| entry.size)
                .sum::<u64>();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1_000_000;

    /// Four files of 10 MB: `new`, `old`, `busy` (older still) and one whose seal is torn.
    fn inventory(free_kib: u64) -> Inventory {
        let listing = format!(
            "Filesystem 1024-blocks Used Available Capacity Mounted on\nmap auto 99 1 {free_kib} 1% /data\n\
             busy|10000000|1 t\nnew|10000000|2 t\nold|10000000|3 t\ntorn|10000000|4 t\n\
             ../seals/busy:0|7 10000000|busy|10000000|1 t\n../seals/new:9|7 10000000|new|10000000|2 t\n\
             ../seals/old:3|7 10000000|old|10000000|3 t\n../seals/torn:12|7 100\n"
        );
        Inventory::parse(&listing).unwrap()
    }

    #[test]
    fn the_least_recently_used_go_first_and_never_what_is_in_use() {
        let in_use = BTreeSet::from(["busy".to_owned()]);
        let victims = |free_kib, needed, limit| inventory(free_kib).victims(needed, limit, &in_use);
        assert_eq!(victims(1 << 20, 10 * MB, 50 * MB).unwrap(), [""; 0]);
        assert_eq!(victims(1 << 20, 10 * MB, 35 * MB).unwrap(), ["torn", "old"]);
        assert_eq!(
            victims(1 << 20, 10 * MB, 0).unwrap(),
            ["torn", "old", "new"]
        );
        assert_eq!(victims(12_000, 10 * MB, u64::MAX).unwrap(), ["torn"]);
        assert_eq!(victims(0, 30 * MB, u64::MAX), Err(30 * MB));
    }
}
