//! Describes a launch, and turns that into the runner's task.

use std::collections::BTreeMap;

use super::event::Event;
use super::held_device::HeldDevice;
use crate::engine::Engine;
use crate::files::HostFile;
use crate::plan::Cell;
use crate::plan::language::{self, Work};
use crate::record::Conditions;
use crate::runner::wire::{Effort, GraphTask, Input, NodeTask, Seeding, Task};

/// A cell as it is launched.
#[derive(Clone, Copy)]
pub struct Launcher<'a> {
    pub held: &'a HeldDevice<'a>,
    pub cell: &'a Cell,
    pub engine: &'a dyn Engine,
    pub seeding: Seeding,
}

/// What to launch.
pub struct LaunchSpec<'a> {
    pub launcher: Launcher<'a>,
    /// The name of this step, for progress messages.
    pub step: &'a str,
    pub conditions: &'a Conditions,
    pub wanted: Wanted<'a>,
    pub effort: Effort,
    pub cache: Cache<'a>,
    /// Wait for a cool device, and read its sensors.
    pub is_timed: bool,
    pub logs_placement: bool,
}

/// What a launch is to bring back, besides its log and figures.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Nothing,
    /// A graph's outputs for every sample.
    Outputs,
    /// What this untimed work on a bundle finds.
    Language(&'a Work),
    /// A graph's outputs, with each real input moved at random by about this share.
    NudgedOutputs(f32),
    /// The check of each node, and the outputs that its pieces give.
    Nodes {
        task: &'a NodeTask,
        prefixes: &'a HostFile,
    },
}

/// The runtime's caches, by the name of their folder.
#[derive(Clone, Copy)]
pub enum Cache<'a> {
    Off,
    Empty(&'a str),
    /// The path that an earlier launch filled.
    Filled(&'a str),
}

impl<'a> Launcher<'a> {
    /// One untimed pass without caches.
    pub fn spec(
        self,
        step: &'a str,
        conditions: &'a Conditions,
        wanted: Wanted<'a>,
    ) -> LaunchSpec<'a> {
        LaunchSpec {
            launcher: self,
            step,
            conditions,
            wanted,
            effort: Effort::Once,
            cache: Cache::Off,
            is_timed: false,
            logs_placement: false,
        }
    }

    pub fn note(self, text: &str) {
        let cell = self.cell;
        self.held.emit(Event::Note { cell, text });
    }
}

impl LaunchSpec<'_> {
    pub fn wants_outputs(&self) -> bool {
        !matches!(self.wanted, Wanted::Nothing)
    }

    /// The files of the inputs that are not seeded, by name, and the text or the prefixes.
    pub fn data_files(&self) -> (&BTreeMap<String, HostFile>, Option<&HostFile>) {
        let case = self.launcher.cell.case();
        match self.wanted {
            Wanted::Nothing | Wanted::Outputs | Wanted::NudgedOutputs(_) => (&case.inputs, None),
            Wanted::Language(_) => (&case.inputs, case.text.as_ref()),
            Wanted::Nodes { prefixes, .. } => (&case.inputs, Some(prefixes)),
        }
    }

    /// `staged` holds the paths of the [`Self::data_files`] on the device.
    pub fn task(&self, staged: &[String], outputs_path: &str) -> Task {
        let cell = self.launcher.cell;
        let conditions = self.conditions;
        let names = self.data_files().0.keys();
        let extra = staged.get(names.len()).cloned();
        if cell.subject.is_language_model() {
            let work = match self.wanted {
                Wanted::Language(work) => Some(work.clone()),
                _ => None,
            };
            let inputs = names.map(String::as_str).zip(staged).collect();
            let task = language::task(cell, conditions, work, &inputs, extra, outputs_path);
            return Task::Language(task);
        }
        let mut inputs = BTreeMap::<String, Input>::new();
        for (name, path) in names.zip(staged) {
            inputs.entry(name.clone()).or_default().file = Some(path.clone());
        }
        for (name, shape) in &conditions.shapes {
            inputs.entry(name.clone()).or_default().shape = Some(shape.clone());
        }
        for (name, role) in &cell.case().samples.roles {
            inputs.entry(name.clone()).or_default().role = *role;
        }
        Task::Graph(GraphTask {
            nodes: match self.wanted {
                Wanted::Nodes { task, .. } => extra.map(|prefixes| NodeTask {
                    prefixes,
                    ..task.clone()
                }),
                _ => None,
            },
            nudge: match self.wanted {
                Wanted::NudgedOutputs(share) => share,
                _ => 0.0,
            },
            is_bundle_section: cell.subject.entry.is_bundle_section,
            signature: conditions.signature.clone(),
            inputs,
            seeding: self.launcher.seeding,
            samples: match self.wanted {
                Wanted::Outputs | Wanted::NudgedOutputs(_) => cell.case().samples.count,
                _ => 1,
            },
            outputs: self.wants_outputs().then(|| outputs_path.to_owned()),
        })
    }
}
