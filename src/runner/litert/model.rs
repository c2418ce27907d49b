//! Reads and compiles a `.tflite` model. The runtime's objects live until they are closed.
#![allow(unsafe_code)]

use std::ffi::c_int;

use super::api::*;
use super::options;
use crate::runner::Result;
use crate::runner::ffi::{Handle, leaked, owned_text, written};
use crate::runner::wire::{Backend, Job};

const COMPILER_PLUGIN_DIR: c_int = 0;
const DISPATCH_DIR: c_int = 1;
const COMPILER_CACHE_DIR: c_int = 18;

pub struct Model {
    environment: Handle,
    model: Handle,
}

#[derive(Clone, Copy)]
pub struct Compiled {
    pub environment: Handle,
    pub handle: Handle,
}

pub struct Signature {
    pub index: usize,
    pub key: String,
    pub handle: Handle,
}

impl Model {
    pub fn load(job: &Job) -> Result<Self> {
        Self::load_in(Self::environment(job)?, &job.model)
    }

    pub fn load_in(environment: Handle, path: &str) -> Result<Self> {
        let path = leaked(path)?;
        // SAFETY: the environment is live, and the string is never freed.
        let model = written(|out| unsafe { LiteRtCreateModelFromFile(environment, path, out) })?;
        Ok(Self { environment, model })
    }

    pub fn of_bytes(job: &Job, bytes: &'static [u8]) -> Result<Self> {
        let environment = Self::environment(job)?;
        // SAFETY: the environment is live, and the bytes are never freed.
        let model = written(|out| unsafe {
            LiteRtCreateModelFromBuffer(environment, bytes.as_ptr(), bytes.len(), out)
        })?;
        Ok(Self { environment, model })
    }

    pub fn environment(job: &Job) -> Result<Handle> {
        let npu_cache = match job.backend {
            Backend::Npu => job.cache_dir.as_ref(),
            Backend::Cpu | Backend::Gpu => None,
        };
        let npu_libraries = job.npu_library_dir.as_ref();
        let mut options = Vec::new();
        for (tag, folder) in [
            (COMPILER_PLUGIN_DIR, npu_libraries),
            (DISPATCH_DIR, npu_libraries),
            (COMPILER_CACHE_DIR, npu_cache),
        ] {
            if let Some(folder) = folder {
                options.push(EnvironmentOption::new(tag, leaked(folder)?));
            }
        }
        let count = options.len() as c_int;
        // SAFETY: the options outlive the call, and the strings are never freed.
        written(|out| unsafe { LiteRtCreateEnvironment(count, options.as_ptr(), out) })
    }

    pub fn compile(&self, job: &Job) -> Result<Compiled> {
        self.compile_with(job, options::of(job))
    }

    /// `options` are (identifier, TOML) pairs. The CPU is always allowed, as it is in an app.
    pub fn compile_with(&self, job: &Job, options: Vec<(&str, String)>) -> Result<Compiled> {
        extern "C" fn keep(_toml: Handle) {}
        let accelerators = match job.backend {
            Backend::Cpu => 1,
            Backend::Gpu => 1 | 2,
            Backend::Npu => 1 | 4,
        };
        let environment = self.environment;
        // SAFETY: every handle is the runtime's own, and the strings are never freed.
        unsafe {
            let all = written(|out| LiteRtCreateOptions(out))?;
            LiteRtSetOptionsHardwareAccelerators(all, accelerators)?;
            for (identifier, toml) in options {
                let identifier = leaked(identifier)?;
                let toml = leaked(&toml)?;
                let one = written(|out| LiteRtCreateOpaqueOptions(identifier, toml, keep, out))?;
                LiteRtAddOpaqueOptions(all, one)?;
            }
            let handle =
                written(|out| LiteRtCreateCompiledModel(environment, self.model, all, out))?;
            Ok(Compiled {
                environment,
                handle,
            })
        }
    }

    /// Unmaps its file. Its compiled models must have been closed.
    pub fn close(&self) -> Result {
        // SAFETY: the caller is its only owner.
        unsafe { LiteRtDestroyModel(self.model) }
    }

    /// With no name, the first.
    pub fn signature(&self, wanted: Option<&str>) -> Result<Signature> {
        // SAFETY: the model is live, indices are below its count, and it owns the keys.
        unsafe {
            for index in 0..written(|out| LiteRtGetNumModelSignatures(self.model, out))? {
                let handle = written(|out| LiteRtGetModelSignature(self.model, index, out))?;
                let key = owned_text(written(|out| LiteRtGetSignatureKey(handle, out))?);
                if wanted.is_none_or(|wanted| wanted == key) {
                    return Ok(Signature { index, key, handle });
                }
            }
        }
        Err(format!("the model has no signature {}", wanted.unwrap_or("at all")).into())
    }
}

impl Compiled {
    /// Fails on runtimes that are older than this question.
    pub fn all_off_cpu(&self) -> Result<bool> {
        // SAFETY: the compiled model is live.
        written(|out| unsafe { LiteRtCompiledModelIsNonCpuFullyAccelerated(self.handle, out) })
    }

    /// Frees its packed weights, so that they do not count in a later peak of memory.
    pub fn close(self) -> Result {
        // SAFETY: no session borrows it any more.
        unsafe { LiteRtDestroyCompiledModel(self.handle) }
    }
}
