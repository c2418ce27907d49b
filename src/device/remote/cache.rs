//! The files on a device, kept by content hash.
//!
//! `files/<sha256>` is the content, and `seals/<sha256>` is its cache stamp: when it was last used,
//! what `cksum` gave, and its status when it was verified (size, inode, both times and the boot).
//! Every write moves a file's change time, so while the status holds the file need not be read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use super::connection::{COMMAND_LIMIT, Connection};
use super::inventory::{CacheStamp, CachedFile, Inventory, SMALL_FILES};
use super::upload;
use crate::device::place::{Link, StageEvent, changed_on_host};
use crate::device::platform::Os;
use crate::fault::Fault;
use crate::files::HostFile;
use crate::record::display::bytes;
use crate::transport::quote;

/// Bytes a second that even a slow device reads back.
const SLOWEST_READ: u64 = 10_000_000;
const UNLINKED: &str = "unlinked ";
/// LiteRT-LM names its caches after the model's modification time. It rounds a whole second, which
/// is all that adb can set, up or down at random, and then rebuilds the cache in a warm start.
/// Old toybox reads the fraction as nanoseconds, so all nine digits are given.
const SET_TIME: &str = "touch -m -d 2020-01-01T00:00:00.500000000Z";

pub struct Cache {
    limit: u64,
    /// The hashes of the files that must not be evicted.
    in_use: BTreeSet<String>,
    last_staged: Vec<Link>,
}

impl Cache {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            in_use: BTreeSet::new(),
            last_staged: Vec::new(),
        }
    }

    /// Makes each file appear at its path, pushing only what the device lacks.
    /// This comes before every launch, so where nothing has changed it takes one command.
    pub fn stage(
        &mut self,
        connection: &Connection,
        links: Vec<Link>,
        report: &mut dyn FnMut(StageEvent),
    ) -> Result<(), Fault> {
        let (mut inventory, unlinked) = list(connection, &links)?;
        let now = inventory.next_use();
        let wanted: BTreeMap<_, _> = links.iter().map(|(file, _)| (&file.sha256, file)).collect();
        let mut script = String::new();
        let mut missing = Vec::new();
        for (sha256, file) in wanted {
            let is_first_use = self.in_use.insert(sha256.clone());
            if let Some(cached) = inventory.files.get(sha256) {
                if let Some(stamp) = verify(connection, sha256, cached)? {
                    if is_first_use || !cached.is_untouched() {
                        script += &restamp(file, cached, stamp, now);
                    }
                    continue;
                }
                let name = file.name.clone();
                report(StageEvent::Damaged { name });
                evict(connection, &mut inventory, std::slice::from_ref(sha256))?;
            }
            let about = file.path.metadata().map_err(|_| changed_on_host(file))?;
            missing.push((file, about.len()));
        }

        let needed = missing.iter().map(|(_, size)| size).sum();
        self.make_room(connection, &mut inventory, needed)?;
        for (file, size) in missing {
            push(connection, file, size, now, report)?;
        }
        if unlinked.is_some() || !script.is_empty() {
            for (file, path) in &links {
                let target = quote(&format!("{}/files/{}", connection.root, file.sha256));
                if file.executable {
                    // The same bytes may have been pushed as data before.
                    let sha256 = &file.sha256;
                    let _ = writeln!(script, "[ -x {target} ] || chmod 755 {sha256}");
                }
                let _ = writeln!(script, "link {target} {} || exit", quote(path));
            }
            connection.run("link its files", &in_files(connection, &script))?;
        }
        self.last_staged = links;
        Ok(())
    }

    /// The name of a file of the last [`Self::stage`] that has been touched or unlinked since.
    pub fn changed_file(&self, connection: &Connection) -> Result<Option<String>, Fault> {
        let (inventory, unlinked) = list(connection, &self.last_staged)?;
        let is_touched = |(file, _): &&Link| {
            !(inventory.files.get(&file.sha256)).is_some_and(CachedFile::is_untouched)
        };
        let changed = self.last_staged.iter().find(is_touched).or(unlinked);
        Ok(changed.map(|(file, _)| file.name.clone()))
    }

    /// Lets later staging evict what has been staged so far.
    pub fn release(&mut self) {
        *self = Self::new(self.limit);
    }

    fn make_room(
        &self,
        connection: &Connection,
        inventory: &mut Inventory,
        needed: u64,
    ) -> Result<(), Fault> {
        let names = inventory.to_evict(needed, self.limit, &self.in_use).map_err(|room| {
            Fault::Full(format!(
                "not enough space in {}: {} are needed and at most {} can be freed; make room, or set `work_dir` in the profile",
                connection.root,
                bytes(needed + SMALL_FILES),
                bytes(room)
            ))
        })?;
        evict(connection, inventory, &names)
    }
}

