//! Sends a file, and proves that it arrived.
//!
//! SHA-256 on a phone can take seven times as long as the push. So the proof has two parts. Here,
//! the file has the expected SHA-256 and is not touched while it is sent. There, POSIX `cksum`
//! reads the file back as it grows, and must find the length and the CRC of what was sent.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Instant;

use crc_fast::CrcAlgorithm;

use super::connection::{COMMAND_LIMIT, Connection, cannot, expect_success};
use crate::device::place::{StageEvent, changed_on_host};
use crate::fault::Fault;
use crate::fault::TICK;
use crate::files::HostFile;
use crate::files::digest::{FileStamp, sha256_of};
use crate::transport::quote;

/// The device's check moves on after every so many bytes.
const CHECK_EVERY: u64 = 8 << 20;

enum Progress {
    Read(u64),
    Unreadable(io::Error),
    /// With the `cksum` of what was sent.
    Ended(Result<String, Fault>),
}

struct Meter<R> {
    source: R,
    length: u64,
    crc: crc_fast::Digest,
    progress: Sender<Progress>,
}

impl<R: Read> Read for Meter<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer).map_err(|error| {
            let _ = self.progress.send(Progress::Unreadable(error));
            io::ErrorKind::Other
        })?;
        self.crc.update(&buffer[..count]);
        let before = self.length;
        self.length += count as u64;
        // Once a MiB. If nobody listens, the push was given up and must stop.
        if before >> 20 != self.length >> 20 {
            self.progress
                .send(Progress::Read(self.length))
                .map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        Ok(count)
    }
}

impl<R> Meter<R> {
    fn new(source: R, progress: Sender<Progress>) -> Self {
        let crc = crc_fast::Digest::new(CrcAlgorithm::Crc32Cksum);
        Self {
            source,
            length: 0,
            crc,
            progress,
        }
    }

    /// As `cksum` prints it: the CRC and the length.
    fn cksum(mut self) -> String {
        // POSIX appends the length, lowest byte first, without leading zeros.
        let significant = 8 - self.length.leading_zeros() as usize / 8;
        self.crc.update(&self.length.to_le_bytes()[..significant]);
        format!("{} {}", self.crc.finalize(), self.length)
    }
}

/// Writes a small file.
pub fn write(connection: &Connection, contents: &[u8], path: &str) -> Result<(), Fault> {
    let source = io::Cursor::new(contents.to_vec());
    send(connection, source, path, &mut |_| ()).map(drop)
}

/// A push cannot be interrupted, so it runs on a thread that can be left behind.
fn send(
    connection: &Connection,
    source: impl Read + Send + 'static,
    path: &str,
    on_progress: &mut dyn FnMut(u64),
) -> Result<String, Fault> {
    connection.check_alive()?;
    let (progress, updates) = channel();
    let transport = Arc::clone(&connection.transport);
    let target = path.to_owned();
    std::thread::spawn(move || {
        let mut meter = Meter::new(source, progress.clone());
        let pushed = transport.push(&mut meter, &target);
        let _ = progress.send(Progress::Ended(pushed.map(|()| meter.cksum())));
    });
    let mut last_update = Instant::now();
    loop {
        match updates.recv_timeout(TICK) {
            Ok(Progress::Read(length)) => {
                last_update = Instant::now();
                on_progress(length);
            }
            Ok(Progress::Unreadable(error)) => {
                return Err(Fault::on_host("read a file to push", error));
            }
            Ok(Progress::Ended(Err(Fault::Unusable(reason)))) => {
                return Err(cannot("push a file", &reason));
            }
            Ok(Progress::Ended(sent)) => return sent,
            Err(RecvTimeoutError::Timeout) if last_update.elapsed() < COMMAND_LIMIT => {}
            Err(_) => return Err(Fault::Lost("a push stalled".into())),
        }
        connection.check_alive()?;
    }
}

/// Pushes the file to `path`, which must not exist, and returns its verified `cksum`.
pub fn send_verified(
    connection: &Connection,
    file: &HostFile,
    total: u64,
    path: &str,
    report: &mut dyn FnMut(StageEvent),
) -> Result<String, Fault> {
    let open = || {
        let source = File::open(&file.path).ok()?;
        let stamp = FileStamp::from(&source.metadata().ok()?);
        (sha256_of(&file.path).ok()? == file.sha256).then_some((source, stamp))
    };
    let (source, stamp) = open().ok_or_else(|| changed_on_host(file))?;
    let mut checker = connection.start(&format!(
        "while read -r next && [ \"$next\" = more ] && [ ! -e {0} ]; do :; done
        {{ while cat <&3 && [ \"$next\" = more ]; do read -r next; done; }} 3<{0} | cksum",
        quote(path)
    ))?;
    let mut pushing = |sent| {
        let name = file.name.clone();
        report(StageEvent::Pushing { name, sent, total })
    };
    pushing(0);
    let mut checked = 0;
    let sent = send(connection, source, path, &mut |length| {
        pushing(length);
        if length - checked >= CHECK_EVERY {
            checked = length;
            checker.send_line("more");
        }
    })?;
    checker.send_line("end");
    if FileStamp::of(&file.path).ok() != Some(stamp) {
        let reason = format!("{} changed while it was pushed", file.name);
        return Err(Fault::Disturbed(reason));
    }
    let output = checker.finish(COMMAND_LIMIT, &|| connection.check_alive())?;
    let arrived = expect_success("verify a file", output)?;
    if !arrived.split_whitespace().eq(sent.split(' ')) {
        let reason = format!("{} arrived damaged; try another cable", file.name);
        return Err(Fault::Lost(reason));
    }
    Ok(sent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_sum_is_that_of_the_systems_cksum() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [0, 1, 255, 256, 65_536, 300_001] {
            let bytes: Vec<u8> = std::iter::repeat_with(|| random.u8(..))
                .take(length)
                .collect();
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, &bytes).unwrap();
            let theirs = std::process::Command::new("cksum")
                .stdin(file.reopen().unwrap())
                .output()
                .unwrap();
            let mut meter = Meter::new(&bytes[..], channel().0);
            io::copy(&mut meter, &mut io::sink()).unwrap();
            assert_eq!(
                meter.cksum(),
                String::from_utf8_lossy(&theirs.stdout).trim()
            );
        }
    }
}
