//! One type for every result, whether it was measured, read from a log or published.
//! It is the only input of `compare`, `report` and `export`.

mod key;
mod output;
mod score;
mod series;
mod setup;
mod side_by_side;

use std::collections::BTreeMap;

pub use key::{Difference, Field, are_comparable, differences};
pub use score::{Score, ScoreKind};
pub use series::{latest, series, with_newer_failure_apart};
pub use setup::Setup;
pub use side_by_side::{distinguishing, fastest_first, has_several_runtimes};

use crate::catalogue::{Benchmark, BrowserRun, Date, PublishedRun, estimates, version_numbers};
use crate::record::display::{self, SOFTWARE_GPU};
use crate::record::{
    Audit, Conditions, DeviceInfo, Estimate, Measurement, Metric, ModelInfo, Origin, Pairing,
    Provenance, Runtime, Side, Verdict,
};

/// The result of one model on one device and accelerator, at one time.
#[derive(Clone, Debug, PartialEq)]
pub struct CellResult {
    /// A measurement's id. For other sources it is made of what identifies the result there.
    pub id: String,
    /// Its `artifact` is empty if the source names no file.
    pub model: ModelInfo,
    pub device: DeviceInfo,
    /// The accelerator as the source names it, such as `gpu_mldrift`. Its kind is in the conditions.
    pub backend: String,
    pub conditions: Conditions,
    pub setup: Setup,
    pub date: Date,
    pub provenance: Provenance,
    pub audit: Audit,
    /// Empty if the model did not run where it was asked to.
    pub figures: BTreeMap<Metric, Estimate>,
    pub source: Source,
}

/// The record that a result was read from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Measurement(Box<Measurement>),
    /// A published run whose measurement we do not have.
    PublishedRun(Box<PublishedRun>),
    /// Another program's figures, from a card or an imported table. Nothing audited them.
    Benchmark(Box<Benchmark>),
    /// A row of a card's `browser` block.
    BrowserRun(Box<BrowserRun>),
}

impl From<Measurement> for CellResult {
    fn from(measurement: Measurement) -> Self {
        let engine = &measurement.engine;
        Self {
            id: measurement.id.clone(),
            model: measurement.model.clone(),
            device: measurement.device.clone(),
            backend: measurement.conditions.accelerator.to_string(),
            conditions: measurement.conditions.clone(),
            setup: Setup {
                runtime: engine.runtime.name().to_owned(),
                version: engine.runtime_version.clone(),
                engine: Some(engine.name.clone()),
                browser: engine.browser.as_ref().map(|browser| browser.name.clone()),
                machine_label: None,
                vendor_sdk: engine.vendor_sdk.clone(),
            },
            date: Date::of(&measurement),
            provenance: measurement.provenance,
            audit: measurement.audit.clone(),
            figures: estimates(&measurement),
            source: Source::Measurement(Box::new(measurement)),
        }
    }
}

impl CellResult {
    pub fn measurement(&self) -> Option<&Measurement> {
        match &self.source {
            Source::Measurement(measurement) => Some(measurement),
            _ => None,
        }
    }

    pub fn run(&self) -> Option<&PublishedRun> {
        match &self.source {
            Source::PublishedRun(run) => Some(run),
            _ => None,
        }
    }

    /// The id of the `bench run` that measured it.
    pub fn run_id(&self) -> Option<&str> {
        self.measurement()?.run_id.as_deref()
    }

    /// Its side in a `bench run --against`.
    pub fn pairing(&self) -> Option<&Pairing> {
        self.measurement()?.pairing.as_ref()
    }

    /// Whether it is the old side of a `bench run --against`.
    pub fn is_base(&self) -> bool {
        self.pairing().is_some_and(|it| it.side == Side::Base)
    }

    /// Whether one `bench run` measured both.
    pub fn shares_run_with(&self, other: &Self) -> bool {
        self.run_id().is_some() && self.run_id() == other.run_id()
    }

    /// Whether `bench run --against` measured the two to compare them with each other.
    pub fn is_paired_with(&self, other: &Self) -> bool {
        let both = self.pairing().zip(other.pairing());
        both.is_some_and(|(own, other)| own.pair == other.pair)
    }

    /// Whether `bench run` measured it, so that its samples and all its conditions are known.
    pub fn is_live(&self) -> bool {
        self.measurement()
            .is_some_and(|it| it.origin == Origin::Live)
    }

