//! Notices a change to files that are read on this computer. The device watches what it stages.

use crate::plan::HostFile;
use crate::runtime::digest::{FileStamp, sha256_of};
use crate::transport::Fault;

pub struct Watch<'a>(Vec<(&'a HostFile, FileStamp)>);

impl<'a> Watch<'a> {
    /// Fails if a file no longer has its sha256.
    pub fn begin(files: impl IntoIterator<Item = &'a HostFile>) -> Result<Self, Fault> {
        let stamped = |file: &'a HostFile| {
            let stamp = FileStamp::of(&file.path).ok();
            let is_same = sha256_of(&file.path).is_ok_and(|now| now == file.sha256);
            let stamp = stamp.filter(|_| is_same);
            Ok((file, stamp.ok_or_else(|| Fault::Unusable(changed(file)))?))
        };
        files
            .into_iter()
            .map(stamped)
            .collect::<Result<_, _>>()
            .map(Self)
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
