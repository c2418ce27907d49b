//! What a device's cache holds, and what must go to make room.

use std::collections::{BTreeMap, BTreeSet};

use super::free_bytes;

/// For seals, links, job files and results.
pub const SMALL_FILES: u64 = 512 << 10;

#[derive(Debug)]
pub struct Inventory {
    pub free: u64,
    /// By sha256.
    pub files: BTreeMap<String, Entry>,
}

#[derive(Debug)]
pub struct Entry {
    pub size: u64,
    /// `NAME|SIZE|INODE, TIMES AND BOOT`
    pub stamp: String,
    pub seal: Option<Seal>,
}

/// Stored as `LAST_USED|CKSUM|STAMP`.
#[derive(Debug)]
pub struct Seal {
    /// A count, not a time: a phone's clock may be anything.
    last_used: u64,
    pub cksum: String,
    pub stamp: String,
}

impl Inventory {
    /// Reads `df`'s table, then the stamps, then the seals as `grep -H` prints them.
    pub fn parse(listing: &str) -> Option<Self> {
        let mut files = BTreeMap::new();
        for line in listing.lines() {
            let line = line
                .strip_prefix("../seals/")
                .and_then(|line| line.split_once(':'))
                .map_or(line, |(_, seal)| seal);
            match line.split('|').collect::<Vec<_>>()[..] {
                [name, size, _] => {
                    let entry = Entry {
                        size: size.parse().unwrap_or(0),
                        stamp: line.to_owned(),
                        seal: None,
                    };
                    files.insert(name.to_owned(), entry);
                }
                [last_used, cksum, name, size, rest] => {
                    if let (Some(entry), Ok(last_used)) = (files.get_mut(name), last_used.parse()) {
                        entry.seal = Some(Seal {
                            last_used,
                            cksum: cksum.to_owned(),
                            stamp: [name, size, rest].join("|"),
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
        let seals = self.files.values().filter_map(|entry| entry.seal.as_ref());
        let uses = seals.map(|seal| seal.last_used.saturating_add(1));
        uses.max().unwrap_or(0)
    }

    /// What to evict, least recently used first, so that `needed` more bytes fit. If they cannot,
    /// nothing is evicted and the error is the room that there could be.
    pub fn victims(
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
