//! From what the user wrote to an address, and who may see the token.

use std::path::PathBuf;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use ureq::http::Uri;

const NEVER_IN_A_URL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'`')
    .add(b'\\');
const NOT_IN_A_PATH: &AsciiSet = &NEVER_IN_A_URL.add(b'%').add(b'?').add(b'#');

/// Where Hugging Face is, and our token for it.
pub struct Hub {
    pub endpoint: String,
    pub token: Option<String>,
}

impl Hub {
    /// As Hugging Face's own tools find them.
    pub fn from_environment() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let cache = path("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(cache?.join("huggingface")));
        let token_file = path("HF_TOKEN_PATH").or_else(|| Some(home?.join("token")));
        let token = variable("HF_TOKEN").or_else(|| std::fs::read_to_string(token_file?).ok());
        let token = token.map(|token| token.trim().to_owned());
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: token.filter(|token| !token.is_empty()),
        }
    }

    /// The token, if `uri` has the hub's own scheme, host and port.
    pub fn token_for(&self, uri: &Uri) -> Option<&str> {
        let hub: Uri = self.endpoint.parse().ok()?;
        let is_hub = (hub.scheme(), hub.authority()) == (uri.scheme(), uri.authority());
        if is_hub { self.token.as_deref() } else { None }
    }

    pub fn address_of(&self, reference: &str) -> Option<Uri> {
        let Some(rest) = reference.strip_prefix("hf://") else {
            return parse(reference);
        };
        // The first word may be the repository's kind, which a model's address leaves out.
        let (kind, rest) = match rest.split_once('/') {
            Some(("datasets", rest)) => ("datasets/", rest),
            Some(("spaces", rest)) => ("spaces/", rest),
            Some(("models", rest)) => ("", rest),
            _ => ("", rest),
        };
        let [owner, repository, file] = rest.splitn(3, '/').collect::<Vec<_>>()[..] else {
            return None;
        };
        // The hub's own tools put the revision after the repository.
        let (repository, revision, file) = match (repository.split_once('@'), file.rsplit_once('@'))
        {
            (Some((repository, revision)), _) => (repository, revision, file),
            (None, Some((file, revision))) => (repository, revision, file),
            (None, None) => (repository, "main", file),
        };
        let parts = [owner, repository, revision, file];
        if parts.contains(&"") {
            return None;
        }
        let [owner, repository, revision, file] =
            parts.map(|part| utf8_percent_encode(part, NOT_IN_A_PATH).to_string());
        parse(&format!(
            "{}/{kind}{owner}/{repository}/resolve/{}/{file}",
            self.endpoint.trim_end_matches('/'),
            revision.replace('/', "%2F")
        ))
    }
}

fn parse(url: &str) -> Option<Uri> {
    let encoded = utf8_percent_encode(url, NEVER_IN_A_URL).to_string();
    let uri: Uri = encoded.parse().ok()?;
    matches!(uri.scheme_str(), Some("http" | "https")).then_some(uri)
}

/// Where a `Location` header leads from `uri`.
pub fn follow(uri: &Uri, location: &str) -> Option<Uri> {
    let base = url::Url::parse(&uri.to_string()).ok()?;
    parse(base.join(location).ok()?.as_str())
}

pub fn file_name(uri: &Uri) -> String {
    let path = percent_decode_str(uri.path()).decode_utf8_lossy();
    match path.rsplit('/').next() {
        None | Some("" | "." | "..") => "download".to_owned(),
        Some(name) => name.replace('\0', "_"),
    }
}

/// The reference without a password or a signed query, fit for messages and records.
pub fn public(reference: &str) -> String {
    match reference.split_once("://") {
        Some((scheme, rest)) if scheme != "hf" => {
            let rest = rest.split(['?', '#']).next().unwrap_or_default();
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let host = authority.rsplit('@').next().unwrap_or_default();
            format!("{scheme}://{host}{path}")
        }
        _ => reference.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_is_resolved_as_a_browser_would() {
        let from = parse("https://x.example/a/b/m.tflite?old").unwrap();
        for (location, expected) in [
            ("../c/m 2.tflite", "https://x.example/a/c/m%202.tflite"),
            ("?new", "https://x.example/a/b/m.tflite?new"),
            ("//y.example/m?sig=a%2Fb", "https://y.example/m?sig=a%2Fb"),
        ] {
            assert_eq!(follow(&from, location).unwrap(), expected);
        }
    }

    #[test]
    fn references_become_addresses() {
        let hub = Hub {
            endpoint: "https://hub.example/".into(),
            token: None,
        };
        for (reference, expected) in [
            ("hf://a/b/m.tflite", Some("/a/b/resolve/main/m.tflite")),
            (
                "hf://a/b/d/m 1#.tflite@refs/pr/2",
                Some("/a/b/resolve/refs%2Fpr%2F2/d/m%201%23.tflite"),
            ),
            (
                "hf://a/b@v1/m@2x.tflite",
                Some("/a/b/resolve/v1/m@2x.tflite"),
            ),
            (
                "hf://datasets/a/b/d/x.npz",
                Some("/datasets/a/b/resolve/main/d/x.npz"),
            ),
            (
                "hf://spaces/a/b@v1/m.tflite",
                Some("/spaces/a/b/resolve/v1/m.tflite"),
            ),
            (
                "hf://models/a/b/m.tflite",
                Some("/a/b/resolve/main/m.tflite"),
            ),
            ("hf://datasets/a/x.npz", None),
            ("hf://a/m.tflite", None),
            ("hf://a/b/m.tflite@", None),
            ("ftp://hub.example/m.tflite", None),
        ] {
            let address = hub.address_of(reference);
            assert_eq!(address.as_ref().map(Uri::path), expected, "{reference}");
        }
        let escaping = parse("https://x.example/a/..%2F..%2Fm%201.tflite?x=1").unwrap();
        assert_eq!(file_name(&escaping), "m 1.tflite");
        let with_secrets = "https://me:secret@x.example/m@1.tflite?key=secret";
        assert_eq!(public(with_secrets), "https://x.example/m@1.tflite");
    }
}
