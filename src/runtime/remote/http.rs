//! The HTTP client of downloads.

use std::time::Duration;

use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};

const SILENCE_LIMIT: Duration = Duration::from_secs(30);

/// It trusts the system's certificates, and leaves redirects and error statuses to the caller.
pub fn agent() -> ureq::Agent {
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
