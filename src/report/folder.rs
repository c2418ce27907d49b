//! The output folder. A list in it names the files that are ours; no other file is changed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Lines, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use askama::Template;
use serde_json::Value;

const LIST: &str = ".bench-files";

/// Why the site could not be written.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(
        "{} is in the way, and bench did not write it; move it, or choose another folder",
        .0.display()
    )]
    NotOurs(PathBuf),
    #[error(
        "no records in {}, so the site in {} is left as it is; --records names another folder",
        records.display(),
        site.display()
    )]
    NoRecords { records: PathBuf, site: PathBuf },
    #[error("cannot write {}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("cannot render a page")]
    Template(#[from] askama::Error),
    #[error("cannot make a JSON file")]
    Json(#[from] serde_json::Error),
}

/// An output folder, locked against other programs. Several threads may write different files in it.
pub struct Folder {
    root: PathBuf,
    list: File,
    names: Mutex<Names>,
}

struct Names {
    /// The list is read lazily, so that a large site does not slow down the pages of one run.
    unread: Lines<BufReader<File>>,
    listed: BTreeSet<String>,
    written: BTreeSet<String>,
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self, WriteError> {
        let open = || {
            fs::create_dir_all(root)?;
            let path = root.join(LIST);
            let list = File::options().create(true).append(true).open(&path)?;
            list.lock()?;
            Ok(Self {
                root: root.to_owned(),
                list,
                names: Mutex::new(Names {
                    unread: BufReader::new(File::open(path)?).lines(),
                    listed: BTreeSet::new(),
                    written: BTreeSet::new(),
                }),
            })
        };
        open().map_err(at(root))
    }

    pub fn has(&self, name: &str) -> bool {
        self.root.join(name).exists()
    }

    /// The text of a file that an earlier build wrote.
    pub fn read_own(&self, name: &str) -> Option<String> {
        let text = fs::read_to_string(self.root.join(name)).ok()?;
        self.owns(name).then_some(text)
    }

    pub fn has_written(&self, name: &str) -> bool {
        self.names().written.contains(name)
    }

    pub fn write_page(&self, name: &str, page: &impl Template) -> Result<(), WriteError> {
        self.write(name, &page.render()?)
    }

    /// A `Value` sorts its keys, as the published format asks.
    pub fn write_json(&self, name: &str, value: &Value) -> Result<(), WriteError> {
        self.write(name, &(serde_json::to_string_pretty(value)? + "\n"))
    }

    /// Writes `name`, a relative path with forward slashes, unless it already holds `text`.
    pub fn write(&self, name: &str, text: &str) -> Result<(), WriteError> {
        let path = self.root.join(name);
        match fs::symlink_metadata(&path) {
            Err(_) => {
                // Listed first, so that a crash leaves no page that nobody owns.
                let line = format!("{name}\n");
                (&self.list).write_all(line.as_bytes()).map_err(at(&path))?;
            }
            Ok(_) if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) => {
                self.names().written.insert(name.to_owned());
                return Ok(());
            }
            // Overwriting would follow a symbolic link, so the file is removed first.
            Ok(_) if self.owns(name) => fs::remove_file(&path).map_err(at(&path))?,
            Ok(_) => return Err(WriteError::NotOurs(path)),
        }
        self.names().written.insert(name.to_owned());
        let write = || File::create_new(&path)?.write_all(text.as_bytes());
        match (write(), path.parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(parent).and_then(|()| write())
            }
            (outcome, _) => outcome,
        }
        .map_err(at(&path))
    }

    fn names(&self) -> MutexGuard<'_, Names> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn owns(&self, name: &str) -> bool {
        let mut names = self.names();
        while !names.listed.contains(name) {
            let Some(Ok(line)) = names.unread.next() else {
                return false;
            };
            names.listed.insert(line);
        }
        true
    }

    /// Removes the files of earlier builds that this one has not written.
    pub fn remove_stale(self) -> Result<(), WriteError> {
        let names = &mut *self.names();
        names
            .listed
            .extend(names.unread.by_ref().map_while(Result::ok));
        let real_root = self.root.canonicalize().map_err(at(&self.root))?;
        for name in names.listed.difference(&names.written) {
            remove_within(&real_root, Path::new(name)).map_err(at(&self.root.join(name)))?;
        }
        let kept = names.listed.intersection(&names.written);
        let list: String = kept.flat_map(|name| [name, "\n"]).collect();
        let rewrite = || {
            self.list.set_len(0)?;
            (&self.list).write_all(list.as_bytes())
        };
        rewrite().map_err(at(&self.root.join(LIST)))
    }
}

/// Removes a file and the folders that this empties. The list travels with a published site,
/// so a name in it that leads outside `root` is passed over.
fn remove_within(root: &Path, name: &Path) -> io::Result<()> {
    let path = root.join(name);
    let is_plain = |part| matches!(part, Component::Normal(_));
    let is_inside = path.canonicalize().is_ok_and(|real| real == path);
    if !(name.components().all(is_plain) && is_inside && path.is_file()) {
        return Ok(());
    }
    fs::remove_file(&path)?;
    for folder in path.ancestors().skip(1) {
        if folder == root || fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    move |source| WriteError::Io {
        path: path.to_owned(),
        source,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_list_reaches_nothing_outside() {
        let top = tempfile::tempdir().unwrap();
        let site = top.path().join("site");
        let precious = top.path().join("precious");
        fs::create_dir(&site).unwrap();
        fs::write(&precious, "mine").unwrap();
        std::os::unix::fs::symlink(top.path(), site.join("up")).unwrap();
        let list = format!("../precious\nup/precious\n{}\n\n", precious.display());
        fs::write(site.join(LIST), list).unwrap();
        Folder::open(&site).unwrap().remove_stale().unwrap();
        assert_eq!(fs::read_to_string(precious).unwrap(), "mine");
    }

    #[test]
    fn a_file_of_the_users_that_equals_ours_stays_theirs() {
        let site = tempfile::tempdir().unwrap();
        fs::write(site.path().join("card.json"), "{}").unwrap();
        let folder = Folder::open(site.path()).unwrap();
        folder.write("card.json", "{}").unwrap();
        folder.write("deep/ours.html", "page").unwrap();
        folder.remove_stale().unwrap();
        Folder::open(site.path()).unwrap().remove_stale().unwrap();
        assert!(site.path().join("card.json").exists());
        assert!(!site.path().join("deep").exists());
    }
}
