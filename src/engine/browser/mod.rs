//! The model in a browser tab. A page takes the built-in runner's job, and gives the same report.

mod desktop;
mod packages;
mod phone;
mod server;
mod site;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, bail};
use sha2::{Digest, Sha256};

use super::{Capabilities, Capture, Engine, Invocation, Need, Request, builtin};
use crate::device::{Device, Finished, Launch};
use crate::model::{Format, Quantization};
use crate::parse::Reading;
use crate::plan::profile::Route;
use crate::plan::subject::Subject;
use crate::plan::{Cell, HostFile};
use crate::record::{Accelerator, Conditions, EngineInfo, Runtime};
use crate::transport::{Cancel, Fault};
use desktop::Desktop;
use server::Server;
use site::{PAGE, PageJob, Site};
use watch::Watch;

pub const NAME: &str = "browser";

pub struct Browser {
    info: EngineInfo,
    files: Vec<HostFile>,
    conditions: Conditions,
    subject: Arc<Subject>,
    /// `None` on a phone.
    desktop: Option<Desktop>,
    /// Cleared when the browser turns out to have only its software adapter.
    tries_real_gpu: AtomicBool,
    cancel: Cancel,
}

impl Browser {
    pub fn prepare(need: &Need, device: &Device) -> Result<Self> {
        let Cell {
            subject,
            conditions,
            ..
        } = need.cell;
        let is_gpu = conditions.accelerator == Accelerator::Gpu;
        let (desktop, browser) = if need.profile.is_host() {
            let desktop = Desktop::find(is_gpu)?;
            let browser = desktop.info.clone();
            (Some(desktop), browser)
        } else if need.profile.transport == Route::Adb {
            (None, phone::identify(device)?)
        } else {
            bail!(
                "the browser engine runs on this computer and on Android phones, but not over ssh; run bench on that machine itself"
            );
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
        Ok(Self {
            info: EngineInfo {
                name: NAME.to_owned(),
                sha256: Some(sha256_of_all(PAGE.files().map(|file| file.contents()))),
                runtime,
                runtime_version: packages::version(runtime),
                runtime_sha256: Some(sha256_of_all(
                    files.iter().map(|file| file.sha256.as_bytes()),
                )),
                vendor_sdk: None,
                browser: Some(browser),
            },
            files,
            conditions: Conditions {
                affinity: None,
                threads: conditions.threads.filter(|_| is_threaded),
                precision: conditions
                    .precision
                    .filter(|_| runtime == Runtime::LitertJs),
                ..conditions.clone()
            },
            subject: subject.clone(),
            tries_real_gpu: (is_gpu
                && desktop.is_some()
                && need.device.lacks(Accelerator::Gpu).is_none())
            .into(),
            desktop,
            cancel: need.cancel.clone(),
        })
    }

    /// Serves the page to a new browser process, and ends both. `None`: there is no WebGPU.
    fn visit(
        &self,
        device: &Device,
        launch: &Launch,
        request: &Request,
    ) -> Result<Option<Finished>, Fault> {
        let server = std::fs::write(&launch.log, "")
            .and_then(|()| Server::start(self.site(launch, request)))
            .map_err(|error| Fault::on_host("serve the page", error))?;
        let watch = |remedy| Watch {
            server: &server,
            device,
            launch,
            cancel: &self.cancel,
            remedy,
        };
        let Some(desktop) = &self.desktop else {
            let _chrome = phone::open(device, &server)?;
            return watch(phone::IF_NO_PAGE).until_end(&|| None);
        };
        let browser = desktop.open(&server.url(server.port), self.tries_real_gpu.load(Relaxed));
        let browser = browser.map_err(|error| Fault::on_host("start the browser", error))?;
        watch(desktop::IF_NO_PAGE).until_end(&|| browser.exit_message())
    }

    fn site(&self, launch: &Launch, request: &Request) -> Site {
        let model = &self.subject.model;
        let weights = &self.subject.weights;
        let weight_files = (weights.iter().enumerate())
            .map(|(position, file)| (format!("weights/{position}"), file.path.clone()));
        let package_files = (self.files.iter()).map(|file| (file.name.clone(), file.path.clone()));
        // LiteRT.js does not tell an output's scale.
        let signature = model.signature(request.conditions.signature.as_deref());
        let quantization = signature.into_iter().flat_map(|signature| {
            let tensors = &model.graph_of(signature).tensors;
            (signature.outputs.iter()).filter_map(|port| {
                match tensors[port.tensor].quantization? {
                    Quantization::PerTensor { scale, zero_point } => {
                        Some((port.name.clone(), (scale, zero_point)))
                    }
                    _ => None,
                }
            })
        });
        let mut model_types = model
            .sections()
            .iter()
            .flat_map(|section| &section.model_type);
        Site {
            page: PageJob {
                runtime: self.info.runtime,
                job: builtin::job(request, self.info.runtime, String::new()),
                weights: weights.iter().map(|file| file.name.clone()).collect(),
                quantization: quantization.collect(),
                is_web_bundle: model_types.any(|name| name.to_lowercase().contains("artisan")),
                logs_placement: request.logs_placement,
            },
            files: package_files.chain(weight_files).collect(),
            log: launch.log.clone(),
        }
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

    fn invocation(&self, request: &Request) -> Result<Invocation> {
        Ok(Invocation {
            result: Some(builtin::job(request, self.info.runtime, String::new()).report),
            ..Invocation::default()
        })
    }

    fn launch(
        &self,
        device: &Device,
        launch: &Launch,
        request: &Request,
    ) -> Result<Finished, Fault> {
        let mut finished = self.visit(device, launch, request)?;
        if finished.is_none() && self.tries_real_gpu.swap(false, Relaxed) {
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
