//! The HTTP requests of downloads.

use std::time::Duration;

use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};

use super::address::{self, Hub};
use crate::fault::Fault;

const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const REDIRECTS: usize = 10;

/// Asks for `uri`, or for the rest of it: `resume` has the bytes received so far and their version.
/// `announced` is set to the sha256 that the hub states for a large file.
///
/// Follows redirects itself: the token is for the hub alone, and the hub's redirect has the sha256.
pub fn get(
    mut uri: Uri,
    hub: &Hub,
    resume: Option<(u64, &str)>,
    announced: &mut Option<String>,
) -> Result<Response<ureq::Body>, Fault> {
    let agent = agent();
    for _ in 0..REDIRECTS {
        let mut request = agent.get(&uri).header("accept-encoding", "identity");
        if let Some(token) = hub.token_for(&uri) {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        if let Some((have, version)) = resume {
            request = request.header("range", format!("bytes={have}-"));
            if !version.is_empty() {
                request = request.header("if-range", version);
            }
        }
        let response = (request.call()).map_err(|error| Fault::Lost(error.to_string()))?;
        // For a small file this header is git's hash, which is shorter.
        let tag = header(&response, "x-linked-etag").map(|tag| tag.trim_matches('"'));
        if let Some(sha256) = tag.filter(|tag| tag.len() == 64) {
            *announced = Some(sha256.to_owned());
        }
        if !response.status().is_redirection() {
            return Ok(response);
        }
        let location = header(&response, "location");
        let Some(next) = location.and_then(|location| address::follow(&uri, location)) else {
            return Ok(response);
        };
        if uri.scheme_str() == Some("https") && next.scheme_str() == Some("http") {
            return Err(Fault::Unusable("it redirects from https to http".into()));
        }
        uri = next;
    }
    Err(Fault::Unusable("it redirects without end".into()))
}

/// It trusts the system's certificates, and leaves redirects and error statuses to the caller.
fn agent() -> ureq::Agent {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but compiles far faster"
    )]
    let crypto = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(crypto.into())
        .root_certs(RootCerts::PlatformVerifier);
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(Some(SILENCE_LIMIT))
        .timeout_per_read(Some(SILENCE_LIMIT))
        .build()
        .new_agent()
}

pub fn header<'a>(response: &'a Response<ureq::Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// How long the server asks us to wait before the next request.
pub fn retry_after(response: &Response<ureq::Body>) -> Option<Duration> {
    let value = header(response, "retry-after")?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
    let wait = date.duration_since(jiff::Timestamp::now());
    Some(wait.try_into().unwrap_or(Duration::ZERO))
}
