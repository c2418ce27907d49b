//! Staging on this computer: files are used where they lie, so they are watched for changes.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::device::place::{Link, changed_on_host};
use crate::fault::Fault;
use crate::files::HostFile;
use crate::files::digest::{FileStamp, sha256_of};

#[derive(Default)]
pub struct StagedFiles {
    /// By real path: the stamp that a file had when it was found to have that sha256.
    verified: HashMap<PathBuf, (FileStamp, String)>,
    /// The name and real path of each file of the coming launch.
    current: Vec<(String, PathBuf)>,
}

impl StagedFiles {
    /// Makes each file appear at its path, after checking that it still has its sha256.
    pub fn stage(&mut self, links: Vec<Link>) -> Result<(), Fault> {
        self.current.clear();
        for (file, path) in links {
            let real = self.verify(&file).ok_or_else(|| changed_on_host(&file))?;
            let doing = format!("stage {}", file.path.display());
            place(&real, &path).map_err(|error| Fault::on_host(doing, error))?;
            self.current.push((file.name, real));
        }
        Ok(())
    }

    pub fn changed_file(&self) -> Option<String> {
        let has_changed =
            |path: &PathBuf| FileStamp::of(path).ok().as_ref() != Some(&self.verified[path].0);
        let changed = self.current.iter().find(|(_, path)| has_changed(path));
        changed.map(|(name, _)| name.clone())
    }

    /// Gives the file's real path, so that changing a link on the way to it disturbs no launch.
    fn verify(&mut self, file: &HostFile) -> Option<PathBuf> {
        let real = file.path.canonicalize().ok()?;
        let expected = (FileStamp::of(&real).ok()?, file.sha256.clone());
        if self.verified.get(&real) != Some(&expected) {
            if sha256_of(&real).ok()? != file.sha256 {
                return None;
            }
            self.verified.insert(real.clone(), expected);
        }
        Some(real)
    }
}

/// LiteRT-LM names its caches after the model's modification time, which it rounds either way
/// when that is a whole second, as it is for files from archives. Such a model is copied with a
/// better time, since the user's own file is not ours to touch.
fn place(real: &Path, path: &str) -> io::Result<()> {
    let target = Path::new(path);
    let about = real.metadata()?;
    fs::create_dir_all(target.with_file_name(""))?;
    if about.mtime_nsec() != 0 || !path.to_lowercase().ends_with(".litertlm") {
        let _ = fs::remove_file(target);
        return std::os::unix::fs::symlink(real, target);
    }
    if !target.symlink_metadata().is_ok_and(|copy| copy.is_file()) {
        let stamp = FileStamp::of(real)?;
        let partial = target.with_file_name("partial");
        fs::copy(real, &partial)?;
        File::open(&partial)?.set_modified(about.modified()? + Duration::from_millis(500))?;
        if FileStamp::of(real)? != stamp {
            return Err(io::Error::other("it changed while it was being copied"));
        }
        fs::rename(partial, target)?;
    }
    Ok(())
}
