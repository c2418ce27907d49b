//! `bench runtime`: Google's libraries, and the built-in runner for other platforms.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Subcommand;
use serde_json::{Value, json};

use super::output::Stdout;
use super::progress::Progress;
use super::signals::cancel_on_signals;
use super::{Status, text};
use crate::fault::Cancel;
use crate::lab::{Event, Listener};
use crate::runner::wire::RuntimeFamily;
use crate::runtime::runner_build::{self, RunnerPlatform};
use crate::runtime::{builds, library};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bench runtime\n  bench runtime fetch --target android\n  bench runtime add litert_lm_api-0.18.1-py3-none-manylinux_2_27_x86_64.whl\n  bench runtime build --target android"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the list as an array
    #[arg(long, global = true)]
    json: bool,
    /// The version to fetch [default: the newest]
    #[arg(long, value_name = "VERSION", global = true)]
    runtime_version: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// List the tested runtimes, and which are cached (the default)
    List,
    /// Download a runtime now, which `bench run` otherwise does at first use
    Fetch {
        /// [default: this computer]
        #[arg(long)]
        target: Option<RunnerPlatform>,
    },
    /// Put a litert-lm-api or onnxruntime wheel or its library into the cache; with --target, a released bench-runner
    Add {
        file: PathBuf,
        /// The platform that the bench-runner was built for
        #[arg(long)]
        target: Option<RunnerPlatform>,
    },
    /// Build the built-in runner for a platform with cargo, and fetch the runtime for it
    Build {
        #[arg(long)]
        target: RunnerPlatform,
        /// Link with the Android NDK in this folder [default: Rust's own linker]
        #[arg(long, value_name = "DIR", env = "ANDROID_NDK_HOME")]
        ndk: Option<PathBuf>,
    },
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let asked = args.runtime_version.as_deref();
    let version = asked.map_or(Ok(builds::versions()[0]), builds::version)?;
    let text = match args.action.unwrap_or(Action::List) {
        Action::List => list(args.json),
        Action::Fetch { target } => fetch(version, target, &cancel_on_signals()?)?,
        Action::Add { file, target } => {
            let path = match target {
                None => library::add(&file)?.path(),
                Some(target) => runner_build::add(target, &file)
                    .with_context(|| format!("cannot copy {} into the cache", file.display()))?,
            };
            path.display().to_string()
        }
        Action::Build { target, ndk } => {
            let progress = Progress::new();
            let platform = target.platform();
            let show = |step: &str| progress.on_event(platform, Event::BuildingRunner { step });
            let cancel = cancel_on_signals()?;
            let runner = runner_build::build(target, ndk.as_deref(), &cancel, &show);
            progress.on_event(platform, Event::Done);
            let runner = runner?;
            let library = fetch(version, Some(target), &cancel)?;
            format!("{}\n{library}", runner.display())
        }
    };
    writeln!(Stdout, "{text}")?;
    Ok(Status::AllWell)
}

fn fetch(version: &str, target: Option<RunnerPlatform>, cancel: &Cancel) -> anyhow::Result<String> {
    let platform = target.map_or_else(runner_build::own_platform, |it| it.platform().to_owned());
    let build = Progress::new().download(&platform, &format!("runtime {version}"), |show| {
        library::fetch(version, &platform, cancel, show)
    });
    Ok(build?.path().display().to_string())
}

fn list(as_json: bool) -> String {
    let has_runner = |build: &builds::Build| runner_build::find(&build.platform, false).is_some();
    // Every listed version can be given to --runtime-version, which chooses among LiteRT's.
    let listed = (builds::all().iter()).filter(|build| build.family == RuntimeFamily::Litert);
    if as_json {
        let object = |build: &builds::Build| {
            let path = library::is_cached(build).then(|| build.path().display().to_string());
            json!({"version": build.version, "platform": build.platform, "sha256": build.library_sha256, "path": path, "runner": has_runner(build)})
        };
        return format!("{:#}", listed.map(object).collect::<Value>());
    }
    let rows = listed.map(|build| {
        let is_cached = library::is_cached(build);
        let is_built = has_runner(build);
        let library = if is_cached { "cached" } else { "not fetched" };
        let runner = if is_built { "ready" } else { "not built" };
        [&build.version, &build.platform, library, runner].map(String::from)
    });
    text::table(&["Version", "Platform", "Library", "Built-in runner"], rows).trim_fmt()
}
