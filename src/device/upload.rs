//! Sends a file, and proves that it arrived.
//!
//! Hashing with SHA-256 on a phone can take seven times as long as the push. So the proof has two
//! links: here, the very bytes that are sent have the expected SHA-256; there, the file read back
//! has their length and CRC, by POSIX `cksum`, which follows the file as it grows.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Instant;

use crc_fast::CrcAlgorithm;
use sha2::{Digest, Sha256};

use super::remote::{COMMAND_LIMIT, Remote};
use super::{HostFile, StageEvent};
use crate::transport::{Fault, TICK, quote};

/// The device's check moves on after every so many bytes.
const STRIDE: u64 = 8 << 20;

/// What was read from the source.
pub struct Sent {
    sha256: String,
    /// As `cksum` prints it: the CRC and the length.
    cksum: String,
}

enum Progress {
    Read(u64),
    Unreadable(io::Error),
    Ended(Result<Sent, Fault>),
}

struct Meter<R> {
    source: R,
    length: u64,
    sha256: Sha256,
    crc: crc_fast::Digest,
    progress: Sender<Progress>,
}

impl<R: Read> Read for Meter<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer).map_err(|error| {
            let _ = self.progress.send(Progress::Unreadable(error));
            io::ErrorKind::Other
        })?;
        self.sha256.update(&buffer[..count]);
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
            sha256: Sha256::new(),
            crc,
            progress,
        }
    }

    fn total(mut self) -> Sent {
        // POSIX appends the length, lowest byte first, without leading zeros.
        let significant = 8 - self.length.leading_zeros() as usize / 8;
        self.crc.update(&self.length.to_le_bytes()[..significant]);
        Sent {
            sha256: hex::encode(self.sha256.finalize()),
            cksum: format!("{} {}", self.crc.finalize(), self.length),
        }
    }
}

/// A push cannot be interrupted, so it runs on a thread that can be left behind.
pub fn send(
    remote: &Remote,
    source: impl Read + Send + 'static,
    path: &str,
    on_progress: &mut dyn FnMut(u64),
) -> Result<Sent, Fault> {
    remote.check_alive()?;
    let (progress, news) = channel();
    let (transport, target) = (Arc::clone(&remote.transport), path.to_owned());
    std::thread::spawn(move || {
        let mut meter = Meter::new(source, progress.clone());
        let pushed = transport.push(&mut meter, &target);
        let _ = progress.send(Progress::Ended(pushed.map(|()| meter.total())));
    });
    let mut last_news = Instant::now();
    loop {
        match news.recv_timeout(TICK) {
            Ok(Progress::Read(length)) => {
                last_news = Instant::now();
                on_progress(length);
            }
            Ok(Progress::Unreadable(error)) => {
                return Err(Fault::on_host("read a file to push", error));
            }
            Ok(Progress::Ended(Err(Fault::Unusable(reason)))) => {
                return Err(remote.cannot("push a file", &reason));
            }
            Ok(Progress::Ended(sent)) => return sent,
            Err(RecvTimeoutError::Timeout) if last_news.elapsed() < COMMAND_LIMIT => {}
            Err(_) => return Err(Fault::Lost("a push stalled".into())),
        }
        remote.check_alive()?;
    }
}

/// Pushes the payload to `path`, which must not exist, and returns its verified `cksum`.
pub fn send_verified(
    remote: &Remote,
    payload: &HostFile,
    total: u64,
    path: &str,
    report: &mut dyn FnMut(StageEvent),
) -> Result<String, Fault> {
    let file = File::open(&payload.path)
        .map_err(|error| Fault::on_host(format_args!("read {}", payload.path.display()), error))?;
    let mut checker = remote.start(&format!(
        "while read -r next && [ \"$next\" = more ] && [ ! -e {0} ]; do :; done
        {{ while cat <&3 && [ \"$next\" = more ]; do read -r next; done; }} 3<{0} | cksum",
        quote(path)
    ))?;
    let mut pushing = |sent| {
        report(StageEvent::Pushing {
            name: payload.name.clone(),
            sent,
            total,
        })
    };
    pushing(0);
    let mut checked = 0;
    let sent = send(remote, file, path, &mut |length| {
        pushing(length);
        if length - checked >= STRIDE {
            checked = length;
            checker.say("more");
        }
    })?;
    checker.say("end");
    if sent.sha256 != payload.sha256 {
        return Err(Fault::Unusable(format!(
            "{} changed while bench was running; run again",
            payload.path.display()
        )));
    }
    let arrived = remote.succeeded(
        "verify a file",
        checker.finish(COMMAND_LIMIT, &|| remote.check_alive())?,
    )?;
    if !arrived.split_whitespace().eq(sent.cksum.split(' ')) {
        return Err(Fault::Lost(format!(
            "{} arrived damaged; try another cable",
            payload.name
        )));
    }
    Ok(sent.cksum)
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
                meter.total().cksum,
                String::from_utf8_lossy(&theirs.stdout).trim()
            );
        }
    }
}
