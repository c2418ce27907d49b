//! What the page of one launch may ask for, and what it sends back.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};
use tiny_http::{Response, ResponseBox};

use crate::engine::{LaunchRequest, builtin};
use crate::files::HostFile;
use crate::model::Quantization;
use crate::plan::subject::Subject;
use crate::record::Runtime;
use crate::runner::graph::fill_input;
use crate::runner::wire::{GraphTask, Job, RuntimePort, Task};

pub static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/page");
/// A browser cannot hold a larger tensor.
const LARGEST_INPUT: usize = 2 << 30;

/// The runner's job, and what else the page needs to know. `web/page/types.d.ts` mirrors it.
#[derive(Serialize)]
pub struct PageJob {
    runtime: Runtime,
    job: Job,
    weights: Vec<String>,
    quantization: BTreeMap<String, (f32, i64)>,
    is_web_bundle: bool,
    logs_placement: bool,
}

impl PageJob {
    pub fn new(
        Subject { model, weights, .. }: &Subject,
        runtime: Runtime,
        request: &LaunchRequest,
    ) -> Self {
        // LiteRT.js does not tell an output's scale.
        let mut quantization = BTreeMap::new();
        if let Some(signature) = model.signature(request.conditions.signature.as_deref()) {
            for port in &signature.outputs {
                let tensor = &model.graph_of(signature).tensors[port.tensor];
                if let Some(Quantization::PerTensor { scale, zero_point }) = tensor.quantization {
                    quantization.insert(port.name.clone(), (scale, zero_point));
                }
            }
        }
        let mut model_types = (model.sections().iter()).flat_map(|section| &section.model_type);
        Self {
            runtime,
            job: builtin::job(request, runtime, String::new()),
            weights: weights.iter().map(|file| file.name.clone()).collect(),
            quantization,
            is_web_bundle: model_types.any(|name| name.to_lowercase().contains("artisan")),
            logs_placement: request.logs_placement,
        }
    }
}

pub struct Site {
    page: PageJob,
    /// The model, its external weights and the packages' files, by the path that the page asks for.
    files: BTreeMap<String, PathBuf>,
    /// Receives the page's console.
    log: PathBuf,
}

/// The page's request for one sample of one input.
#[derive(Deserialize)]
struct WantedInput {
    #[serde(flatten)]
    port: RuntimePort,
    position: usize,
    sample: u64,
    bytes: usize,
}

impl Site {
    /// Creates the empty file `log`.
    pub fn new(
        page: PageJob,
        packages: &[HostFile],
        weights: &[HostFile],
        log: &Path,
    ) -> io::Result<Self> {
        let mut files = BTreeMap::from([("model".to_owned(), PathBuf::from(&page.job.model))]);
        files.extend((packages.iter()).map(|file| (file.name.clone(), file.path.clone())));
        for (position, file) in weights.iter().enumerate() {
            files.insert(format!("weights/{position}"), file.path.clone());
        }
        File::create(log)?;
        let log = log.to_owned();
        Ok(Self { page, files, log })
    }

    /// `None` if there is nothing under that path.
    pub fn get(&self, path: &str) -> io::Result<Option<ResponseBox>> {
        Ok(match self.files.get(path) {
            Some(file) => Some(Response::from_file(File::open(file)?).boxed()),
            None if path == "job" => Some(body(serde_json::to_vec(&self.page)?)),
            None => PAGE.get_file(path).map(|file| body(file.contents())),
        })
    }

    pub fn post(&self, path: &str, mut sent: &mut dyn Read) -> io::Result<Option<ResponseBox>> {
        let mut append_to = |path: &Path| {
            let mut file = OpenOptions::new().create(true).append(true).open(path)?;
            io::copy(&mut sent, &mut file).map(drop)
        };
        let task = match &self.page.job.task {
            Task::Graph(task) => Some(task),
            Task::Language(_) => None,
        };
        match (path, task, task.and_then(|task| task.outputs.as_ref())) {
            ("input", Some(task), _) => {
                return Ok(Some(body(input(task, serde_json::from_reader(sent)?)?)));
            }
            ("outputs", _, Some(file)) => append_to(file.as_ref())?,
            ("log", ..) => append_to(&self.log)?,
            ("report", ..) => {
                // A tab that dies while it posts must not damage the previous report.
                let report: serde_json::Value = serde_json::from_reader(sent)?;
                std::fs::write(&self.page.job.report, serde_json::to_vec_pretty(&report)?)?;
            }
            _ => return Ok(None),
        }
        Ok(Some(body("")))
    }
}

fn input(task: &GraphTask, wanted: WantedInput) -> io::Result<Vec<u8>> {
    let port = &wanted.port;
    if wanted.bytes > LARGEST_INPUT {
        let reason = format!("the input {:?} is too large for a browser", port.name);
        return Err(io::Error::other(reason));
    }
    let mut bytes = vec![0; wanted.bytes];
    fill_input(&mut bytes, task, port, wanted.position, wanted.sample)
        .map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

pub fn body(bytes: impl Into<Vec<u8>>) -> ResponseBox {
    Response::from_data(bytes).boxed()
}
