//! The runtime and the engine behind a result.

use crate::record::Runtime;

/// The software that ran the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    /// The name of a [`Runtime`], or whatever an imported table calls its runtime.
    pub runtime: String,
    /// Empty if the source states none.
    pub version: String,
    /// Our engine, or the program that took imported figures. A published run names none.
    pub engine: Option<String>,
    pub browser: Option<String>,
    /// What a published run calls its set-up of the device.
    pub machine_label: Option<String>,
    pub vendor_sdk: Option<String>,
}

impl Setup {
    /// `LiteRT-LM 0.16.0`
    pub fn runtime_label(&self) -> String {
        self.with_version(Runtime::label)
    }

    /// `litert-lm 0.16.0`
    pub fn runtime_name(&self) -> String {
        self.with_version(Runtime::name)
    }

    /// The runtime's name, unless it is LiteRT or LiteRT-LM, which are the default.
    pub fn other_runtime(&self) -> Option<String> {
        let usual = [Runtime::Litert, Runtime::LitertLm].map(Runtime::name);
        (!usual.contains(&&*self.runtime)).then(|| self.runtime.clone())
    }

    fn with_version(&self, words: fn(Runtime) -> &'static str) -> String {
        let name = match Runtime::from_name(&self.runtime) {
            Some(runtime) if runtime.is_inside_litert_lm(&self.version) => {
                &format!("{} in {}", words(runtime), words(Runtime::LitertLm))
            }
            Some(runtime) => words(runtime),
            None => &self.runtime,
        };
        format!("{name} {}", self.version).trim_end().to_owned()
    }
}
