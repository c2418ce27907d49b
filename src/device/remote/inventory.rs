//! What a device's cache holds, and what must go to make room.

use std::collections::{BTreeMap, BTreeSet};

use crate::device::disk::free_bytes;

/// Room for cache stamps, links, job files and results.
pub const SMALL_FILES: u64 = 512 << 10;

#[derive(Debug)]
pub struct Inventory {
    pub free: u64,
    /// By sha256.
    pub files: BTreeMap<String, CachedFile>,
}

#[derive(Debug)]
pub struct CachedFile {
    pub size: u64,
    /// As it is now: `NAME|SIZE|INODE, TIMES AND BOOT`.
    pub status: String,
    pub stamp: Option<CacheStamp>,
}

impl CachedFile {
    /// Whether nothing has touched the file since it was verified.
    pub fn is_untouched(&self) -> bool {
        (self.stamp.as_ref()).is_some_and(|stamp| stamp.status == self.status)
    }

    /// Whether its modification time, the first time in its status, is a whole second.
    pub fn has_whole_second_time(&self) -> bool {
        let fraction = self.status.split_once('.').map(|(_, fraction)| fraction);
        fraction.is_some_and(|digits| digits.starts_with("000000000"))
    }
}

/// What a file was when it was last verified. Stored as `LAST_USED|CKSUM|STATUS`.
#[derive(Debug)]
pub struct CacheStamp {
    /// A count, not a time: a phone's clock may be anything.
    last_used: u64,
    pub cksum: String,
    status: String,
}

impl Inventory {
    /// Reads `df`'s table, then the statuses, then the cache stamps as `grep -H` prints them.
    pub fn parse(listing: &str) -> Option<Self> {
        let mut files = BTreeMap::new();
        for line in listing.lines() {
            let stamp = (line.strip_prefix("../seals/")).and_then(|line| line.split_once(':'));
            let line = stamp.map_or(line, |(_, stamp)| stamp);
            match line.split('|').collect::<Vec<_>>()[..] {
                [name, size, _] => {
                    let file = CachedFile {
                        size: size.parse().unwrap_or(0),
                        status: line.to_owned(),
                        stamp: None,
                    };
                    files.insert(name.to_owned(), file);
                }
                [last_used, cksum, name, size, rest] => {
                    if let (Some(file), Ok(last_used)) = (files.get_mut(name), last_used.parse()) {
                        file.stamp = Some(CacheStamp {
                            last_used,
                            cksum: cksum.to_owned(),
                            status: [name, size, rest].join("|"),
                        });
                    }
                }
                _ => {}
            }
        }
        let free = free_bytes(listing)?;
        Some(Self { free, files })
    }

    /// Later than every use so far.
    pub fn next_use(&self) -> u64 {
        let stamps = self.files.values().filter_map(|file| file.stamp.as_ref());
        let uses = stamps.map(|stamp| stamp.last_used.saturating_add(1));
        uses.max().unwrap_or(0)
    }

    /// What to evict, least recently used first, so that `needed` more bytes fit. If they cannot,
    /// nothing is evicted and the error is the room that there could be.
    pub fn to_evict(
        &self,
        needed: u64,
        limit: u64,
        in_use: &BTreeSet<String>,
    ) -> Result<Vec<String>, u64> {
        let mut spare = Vec::from_iter(&self.files);
        spare.retain(|(name, _)| !in_use.contains(*name));
        spare.sort_by_key(|(_, file)| file.stamp.as_ref().map(|stamp| stamp.last_used));
        let room = self.free + spare.iter().map(|(_, file)| file.size).sum::<u64>();
        if room < needed + SMALL_FILES {
            return Err(room);
        }
        let held: u64 = self.files.values().map(|file| file.size).sum();
        // The runtime's own cache can be as large as a model, so that much is kept free if it can be.
        let used = in_use.iter().filter_map(|name| self.files.get(name));
        let largest = used.map(|file| file.size).fold(needed, u64::max);
        let mut excess = (held + needed)
            .saturating_sub(limit)
            .max((needed + largest + SMALL_FILES).saturating_sub(self.free));
        let mut evicted = Vec::new();
        for (name, file) in spare {
            if excess == 0 {
                break;
            }
            excess = excess.saturating_sub(file.size);
            evicted.push(name.clone());
        }
        Ok(evicted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1_000_000;

    /// Four files of 10 MB: `new`, `old`, `busy` (older still) and one whose cache stamp is torn.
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
        let evicted =
            |free_kib, needed, limit| inventory(free_kib).to_evict(needed, limit, &in_use);
        assert_eq!(evicted(1 << 20, 10 * MB, 50 * MB).unwrap(), [""; 0]);
        assert_eq!(evicted(1 << 20, 10 * MB, 35 * MB).unwrap(), ["torn", "old"]);
        assert_eq!(
            evicted(1 << 20, 10 * MB, 0).unwrap(),
            ["torn", "old", "new"]
        );
        assert_eq!(evicted(12_000, 10 * MB, u64::MAX).unwrap(), ["torn"]);
        assert_eq!(evicted(0, 30 * MB, u64::MAX), Err(30 * MB));
    }
}
