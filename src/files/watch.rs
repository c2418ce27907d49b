//! Notices a change to files that are read on this computer. The device watches what it stages.

use crate::fault::Fault;
use crate::files::HostFile;
use crate::files::digest::{FileStamp, sha256_of};

pub struct FileWatch<'a>(Vec<(&'a HostFile, FileStamp)>);

impl<'a> FileWatch<'a> {
    /// Fails if a file no longer has its sha256.
    pub fn begin(files: impl IntoIterator<Item = &'a HostFile>) -> Result<Self, Fault> {
        let mut stamps = Vec::new();
        for file in files {
            let stamp = FileStamp::of(&file.path);
            match (stamp, sha256_of(&file.path)) {
                (Ok(stamp), Ok(now)) if now == file.sha256 => stamps.push((file, stamp)),
                _ => return Err(Fault::Unusable(changed(file))),
            }
        }
        Ok(Self(stamps))
    }

    /// Fails if a file has been written, replaced or removed since, even if it is the same again.
    pub fn check(&self) -> Result<(), Fault> {
        for (file, stamp) in &self.0 {
            if !FileStamp::of(&file.path).is_ok_and(|now| now == *stamp) {
                return Err(Fault::Disturbed(changed(file)));
            }
        }
        Ok(())
    }
}

fn changed(file: &HostFile) -> String {
    format!("{} changed while bench was reading it", file.path.display())
}
