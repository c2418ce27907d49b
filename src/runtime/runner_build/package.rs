//! The runner as a Cargo package of its own. Its source travels inside `bench`, so that an
//! installed `bench` builds the runner that matches it.

use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use include_dir::{Dir, DirEntry, include_dir};

use crate::files::digest::fingerprint;

static SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/runner");
const ANDROID_START: &str = include_str!("android_start.rs");
/// Keeps the runner's dependencies at the versions that `bench` was tested with.
const LOCK_FILE: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock"));
const MAIN: &str = r#"
#[cfg(feature = "no-ndk")]
mod android_start;
#[allow(dead_code)]
mod runner;

supply_pthread_create!();

fn main() {
    runner::serve_if_asked();
}
"#;
const MANIFEST: &str = r#"
[package]
name = "bench-runner"
edition = "2024"

[features]
no-ndk = []

[dependencies]
bytemuck = { version = "1", features = ["extern_crate_alloc"] }
fastrand = "2"
half = "2"
libc = "0.2"
libloading = "0.9"
serde = { version = "1", features = ["derive"] }
serde_json = "1"

[profile.release]
strip = true

[workspace]
"#;

/// Changes whenever the runner's source does.
pub static VERSION: LazyLock<String> = LazyLock::new(|| fingerprint(&text_of(&SOURCE)));

fn text_of(folder: &Dir) -> String {
    let text = |entry: &DirEntry| match entry {
        DirEntry::Dir(inner) => text_of(inner),
        DirEntry::File(file) => file.contents_utf8().unwrap_or_default().to_owned(),
    };
    folder.entries().iter().map(text).collect()
}

/// Writes the package over any other version's, and keeps the compiled dependencies.
pub fn write(folder: &Path) -> io::Result<()> {
    let source = folder.join("src");
    if source.exists() {
        fs::remove_dir_all(&source)?;
    }
    fs::create_dir_all(source.join("runner"))?;
    SOURCE.extract(source.join("runner"))?;
    fs::write(source.join("main.rs"), MAIN)?;
    fs::write(source.join("android_start.rs"), ANDROID_START)?;
    fs::write(folder.join("Cargo.toml"), MANIFEST)?;
    fs::write(folder.join("Cargo.lock"), LOCK_FILE)
}