/// What the cache holds, and the first of `links` that is not in place.
fn list<'a>(
    connection: &Connection,
    links: &'a [Link],
) -> Result<(Inventory, Option<&'a Link>), Fault> {
    let mut script = in_files(connection, "");
    for (index, (file, path)) in links.iter().enumerate() {
        let test = if file.executable { "-x" } else { "-h" };
        let path = quote(path);
        let sha256 = &file.sha256;
        let _ = writeln!(
            script,
            "[ {test} {path} ] && [ {path} -ef {sha256} ] || echo {UNLINKED}{index}"
        );
    }
    // A push that was cut off left its part behind.
    let _ = write!(
        script,
        "for part in {}/partial-*; do [ ! -e \"$part\" ] || rm -f \"$part\"; done
        df -Pk .; status * 2>/dev/null; grep -H . ../seals/* 2>/dev/null; true",
        quote(&connection.work)
    );
    let listing = connection.run("list its files", &script)?;
    let inventory = Inventory::parse(&listing)
        .ok_or_else(|| Fault::Unusable("its `df -Pk` does not say how much room is left".into()))?;
    let unlinked = (listing.lines())
        .find_map(|line| links.get(line.strip_prefix(UNLINKED)?.parse::<usize>().ok()?));
    Ok((inventory, unlinked))
}

/// The file's cache stamp, if its bytes are still those that were verified. After a reboot it is
/// read once more, since a power cut can lose what was written and keep the status.
fn verify<'a>(
    connection: &Connection,
    sha256: &str,
    cached: &'a CachedFile,
) -> Result<Option<&'a CacheStamp>, Fault> {
    let Some(stamp) = &cached.stamp else {
        return Ok(None);
    };
    if cached.is_untouched() {
        return Ok(Some(stamp));
    }
    let limit = COMMAND_LIMIT + Duration::from_secs(cached.size / SLOWEST_READ);
    let read = connection
        .start(&in_files(connection, &format!("cksum <{sha256}")))?
        .finish(limit, &|| connection.check_alive())?;
    let is_same = read.stdout.split_whitespace().eq(stamp.cksum.split(' '));
    Ok(is_same.then_some(stamp))
}

/// A script that notes a verified file as used `now`, and corrects the time of one that an earlier
/// version pushed. A file that has changed since it was listed keeps its old status.
fn restamp(file: &HostFile, cached: &CachedFile, stamp: &CacheStamp, now: u64) -> String {
    let sha256 = &file.sha256;
    let cksum = &stamp.cksum;
    let listed = quote(&cached.status);
    let mut script = format!("known={listed}\n");
    if cached.has_whole_second_time() {
        let _ = writeln!(
            script,
            "[ \"$(status {sha256})\" = \"$known\" ] && {SET_TIME} {sha256} && known=$(status {sha256})"
        );
    }
    script
        + &format!(
            "echo {}\"$known\" >../seals/{sha256} || exit\n",
            quote(&format!("{now}|{cksum}|"))
        )
}

fn evict(
    connection: &Connection,
    inventory: &mut Inventory,
    names: &[String],
) -> Result<(), Fault> {
    // A command may have about 60 kB.
    for names in names.chunks(200) {
        let words: Vec<_> = names.iter().map(|name| quote(name)).collect();
        let script = format!(
            "for name in {}; do rm -rf \"../seals/$name\" \"./$name\" || exit; done",
            words.join(" ")
        );
        connection.run("evict files", &in_files(connection, &script))?;
        let gone = names.iter().filter_map(|name| inventory.files.remove(name));
        inventory.free += gone.map(|cached| cached.size).sum::<u64>();
    }
    Ok(())
}

fn push(
    connection: &Connection,
    file: &HostFile,
    size: u64,
    now: u64,
    report: &mut dyn FnMut(StageEvent),
) -> Result<(), Fault> {
    let partial = format!("{}/partial-{:08x}", connection.work, fastrand::u32(..));
    let cksum = upload::send_verified(connection, file, size, &partial, report)?;
    let mode = if file.executable { 755 } else { 644 };
    let partial = quote(&partial);
    let sha256 = &file.sha256;
    let script = format!(
        "{SET_TIME} {partial}; chmod {mode} {partial} && mv -f {partial} {sha256} &&
        echo \"{now}|{cksum}|$(status {sha256})\" >../seals/{sha256}"
    );
    connection.run("keep a file", &in_files(connection, &script))?;
    report(StageEvent::Pushed {
        name: file.name.clone(),
        bytes: size,
    });
    Ok(())
}

/// `script`, run in `files` with `status FILE…` and `link FILE PATH` defined.
fn in_files(connection: &Connection, script: &str) -> String {
    let (boot, stat) = match connection.os {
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
        status() {{ {stat} \"$@\"; }}
        link() {{ [ \"$2\" -ef \"$1\" ] || {{ mkdir -p \"${{2%/*}}\" && ln -sf \"$1\" \"$2\"; }}; }}
        {script}",
        quote(&connection.root)
    )
}
