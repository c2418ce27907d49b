//! What the page of one launch may ask for, and what it sends back.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use crate::record::Runtime;
use crate::runner::graph::fill_input;
use crate::runner::wire::{GraphTask, Job, Port, Task};

pub static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/page");
/// A browser cannot hold a larger tensor.
const LARGEST_INPUT: usize = 2 << 30;

/// The runner's job, and what else the page needs to know. `web/page/types.d.ts` mirrors it.
#[derive(Serialize)]
pub struct PageJob {
    pub runtime: Runtime,
    pub job: Job,
    pub weights: Vec<String>,
    pub quantization: BTreeMap<String, (f32, i64)>,
    pub is_web_bundle: bool,
    pub logs_placement: bool,
}

pub struct Site {
    pub page: PageJob,
    /// The packages' files and the external weights, by the path under which they are served.
    pub files: BTreeMap<String, PathBuf>,
    /// Receives the page's console.
    pub log: PathBuf,
}

/// The bytes of a response.
pub struct Body {
    pub content: Box<dyn Read>,
    pub length: u64,
}

/// The page's request for one sample of one input.
#[derive(Deserialize)]
struct WantedInput {
    #[serde(flatten)]
    port: Port,
    position: usize,
    sample: u64,
    bytes: usize,
}

impl Site {
    /// `None` if there is nothing under that path.
    pub fn get(&self, path: &str) -> io::Result<Option<Body>> {
        Ok(Some(
            match (path, self.files.get(path), PAGE.get_file(path)) {
                ("job", ..) => Body::from(serde_json::to_vec(&self.page)?),
                ("model", ..) => Body::of_file(self.page.job.model.as_ref())?,
                (_, Some(file), _) => Body::of_file(file)?,
                (_, _, Some(file)) => Body::from(file.contents().to_vec()),
                _ => return Ok(None),
            },
        ))
    }

    pub fn post(&self, path: &str, mut body: &mut dyn Read) -> io::Result<Option<Body>> {
        let append = |path: &Path| OpenOptions::new().create(true).append(true).open(path);
        let task = match &self.page.job.task {
            Task::Graph(task) => Some(task),
            Task::Language(_) => None,
        };
        match (path, task, task.and_then(|task| task.outputs.as_ref())) {
            ("input", Some(task), _) => {
                return input(task, serde_json::from_reader(body)?).map(Some);
            }
            ("outputs", _, Some(file)) => drop(io::copy(&mut body, &mut append(file.as_ref())?)?),
            ("log", ..) => drop(io::copy(&mut body, &mut append(&self.log)?)?),
            ("report", ..) => {
                // A tab that dies while it posts must not damage the report before.
                let report: serde_json::Value = serde_json::from_reader(body)?;
                std::fs::write(&self.page.job.report, serde_json::to_vec_pretty(&report)?)?;
            }
            _ => return Ok(None),
        }
        Ok(Some(Body::from(Vec::new())))
    }
}

fn input(task: &GraphTask, wanted: WantedInput) -> io::Result<Body> {
    if wanted.bytes > LARGEST_INPUT {
        let name = &wanted.port.name;
        return Err(io::Error::other(format!(
            "the input {name:?} is too large for a browser"
        )));
    }
    let mut bytes = vec![0; wanted.bytes];
    fill_input(
        &mut bytes,
        task,
        &wanted.port,
        wanted.position,
        wanted.sample,
    )
    .map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes.into())
}

impl Body {
    fn of_file(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self {
            length: file.metadata()?.len(),
            content: Box::new(file),
        })
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            length: bytes.len() as u64,
            content: Box::new(Cursor::new(bytes)),
        }
    }
}
