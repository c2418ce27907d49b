//! Changes to the store. Each is prepared in the work folder and appears by one rename.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::layout::{MEASUREMENT_FILE, SET_ASIDE, WORK, is_plain_name, measurement_folder};
use super::read::below;
use super::record::Record;
use super::{Store, StoreError};

/// The only writer of a store, until it is dropped or its process dies.
pub struct Writer<'a> {
    pub store: &'a Store,
    staging: PathBuf,
    /// Exists while the derived files may lag behind their sources.
    unfinished: PathBuf,
    _lock: File,
}

/// When a file's bytes reach the disk. A power cut can keep a rename and lose the bytes before it.
#[derive(Clone, Copy)]
pub enum Flush {
    /// Before it appears, at the cost of some milliseconds.
    Now,
    /// For what can be derived or imported again.
    Later,
}

fn write(path: &Path, bytes: &[u8], flush: Flush) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    match flush {
        Flush::Now => file.sync_data(),
        Flush::Later => Ok(()),
    }
}

fn is_empty(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.len() == 0)
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |source| StoreError::Write {
        path: path.to_owned(),
        source,
    }
}

impl<'a> Writer<'a> {
    pub fn lock(store: &'a Store) -> Result<Self, StoreError> {
        let work = store.root.join(WORK);
        let take = || {
            fs::create_dir_all(&work)?;
            let lock = File::create(work.join("lock"))?;
            lock.lock()?;
            let ignore = work.join(".gitignore");
            if !ignore.metadata().is_ok_and(|file| file.len() > 0) {
                fs::write(ignore, "*\n")?;
            }
            Ok(lock)
        };
        Ok(Self {
            store,
            staging: work.join("staging"),
            unfinished: work.join("unfinished"),
            _lock: take().map_err(failed(&store.root))?,
        })
    }

    /// Returns whether the last writer stopped before its [`Self::finish`].
    pub fn begin(&self) -> Result<bool, StoreError> {
        let interrupted = self.unfinished.exists();
        self.clear_staging();
        File::create(&self.unfinished).map_err(failed(&self.store.root))?;
        Ok(interrupted)
    }

    pub fn finish(self) -> Result<(), StoreError> {
        fs::remove_file(&self.unfinished).map_err(failed(&self.unfinished))
    }

    /// Writes a file, unless it already holds these bytes.
    pub fn put(&self, path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
        if fs::read(self.store.root.join(path)).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        self.publish(path, |staged| fs::write(staged, bytes))
    }

    /// Replaces a source, of which there may be no other copy.
    pub fn rewrite(&self, path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
        self.publish(path, |staged| write(staged, bytes, Flush::Now))
    }

    /// Whether the store has this measurement. One that a power cut left empty is removed first.
    pub fn holds(&self, id: &str) -> Result<bool, StoreError> {
        let folder = self.store.folder(id);
        if is_empty(&folder.join(MEASUREMENT_FILE)) {
            self.remove(&measurement_folder(id))?;
        }
        Ok(folder.exists())
    }

    /// Makes a measurement's folder, with copies of its logs by name.
    pub fn put_measurement(
        &self,
        id: &str,
        json: &[u8],
        logs: &[(String, PathBuf)],
        flush: Flush,
    ) -> Result<(), StoreError> {
        self.publish(&measurement_folder(id), |staged| {
            fs::create_dir(staged)?;
            for (name, from) in logs {
                let named = |error: io::Error| {
                    io::Error::new(error.kind(), format!("copying {name}: {error}"))
                };
                if !is_plain_name(name) || name == MEASUREMENT_FILE {
                    return Err(named(io::ErrorKind::InvalidFilename.into()));
                }
                // Not `fs::copy`, which would keep the private mode of a temporary file.
                let mut log = File::open(from).map_err(named)?;
                io::copy(&mut log, &mut File::create(staged.join(name))?)?;
            }
            write(&staged.join(MEASUREMENT_FILE), json, flush)
        })
    }

    /// Keeps an imported record in `folder`, unless an equal one is there. Returns whether it was new.
    /// Names sort in the order of import.
    pub fn keep_import(&self, folder: &Path, record: &impl Record) -> Result<bool, StoreError> {
        let json = record.checked_json(folder)?;
        let ending = format!("-{}.json", hex::encode(&Sha256::digest(&json)[..8]));
        let mut kept = below(&self.store.root.join(folder), 1, |_| true).flatten();
        let name = match kept.find(|path| path.to_string_lossy().ends_with(&ending)) {
            Some(path) if !is_empty(&path) => return Ok(false),
            Some(path) => path.file_name().unwrap_or_default().to_owned(),
            None => format!("{}{ending}", now()).into(),
        };
        self.put(&folder.join(name), &json)?;
        Ok(true)
    }

    /// Moves a damaged file to where nothing reads it.
    pub fn set_aside(&self, path: &Path) -> Result<(), StoreError> {
        let bytes = fs::read(self.store.root.join(path)).map_err(failed(path))?;
        let copy = path.with_extension(format!("{}.txt", now()));
        self.put(&Path::new(SET_ASIDE).join(copy), &bytes)?;
        self.remove(path)
    }

    /// Removes a file together with the folders that it would leave empty.
    pub fn remove(&self, path: &Path) -> Result<(), StoreError> {
        let root = &self.store.root;
        let holds_one = |folder: &&Path| {
            !folder.as_os_str().is_empty()
                && fs::read_dir(root.join(folder)).is_ok_and(|list| list.take(2).count() == 1)
        };
        let emptied = path.ancestors().skip(1).take_while(holds_one);
        let top = emptied.last().unwrap_or(path);
        let removed = fs::rename(root.join(top), &self.staging);
        self.clear_staging();
        removed.map_err(failed(&root.join(path)))
    }

    /// Missing parent folders arrive in the same rename: an empty one would make the tree invalid.
    fn publish(
        &self,
        path: &Path,
        make: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<(), StoreError> {
        let root = &self.store.root;
        let is_missing = |folder: &&Path| !root.join(folder).exists();
        let missing = path.ancestors().skip(1).take_while(is_missing);
        let top = missing.last().unwrap_or(path);
        let mut staged = self.staging.clone();
        staged.extend(path.components().skip(top.components().count()));
        let prepared = match staged.parent() {
            Some(folder) if top != path => fs::create_dir_all(folder),
            _ => Ok(()),
        };
        let done = (prepared.and_then(|()| make(&staged)))
            .and_then(|()| fs::rename(&self.staging, root.join(top)));
        done.inspect_err(|_| self.clear_staging())
            .map_err(failed(&root.join(path)))
    }

    /// If this fails, so does the next write, which reports the error.
    fn clear_staging(&self) {
        let _ = fs::remove_file(&self.staging).or_else(|_| fs::remove_dir_all(&self.staging));
    }
}

fn now() -> String {
    format!("{}Z", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%6f"))
}
