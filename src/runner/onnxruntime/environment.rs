//! ONNX Runtime's environment, which loads models. It lives until the process ends.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::ptr::null;

use super::api::*;
use crate::runner::Result;
use crate::runner::ffi::{Handle, leaked, owned_text, written};
use crate::runner::wire::{Backend, Provider};

const VERBOSE: c_int = 0;
const WARNING: c_int = 2;

pub struct Environment {
    handle: Handle,
    npu: Option<Plugin>,
}

/// A provider whose library has been registered.
struct Plugin {
    devices: Vec<Handle>,
    keys: Vec<*const c_char>,
    values: Vec<*const c_char>,
}

#[derive(Clone, Copy)]
pub struct SessionSettings {
    pub backend: Backend,
    pub threads: Option<u32>,
    pub is_verbose: bool,
}

impl Environment {
    pub fn new(npu: Option<&Provider>) -> Result<Self> {
        // SAFETY: the environment is never released.
        let handle = unsafe {
            let handle = written(|out| CreateEnv(WARNING, c"bench".as_ptr(), out))?;
            DisableTelemetryEvents(handle)?;
            handle
        };
        let npu = npu.map(|provider| register(handle, provider)).transpose()?;
        Ok(Self { handle, npu })
    }

    pub fn load_file(&self, path: &str, settings: SessionSettings) -> Result<Handle> {
        let options = self.options(settings)?;
        let path = leaked(path)?;
        // SAFETY: the handles are live, and the string is never freed.
        written(|out| unsafe { CreateSession(self.handle, path, options, out) })
    }

    #[cfg_attr(not(feature = "host"), expect(dead_code))]
    pub fn load_bytes(&self, model: &[u8], settings: SessionSettings) -> Result<Handle> {
        let options = self.options(settings)?;
        // SAFETY: the handles are live, and the runtime copies what it keeps of the model.
        written(|out| unsafe {
            CreateSessionFromArray(self.handle, model.as_ptr(), model.len(), options, out)
        })
    }

    fn options(&self, settings: SessionSettings) -> Result<Handle> {
        let level = if settings.is_verbose {
            VERBOSE
        } else {
            WARNING
        };
        // SAFETY: the options are never released, and keys and values go in pairs.
        unsafe {
            let options = written(|out| CreateSessionOptions(out))?;
            SetSessionLogSeverityLevel(options, level)?;
            if let Some(threads) = settings.threads {
                SetIntraOpNumThreads(options, threads.try_into()?)?;
            }
            let built_in = |name: &std::ffi::CStr| {
                SessionOptionsAppendExecutionProvider(options, name.as_ptr(), null(), null(), 0)
            };
            match (settings.backend, &self.npu) {
                (Backend::Cpu, _) => {}
                (Backend::Gpu, _) => built_in(c"WebGPU")?,
                (Backend::Npu, None) => built_in(c"QNN")?,
                (Backend::Npu, Some(plugin)) => SessionOptionsAppendExecutionProvider_V2(
                    options,
                    self.handle,
                    plugin.devices.as_ptr(),
                    plugin.devices.len(),
                    plugin.keys.as_ptr(),
                    plugin.values.as_ptr(),
                    plugin.keys.len(),
                )?,
            }
            Ok(options)
        }
    }
}

fn register(environment: Handle, provider: &Provider) -> Result<Plugin> {
    let mut devices = Vec::new();
    // SAFETY: the environment is live, and owns the list of devices and their names.
    unsafe {
        let name = leaked(&provider.name)?;
        RegisterExecutionProviderLibrary(environment, name, leaked(&provider.library)?)?;
        let mut all = null();
        let count = written(|count| GetEpDevices(environment, &mut all, count))?;
        for position in 0..count {
            let device = all.add(position).read();
            if owned_text(EpDevice_EpName(device)?) == provider.name {
                devices.push(device);
            }
        }
    }
    if devices.is_empty() {
        return Err(format!("{} offers no device on this computer", provider.name).into());
    }
    let options = provider.options.iter();
    Ok(Plugin {
        devices,
        keys: (options.clone().map(|(key, _)| leaked(key))).collect::<Result<_>>()?,
        values: (options.map(|(_, value)| leaked(value))).collect::<Result<_>>()?,
    })
}
