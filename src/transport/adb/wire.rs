//! The adb server's protocol, and version 2 of the phone's shell protocol.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddrV4, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use crate::fault::Fault;
use crate::transport::session::Sink;
use crate::transport::{Event, Session};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// `host:connect` alone may take ten seconds.
const QUERY_LIMIT: Duration = Duration::from_secs(15);
/// adb's largest payload.
const LONGEST_PACKET: u32 = 1 << 20;

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const EXIT: u8 = 3;

pub fn connect(server: SocketAddrV4) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&server.into(), CONNECT_LIMIT)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Asks the server itself.
pub fn query(server: SocketAddrV4, service: &str) -> io::Result<String> {
    let stream = connect(server)?;
    stream.set_read_timeout(Some(QUERY_LIMIT))?;
    request(&stream, service)?;
    read_text(&stream)
}

/// Opens one of a phone's services.
pub fn open(server: SocketAddrV4, serial: &str, service: &str) -> io::Result<TcpStream> {
    let stream = connect(server)?;
    request(&stream, &format!("host:transport:{serial}"))?;
    request(&stream, service)?;
    Ok(stream)
}

/// Asks a phone for a service that first says whether it succeeded.
pub fn command(server: SocketAddrV4, serial: &str, service: &str) -> io::Result<TcpStream> {
    let stream = connect(server)?;
    stream.set_read_timeout(Some(QUERY_LIMIT))?;
    request(&stream, &format!("host:transport:{serial}"))?;
    request(&stream, service)?;
    read_status(&stream).map(|()| stream)
}

fn request(mut stream: &TcpStream, service: &str) -> io::Result<()> {
    let length = u16::try_from(service.len()).map_err(io::Error::other)?;
    stream.write_all(format!("{length:04x}{service}").as_bytes())?;
    read_status(stream)
}

fn read_status(stream: &TcpStream) -> io::Result<()> {
    match &read_array(stream)? {
        b"OKAY" => Ok(()),
        b"FAIL" => Err(io::Error::other(read_text(stream)?)),
        _ => Err(io::Error::other(
            "the program on that port is not an adb server",
        )),
    }
}

pub fn read_array<const N: usize>(mut stream: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}

pub fn read_text(mut stream: &TcpStream) -> io::Result<String> {
    let digits: [u8; 4] = read_array(stream)?;
    let length =
        usize::from_str_radix(&String::from_utf8_lossy(&digits), 16).map_err(io::Error::other)?;
    let mut text = vec![0; length];
    stream.read_exact(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Starts a script. A frozen phone never answers, so even the greeting is left to a thread.
pub fn shell(server: SocketAddrV4, serial: &str, script: &str) -> Result<Session, Fault> {
    let no_server = |error| Fault::Lost(format!("no adb server at {server}: {error}"));
    let stream = connect(server).map_err(no_server)?;
    let (greeted, greeting) = channel();
    let (session, sink) = Session::new(Stdin {
        stream: stream.try_clone().map_err(no_server)?,
        greeting,
    });
    let services = [
        format!("host:transport:{serial}"),
        format!("shell,v2,raw:{script}"),
    ];
    std::thread::spawn(move || {
        let ended = relay(&stream, &services, greeted, &sink).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Fault::Lost("the connection closed".into()),
            _ => Fault::Lost(error.to_string()),
        });
        let _ = sink.send(ended.map(Event::Exit));
    });
    Ok(session)
}

/// Only an exit packet is an end: a phone that dies just closes the stream.
fn relay(
    mut stream: &TcpStream,
    services: &[String],
    greeted: Sender<()>,
    sink: &Sink,
) -> io::Result<i32> {
    for service in services {
        request(stream, service)?;
    }
    drop(greeted);
    loop {
        let [kind, length @ ..] = read_array::<5>(stream)?;
        let length = u32::from_le_bytes(length);
        if length > LONGEST_PACKET {
            return Err(io::Error::other("the phone sent a broken packet"));
        }
        let mut payload = vec![0; length as usize];
        stream.read_exact(&mut payload)?;
        let event = match (kind, &payload[..]) {
            (EXIT, [status]) => return Ok(i32::from(*status)),
            (STDOUT, _) => Event::Stdout(payload),
            (STDERR, _) => Event::Stderr(payload),
            _ => continue,
        };
        sink.send(Ok(event))
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
    }
}

struct Stdin {
    stream: TcpStream,
    /// Closed once the phone has accepted the script; input sent sooner would be read as a request.
    greeting: Receiver<()>,
}

impl Write for Stdin {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.greeting.recv_timeout(QUERY_LIMIT)
            == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
        {
            let _ = self.stream.shutdown(Shutdown::Both);
        }
        let length = u32::try_from(line.len()).map_err(io::Error::other)?;
        self.stream
            .write_all(&[&[STDIN][..], &length.to_le_bytes(), line].concat())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Stdin {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}
