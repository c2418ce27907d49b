//! Sending a file with adb's sync protocol.

use std::io::{self, Read, Write};
use std::net::{SocketAddrV4, TcpStream};
use std::time::SystemTime;

use super::wire;
use crate::fault::Fault;

/// The most that one packet may carry.
const LONGEST_DATA: usize = 64 << 10;
/// Four letters and a 32-bit number.
const HEADER: usize = 8;
const REGULAR_FILE: u32 = 0o100_644;

pub fn push(
    server: SocketAddrV4,
    serial: &str,
    source: &mut dyn Read,
    remote: &str,
) -> Result<(), Fault> {
    let cut_off = |error| Fault::Lost(format!("a push was cut off: {error}"));
    let stream = wire::open(server, serial, "sync:").map_err(cut_off)?;
    // adbd reads to the end of the file even after it has refused it.
    send(&stream, source, remote).map_err(cut_off)?;
    match read_refusal(&stream).map_err(cut_off)? {
        Some(reason) => Err(Fault::Unusable(reason)),
        None => Ok(()),
    }
}

fn header(kind: &[u8; 4], number: usize) -> Vec<u8> {
    [*kind, (number as u32).to_le_bytes()].concat()
}

fn send(mut stream: &TcpStream, source: &mut dyn Read, remote: &str) -> io::Result<()> {
    let target = format!("{remote},{REGULAR_FILE}");
    stream.write_all(&[header(b"SEND", target.len()), target.into_bytes()].concat())?;
    let mut packet = vec![0; HEADER + LONGEST_DATA];
    while let length @ 1.. = source.read(&mut packet[HEADER..])? {
        packet[..HEADER].copy_from_slice(&header(b"DATA", length));
        stream.write_all(&packet[..HEADER + length])?;
    }
    let modified = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    stream.write_all(&header(b"DONE", modified.as_secs() as usize))
}

fn read_refusal(mut stream: &TcpStream) -> io::Result<Option<String>> {
    let kind = wire::read_array(stream)?;
    let length = wire::read_array(stream)?;
    if &kind == b"OKAY" {
        let _ = stream.write_all(&header(b"QUIT", 0));
        return Ok(None);
    }
    let mut reason = Vec::new();
    let length = u32::from_le_bytes(length).min(LONGEST_DATA as u32);
    stream.take(length.into()).read_to_end(&mut reason)?;
    Ok(Some(String::from_utf8_lossy(&reason).into_owned()))
}
