//! The page of one result: its audit, and the proof.

use askama::Template;

use super::facts::FactList;
use super::log::{self, Log};
use super::samples::Samples;
use super::strip::strips;
use super::{Frame, Reach, findings, output};
use crate::catalogue::Marks;
use crate::record::display::{bytes, capitalized, counted, number};
use crate::record::{
    Audit, Cause, Estimate, Evidence, FailureClass, Metric, Origin, OutputQuality, Shown, Verdict,
};
use crate::report::address;
use crate::report::chart::{self, Chart};
use crate::result::CellResult;

#[derive(Template)]
#[template(path = "measurement.html", whitespace = "minimize")]
pub struct MeasurementPage<'a> {
    frame: Frame<'a>,
    result: &'a CellResult,
    audit: &'a Audit,
    /// The other side, if this is the new side of `--against`.
    base: Option<&'a CellResult>,
    logs: &'a [Log],
}

impl<'a> MeasurementPage<'a> {
    pub fn new(
        frame: Frame<'a>,
        result: &'a CellResult,
        base: Option<&'a CellResult>,
        logs: &'a [Log],
    ) -> Self {
        Self {
            frame,
            result,
            audit: &result.audit,
            base,
            logs,
        }
    }

    fn tiles(&self) -> Vec<(Metric, Estimate)> {
        let tile = |metric| Some((metric, *self.result.figures.get(&metric)?));
        Metric::shown_in(Shown::Summary).filter_map(tile).collect()
    }

    fn outputs(&self) -> &[OutputQuality] {
        self.audit.quality.as_ref().map_or(&[], |it| &it.outputs)
    }

    fn error_chart(&self) -> Option<Chart> {
        chart::quality::error_along_graph(self.audit, self.result.hue())
    }

    fn profile(&self) -> Option<Vec<Chart>> {
        let profile = self.audit.profile.as_ref()?;
        let mut charts = Vec::from_iter(chart::measurement::profile("By op", &profile.by_op));
        charts.extend(chart::measurement::profile("By module", &profile.by_module));
        (!charts.is_empty()).then_some(charts)
    }

    fn sustained(&self) -> Option<(Vec<Chart>, FactList)> {
        let measurement = self.result.measurement()?;
        let sustained = measurement.sustained_speed()?;
        let charts = chart::measurement::sustained(measurement, sustained);
        Some((charts, findings::sustained_facts(sustained)))
    }

    /// The verdict in a line.
    fn finding(&self) -> String {
        let result = self.result;
        let badge = self.result.badge();
        let detail = match result.verdict() {
            Verdict::Failed => result.failure_in_words(),
            Verdict::Full | Verdict::Partial => {
                (result.delegation()).map(|nodes| format!("the delegate took {nodes}"))
            }
            _ => None,
        };
        let detail = detail.as_deref().unwrap_or(badge.meaning());
        format!("{}: {detail}", capitalized(&badge.to_string()))
    }

    fn notes(&self) -> Vec<&str> {
        let audit = self.audit;
        let disagreements = audit.placement.iter().flat_map(|it| &it.disagreements);
        let mut notes = self.result.caveats();
        notes.extend(disagreements.map(String::as_str));
        if self.result.device.is_npu_emulator() {
            notes.push("An emulator shows where nodes run and what they compute. It has no speed.");
        }
        if audit.is_failure() && !self.tiles().is_empty() {
            notes.push(
                "The figures below are those of a run that failed or was wrong, so no table ranks them.",
            );
        }
        notes
    }

    /// What the reader gains by fixing all of [`Self::causes_to_fix`].
    fn goal(&self) -> &'static str {
        match self.audit.failure() {
            Some(FailureClass::EngineCreateFailed) => "For the engine to start",
            _ => "For the delegate to take the whole model",
        }
    }

    /// Each cause that must change, with its number on the page.
    fn causes_to_fix(&self) -> Vec<(usize, &Cause)> {
        let numbered = (1..).zip(&self.audit.causes);
        numbered.filter(|(_, cause)| cause.must_fix).collect()
    }

    fn evidence_of(&self, cause: &'a Cause) -> Vec<&'a Evidence> {
        self.audit.evidence_of(cause).collect()
    }

    fn log_page(&self) -> Option<String> {
        (!self.logs.is_empty()).then(|| address::log(&self.result.id))
    }

    /// The address of the evidence's line in the log, and that line's number.
    fn link_to(&self, evidence: &Evidence) -> Option<(String, u64)> {
        let anchor = log::anchor_of(self.logs, evidence)?;
        Some((format!("{}#{anchor}", self.log_page()?), evidence.line?))
    }

    fn command(&self) -> Option<&str> {
        self.result.measurement()?.command.as_deref()
    }

    fn fact_lists(&self) -> [(&'static str, FactList); 3] {
        let result = self.result;
        [
            ("Environment", environment(result)),
            ("Record", identity(result)),
            ("Further figures, as published", further_figures(result)),
        ]
    }
}

fn environment(result: &CellResult) -> FactList {
    let setup = &result.setup;
    let gpu = result.audit.gpu_adapter.as_ref();
    let browser = (result.measurement()).and_then(|it| it.engine.browser.as_ref());
    let browser = browser.map(|browser| format!("{} {}", browser.name, browser.version));
    FactList::default()
        .text("Device", Some(result.device_name()))
        .text("Chip", result.device.soc.as_ref())
        .text("GPU", gpu.map(|gpu| &gpu.name))
        .text("GPU driver", gpu.and_then(|gpu| gpu.driver.as_ref()))
        .text("System", result.device.os_build.as_ref())
        .text("Runtime", Some(result.runtime()))
        .text("Browser", browser)
        .text("Vendor's SDK", setup.vendor_sdk.as_ref())
        .text("Engine", setup.engine.as_ref())
        .text("Set-up", setup.machine_label.as_ref())
        .text("Asked for", Some(&result.backend))
        .text("Conditions", Some(result.conditions.phrases().join(", ")))
        .text("Delegated", result.delegation())
}

fn identity(result: &CellResult) -> FactList {
    let model = &result.model;
    let measurement = result.measurement();
    let original_hash = model.fixed_from.as_ref().map(|note| &note.original_sha256);
    let runtime_hash = measurement.and_then(|it| it.engine.runtime_sha256.as_ref());
    let engine_hash = measurement.and_then(|it| it.engine.sha256.as_ref());
    let finished = measurement.and_then(|it| it.finished_at.as_ref());
    let source = match measurement.map(|it| it.origin) {
        Some(Origin::Live) => "measured by bench",
        Some(Origin::ImportedLog) => "read from an imported log",
        None => "a published run; its samples and logs are not here",
    };
    FactList::default()
        .code("Model file", Some(&model.artifact))
        .text("Size", model.size_bytes.map(bytes))
        .code("Model's SHA-256", model.sha256.as_ref())
        .code("Fixed from", original_hash)
        .code("Runtime's SHA-256", runtime_hash)
        .code("Engine's SHA-256", engine_hash)
        .text("Source", Some(source))
        .text("Finished", finished)
        .code("Record", measurement.map(|it| &it.id))
}

/// What a published run states beyond our own metrics, unless it may publish no speed.
fn further_figures(result: &CellResult) -> FactList {
    let run = (result.run()).filter(|run| run.runs && result.verdict() != Verdict::FellBack);
    let metrics = run.iter().flat_map(|run| run.metrics.iter().flatten());
    let figures = metrics.filter(|(name, _)| !Marks::is_mark(name));
    figures.fold(FactList::default(), |facts, (name, value)| {
        facts.text(name, value.as_f64())
    })
}
