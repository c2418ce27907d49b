//! The model in a browser tab. A page takes the built-in runner's job, and gives the same report.

mod desktop;
mod packages;
mod phone;
mod server;
mod site;
mod wait;

use std::cell::Cell;
use std::sync::Arc;

use anyhow::{Result, bail};
use sha2::{Digest, Sha256};

use super::{Capabilities, Capture, Engine, Invocation, LaunchRequest, Need, builtin};
use crate::device::{Device, Finished, Launch};
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::files::HostFile;
use crate::model::Format;
use crate::parse::Reading;
use crate::plan::profile::Route;
use crate::plan::subject::Subject;
use crate::record::{Accelerator, Conditions, EngineInfo, Runtime};
use desktop::Desktop;
use server::Server;
use site::{PAGE, PageJob, Site};
use wait::Running;

pub const NAME: &str = "browser";

pub struct Browser {
    info: EngineInfo,
    files: Vec<HostFile>,
    conditions: Conditions,
    subject: Arc<Subject>,
    /// `None` on a phone.
    desktop: Option<Desktop>,
    /// Cleared when the browser turns out to have only its software adapter.
    tries_real_gpu: Cell<bool>,
    cancel: Cancel,
}

impl Browser {
    pub fn prepare(need: &Need, device: &Device) -> Result<Self> {
        let subject = &need.cell.subject;
        let asked = &need.cell.conditions;
        let is_gpu = asked.accelerator == Accelerator::Gpu;
        let (desktop, browser) = match need.profile.transport {
            Route::Local => Desktop::find(is_gpu).map(|(desktop, info)| (Some(desktop), info))?,
            Route::Adb => (None, phone::identify(device)?),
            Route::Ssh => bail!(
                "the browser engine runs on this computer and on Android phones, but not over ssh; run bench on that machine itself"
            ),
        };
        let runtime = match subject.model.format() {
            Format::Litertlm => Runtime::LitertLmJs,
            Format::Onnx => Runtime::OnnxruntimeWeb,
            _ => Runtime::LitertJs,
        };
        let on_install = || (need.progress)("the browser runtimes with npm", 0, 0);
        let files = packages::files(runtime, need.cancel, &on_install)?;
        let is_threaded = match runtime {
            Runtime::LitertJs => !is_gpu,
            other => other == Runtime::OnnxruntimeWeb,
        };
        let digests = files.iter().map(|file| file.sha256.as_bytes());
        let has_gpu = need.device.lacks(Accelerator::Gpu).is_none();
        Ok(Self {
            info: EngineInfo {
                name: NAME.to_owned(),
                sha256: Some(sha256_of_all(PAGE.files().map(|file| file.contents()))),
                runtime,
                runtime_version: packages::version(runtime),
                runtime_sha256: Some(sha256_of_all(digests)),
                vendor_sdk: None,
                browser: Some(browser),
            },
            files,
            conditions: Conditions {
                affinity: None,
                threads: if is_threaded { asked.threads } else { None },
                precision: match runtime {
                    Runtime::LitertJs => asked.precision,
                    _ => None,
                },
                ..asked.clone()
            },
            subject: subject.clone(),
            tries_real_gpu: Cell::new(is_gpu && has_gpu && desktop.is_some()),
            desktop,
            cancel: need.cancel.clone(),
        })
    }

    /// Serves the page to a new browser process, and ends both. `None`: there is no WebGPU.
    fn visit(
        &self,
        device: &Device,
        launch: &Launch,
        request: &LaunchRequest,
    ) -> Result<Option<Finished>, Fault> {
        let page = PageJob::new(&self.subject, self.info.runtime, request);
        let site = Site::new(page, &self.files, &self.subject.weights, &launch.log);
        let server = (site.and_then(Server::start))
            .map_err(|error| Fault::on_host("serve the page", error))?;
        let browser: Box<dyn Running> = match &self.desktop {
            None => Box::new(phone::open(device, &server)?),
            Some(desktop) => {
                let process = desktop.open(&server.url(server.port), self.tries_real_gpu.get());
                Box::new(process.map_err(|error| Fault::on_host("start the browser", error))?)
            }
        };
        wait::until_open(&server, &*browser, launch, &self.cancel)?;
        wait::until_end(&server, device, launch, &self.cancel)
    }
}

impl Engine for Browser {
    fn info(&self) -> &EngineInfo {
        &self.info
    }

    fn files(&self) -> &[HostFile] {
        &self.files
    }

    fn conditions(&self) -> Option<&Conditions> {
        Some(&self.conditions)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            outputs: true,
            inputs: true,
            sustained: true,
            files_on_host: true,
            placement_launch: self.info.runtime == Runtime::OnnxruntimeWeb,
            ..Capabilities::default()
        }
    }

    fn invocation(&self, request: &LaunchRequest) -> Result<Invocation> {
        Ok(Invocation {
            result: Some(builtin::report_path(request)),
            ..Invocation::default()
        })
    }

    fn launch(
        &self,
        device: &Device,
        launch: &Launch,
        request: &LaunchRequest,
    ) -> Result<Finished, Fault> {
        let mut finished = self.visit(device, launch, request)?;
        if finished.is_none() && self.tries_real_gpu.replace(false) {
            finished = self.visit(device, launch, request)?;
        }
        let remedy = match self.desktop {
            Some(_) => "Update the browser, and see that no policy or flag turns WebGPU off",
            None => "It needs Chrome 121, Android 12 and a GPU that chrome://gpu lists as allowed",
        };
        finished.ok_or_else(|| {
            Fault::Unusable(format!(
                "the browser offers no WebGPU adapter. {remedy}; or measure only --accelerator cpu"
            ))
        })
    }

    fn read(&self, capture: &Capture) -> Result<Reading> {
        builtin::read(capture, self.info.runtime)
    }
}

fn sha256_of_all<'a>(parts: impl Iterator<Item = &'a [u8]>) -> String {
    hex::encode(parts.fold(Sha256::new(), Digest::chain_update).finalize())
}
