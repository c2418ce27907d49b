//! The sha256 of a file, remembered so that a large model is read once.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::cache;

/// A file changed again within one tick of the file system's clock would keep its stamp.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// What changes whenever a file is written or replaced. The change time, unlike the modification
/// time, cannot be set back by a copying tool.
#[derive(Debug, PartialEq, Eq)]
pub struct FileStamp {
    inode: String,
    size_and_times: String,
}

impl FileStamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self::from(&path.metadata()?))
    }
}

impl From<&Metadata> for FileStamp {
    fn from(status: &Metadata) -> Self {
        let size = status.len();
        let modified = status.mtime();
        let changed = format!("{}.{}", status.ctime(), status.ctime_nsec());
        Self {
            inode: format!("{}-{}", status.dev(), status.ino()),
            size_and_times: format!("{size} {changed} {modified} "),
        }
    }
}

/// In lower-case hexadecimal.
pub fn sha256_of(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    let status = file.metadata()?;
    let stamp = FileStamp::from(&status);
    let memo = cache::root().join("digests").join(&stamp.inode);
    let remembered = std::fs::read_to_string(&memo).unwrap_or_default();
    let remembered = remembered.strip_prefix(&stamp.size_and_times);
    if let Some(digest) = remembered.filter(|digest| digest.len() == 64) {
        return Ok(digest.to_owned());
    }

    let changed =
        std::time::UNIX_EPOCH + Duration::from_secs(status.ctime().max(0).cast_unsigned());
    let has_settled = changed.elapsed().is_ok_and(|age| age > SETTLING_TIME);
    let mut reader = BufReader::with_capacity(1 << 18, file);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    let digest = hex::encode(hasher.finalize());
    if has_settled {
        // A cache that cannot be written costs time and nothing else.
        let _ = std::fs::create_dir_all(memo.with_file_name(""));
        let _ = std::fs::write(memo, stamp.size_and_times + &digest);
    }
    Ok(digest)
}

/// A short name that stands for `text`.
pub fn fingerprint(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}
