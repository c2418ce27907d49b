//! Where a launch's files are: on the device, or on this computer for an engine that serves them.

use std::path::Path;

use anyhow::Result;

use super::event::Event;
use super::held_device::HeldDevice;
use crate::files::HostFile;

pub struct Workspace<'a> {
    pub held: &'a HeldDevice<'a>,
    pub is_on_host: bool,
}

impl Workspace<'_> {
    /// Puts each group of files in a folder of its own. Returns the engine's folder, and the path
    /// of the first file of each group of `data`.
    pub fn stage(
        &self,
        engine: &[HostFile],
        data: &[&[HostFile]],
    ) -> Result<(String, Vec<String>)> {
        let firsts = data.iter().map(|group| &group[0]);
        if self.is_on_host {
            let paths = firsts.map(|file| file.path.display().to_string());
            return Ok((String::new(), paths.collect()));
        }
        let groups = [&[engine], data].concat();
        let on_progress = &mut |event| self.held.emit(Event::Staging(event));
        let mut folders = self.held.device.stage(&groups, on_progress)?.into_iter();
        let engine_dir = folders.next().unwrap_or_default();
        let paths = (folders.zip(firsts)).map(|(folder, file)| format!("{folder}/{}", file.name));
        Ok((engine_dir, paths.collect()))
    }

    pub fn empty_folder(&self, name: &str) -> Result<String> {
        if !self.is_on_host {
            return Ok(self.held.device.scratch(name)?);
        }
        let folder = self.held.new_file(name);
        std::fs::create_dir(&folder)?;
        Ok(folder.display().to_string())
    }

    pub fn write(&self, path: &str, contents: &[u8]) -> Result<()> {
        if self.is_on_host {
            Ok(std::fs::write(path, contents)?)
        } else {
            Ok(self.held.device.write(path, contents)?)
        }
    }

    /// Brings a file that the launch wrote to `local`. Returns false if there is no such file.
    pub fn fetch(&self, path: &str, local: &Path) -> Result<bool> {
        if self.is_on_host {
            Ok(std::fs::rename(path, local).is_ok())
        } else {
            Ok(self.held.device.fetch(path, local)?)
        }
    }
}
