//! Serves a [`Site`] on the loopback address, under a path that cannot be guessed.

use std::io::{self, Read, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use serde::Deserialize;
use tiny_http::{HTTPVersion, Header, Method, Request, ResponseBox};

use super::site::{Site, body};

/// A tab's crash is noticed within about twice this time.
const LIFELINE_PERIOD: Duration = Duration::from_millis(500);

/// What the page did.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PageEvent {
    Opened,
    Done,
    /// The job failed, and the report says why.
    Failed,
    NoWebgpu,
    /// The tab was in the background for some of the time.
    Hidden,
    /// The tab crashed or was closed.
    Vanished,
    /// Its answer to [`Server::call_roll`].
    Alive,
    /// This computer could not read or write one of the launch's files.
    FileError(String),
}

/// Serves until it is dropped.
pub struct Server {
    pub port: u16,
    pub events: Receiver<PageEvent>,
    secret: String,
    http: Arc<tiny_http::Server>,
    is_roll_called: Arc<AtomicBool>,
}

impl Server {
    pub fn start(site: Site) -> io::Result<Self> {
        let mut random = [0; 16];
        std::fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
        let secret = format!("/{}/", hex::encode(random));
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let http = tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?;
        let http = Arc::new(http);
        let site = Arc::new(site);
        let (sender, events) = channel();
        let requests = http.clone();
        let prefix = secret.clone();
        let is_roll_called = Arc::new(AtomicBool::new(false));
        let roll_call = is_roll_called.clone();
        std::thread::spawn(move || {
            for request in requests.incoming_requests() {
                let Some(path) = request.url().strip_prefix(&prefix).map(String::from) else {
                    respond(request, 404, "", body(""));
                    continue;
                };
                if path == "roll-call" {
                    let roll_call = roll_call.clone();
                    std::thread::spawn(move || respond_when(&roll_call, request));
                    continue;
                }
                let site = site.clone();
                let sender = sender.clone();
                std::thread::spawn(move || handle(request, &path, &site, &sender));
            }
        });
        Ok(Self {
            port,
            events,
            secret,
            http,
            is_roll_called,
        })
    }

    /// Asks a worker of the page to send [`PageEvent::Alive`]. It can do so while a model keeps the
    /// page busy, but not while the browser is frozen.
    pub fn call_roll(&self) {
        self.is_roll_called.store(true, Ordering::Relaxed);
    }

    /// The page's address for a browser that reaches this server at `port` of its own loopback
    /// address. That address is a secure context, which WebGPU needs.
    pub fn url(&self, port: u16) -> String {
        format!("http://127.0.0.1:{port}{}index.html", self.secret)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This ends the thread that holds the request.
        self.call_roll();
        self.http.unblock();
    }
}

fn handle(mut request: Request, path: &str, site: &Site, events: &Sender<PageEvent>) {
    let emit = |event| drop(events.send(event));
    let answer = match (request.method(), path) {
        (Method::Get, "lifeline") => {
            emit(PageEvent::Opened);
            let _ = hold_open(request);
            return emit(PageEvent::Vanished);
        }
        (Method::Post, "end") => serde_json::from_reader(request.as_reader())
            .map(emit)
            .map(|()| Some(body("")))
            .map_err(io::Error::from),
        (Method::Post, _) => site.post(path, request.as_reader()),
        _ => site.get(path),
    };
    match answer {
        Ok(Some(found)) => respond(request, 200, path, found),
        Ok(None) => respond(request, 404, "", body(format!("{path} is not served"))),
        Err(error) => {
            let is_ours =
                error.raw_os_error().is_some() && error.kind() != io::ErrorKind::ConnectionReset;
            if is_ours {
                emit(PageEvent::FileError(format!("{path}: {error}")));
            }
            respond(request, 500, "", body(error.to_string()));
        }
    }
}

/// Writes a response that never ends, and fails once the tab has gone. The browser itself holds the
/// connection, so a tab that is only busy keeps it open.
fn hold_open(request: Request) -> io::Result<()> {
    let mut stream = request.into_writer();
    stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: application/octet-stream\r\n\r\n")?;
    loop {
        stream.write_all(b".")?;
        stream.flush()?;
        std::thread::sleep(LIFELINE_PERIOD);
    }
}

fn respond_when(is_due: &AtomicBool, request: Request) {
    while !is_due.load(Ordering::Relaxed) {
        std::thread::sleep(LIFELINE_PERIOD);
    }
    respond(request, 200, "", body(""));
}

fn respond(request: Request, status: u16, path: &str, response: ResponseBox) {
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html",
        Some("js" | "mjs") => "text/javascript",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    };
    let headers = [
        ("Content-Type", content_type),
        ("Cache-Control", "no-store"),
        // An isolated page gets threads, and a clock that is precise to 5 µs.
        ("Cross-Origin-Opener-Policy", "same-origin"),
        ("Cross-Origin-Embedder-Policy", "require-corp"),
    ];
    let headers =
        (headers.iter()).filter_map(|(name, value)| Header::from_bytes(*name, *value).ok());
    let response = headers.fold(response.with_status_code(status), ResponseBox::with_header);
    // HTTP/1.0 closes each connection. tiny_http can leave a new one waiting behind idle ones.
    let mut stream = request.into_writer();
    let sent = response.raw_print(&mut stream, HTTPVersion(1, 0), &[], false, None);
    // A tab that has gone needs no answer.
    let _ = sent.and_then(|()| stream.flush());
}