    /// Whether it is another program's figure, taken by that program's own method.
    pub fn is_imported_figure(&self) -> bool {
        matches!(self.source, Source::Benchmark(_) | Source::BrowserRun(_))
    }

    /// Whether it was measured as a language model, in tokens a second.
    pub fn is_language_model(&self) -> bool {
        Runtime::from_name(&self.setup.runtime).map(Runtime::native) == Some(Runtime::LitertLm)
            || self.figures.contains_key(&Metric::DecodeTokensPerS)
    }

    pub fn verdict(&self) -> Verdict {
        self.audit.verdict()
    }

    /// `GPU`, or `software GPU`.
    pub fn backend_label(&self) -> String {
        if self.audit.gpu_adapter.iter().any(|gpu| gpu.software) {
            SOFTWARE_GPU.into()
        } else {
            self.backend.to_uppercase()
        }
    }

    /// `rig (stand-in)`
    pub fn device_label(&self) -> String {
        let device = &self.device;
        // An emulator's name says what it is.
        if device.is_mock && !device.is_npu_emulator() {
            format!("{} (stand-in)", device.slug)
        } else {
            device.slug.clone()
        }
    }

    /// The suite's reason, if it expects this cell to fail.
    pub fn expected_failure(&self) -> Option<&str> {
        self.measurement()?.expected_failure.as_deref()
    }

    pub fn broken_budgets(&self) -> &[String] {
        self.measurement().map_or(&[], |it| &it.broken_budgets)
    }

    /// Whether it should make a command exit with status 1. Imported figures are never judged.
    pub fn is_finding(&self) -> bool {
        match &self.source {
            Source::Measurement(measurement) => measurement.is_finding(),
            Source::PublishedRun(_) => self.audit.is_failure(),
            Source::Benchmark(_) | Source::BrowserRun(_) => false,
        }
    }

    /// What must be said wherever its numbers appear: `software GPU`, `example data`.
    pub fn disclaimers(&self) -> Vec<&'static str> {
        let mut words = display::disclaimers(&self.audit, &self.device, self.provenance);
        if let Source::Benchmark(row) = &self.source {
            words.extend(row.provenance.disclaimer());
        }
        words
    }

    /// A figure for tables and charts. A cell that failed or gave wrong output has none.
    pub fn figure(&self, metric: Metric) -> Option<Estimate> {
        if !self.verdict().works() {
            return None;
        }
        self.figures.get(&metric).copied()
    }

    /// The one figure that stands for the cell, even if its output was wrong.
    pub fn headline(&self) -> Option<(Metric, Estimate)> {
        let with_estimate = |metric| Some((metric, *self.figures.get(&metric)?));
        Metric::HEADLINES.into_iter().find_map(with_estimate)
    }

    /// `67 of 107 nodes`.
    pub fn delegation(&self) -> Option<String> {
        let (taken, all) = self.audit.delegated_ops.zip(self.audit.total_ops)?;
        Some(format!("{taken} of {all} nodes"))
    }

    /// The backend, if its name says more than the accelerator's does.
    fn specific_backend(&self) -> Option<&String> {
        Some(&self.backend).filter(|name| *name != self.conditions.accelerator.name())
    }

    /// The conditions and the set-up in words, without the device, the accelerator and the runtime.
    pub fn terms(&self) -> Vec<String> {
        self.terms_under(&self.conditions)
    }

    /// [`Self::terms`] with other `conditions`, for a caller that leaves out those which it varies.
    pub fn terms_under(&self, conditions: &Conditions) -> Vec<String> {
        let setup = &self.setup;
        let mut terms = conditions.phrases();
        terms.extend(self.specific_backend().cloned());
        terms.extend(setup.vendor_sdk.clone());
        terms.extend(setup.machine_label.clone());
        terms.extend(setup.browser.clone().or(setup.engine.clone()));
        terms
    }

    /// Orders results in time. Within a day, a published run has only its runtime's version to go by.
    pub fn moment(&self) -> ((&str, Option<&str>, &str), Vec<u64>) {
        match self.measurement() {
            Some(measurement) => (measurement.moment(), Vec::new()),
            None => ((&self.date, None, ""), version_numbers(&self.setup.version)),
        }
    }
}

/// Items by key, each group in the order in which they came.
pub fn grouped<K: Ord, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}
