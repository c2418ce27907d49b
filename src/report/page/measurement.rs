//! The page of one result: its audit, and the proof.

use askama::Template;

use super::log::{self, Log};
use super::samples::Samples;
use super::strip::{Strip, strips};
use super::{Fact, Facts, Frame, Reach, findings, titled};
use crate::record::display::{bytes, capitalized, counted, number};
use crate::record::{
    Audit, Cause, Estimate, Evidence, FailureClass, Metric, Origin, Quality, Shown, Verdict,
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
    logs: &'a [Log],
    tiles: Vec<(Metric, Estimate)>,
    strips: Vec<Strip<'a>>,
    /// Absent if it holds no figure.
    quality: Option<&'a Quality>,
    error_chart: Option<Chart>,
    profile: Vec<Chart>,
    sustained: Option<(Vec<Chart>, Vec<Fact>)>,
    samples: Option<Samples>,
}

impl<'a> MeasurementPage<'a> {
    pub fn new(frame: Frame<'a>, result: &'a CellResult, logs: &'a [Log]) -> Self {
        let audit = &result.audit;
        let profile = audit
            .profile
            .iter()
            .flat_map(|profile| [("By op", &profile.by_op), ("By module", &profile.by_module)]);
        let sustained = result
            .measurement()
            .filter(|_| audit.runs)
            .and_then(|measurement| {
                let sustained = measurement.sustained.as_ref()?;
                Some((
                    chart::measurement::sustained(measurement, sustained),
                    findings::sustained_facts(sustained),
                ))
            });
        Self {
            frame,
            result,
            audit,
            logs,
            tiles: Metric::shown_in(Shown::Summary)
                .filter_map(|metric| Some((metric, *result.figures.get(&metric)?)))
                .collect(),
            strips: strips(audit),
            quality: audit.quality.as_ref().filter(|quality| {
                !quality.outputs.is_empty() || quality.accuracy.or(quality.perplexity).is_some()
            }),
            error_chart: audit
                .parity
                .as_ref()
                .and_then(|parity| chart::quality::error_along_graph(parity, result.hue())),
            profile: profile
                .filter_map(|(title, rows)| chart::measurement::profile(title, rows))
                .collect(),
            sustained,
            samples: result.measurement().and_then(Samples::of),
        }
    }

    /// The verdict in a line.
    fn finding(&self) -> String {
        let (result, badge) = (self.result, self.result.badge());
        let detail = match (
            result.verdict(),
            result.failure_in_words(),
            result.delegation(),
        ) {
            (Verdict::Failed, Some(class), _) => class,
            (Verdict::Full | Verdict::Partial, _, Some(nodes)) => {
                format!("the delegate took {nodes}")
            }
            _ => badge.meaning().to_owned(),
        };
        format!("{}: {detail}", capitalized(&badge.to_string()))
    }

    fn notes(&self) -> Vec<&str> {
        let audit = self.audit;
        let problem = audit.generation.iter().flat_map(|check| &check.problem);
        let unplaced = audit
            .placement
            .iter()
            .flat_map(|placement| &placement.disagreements);
        let misleading = self.result.verdict().is_failure() && !self.tiles.is_empty();
        let misleading = misleading.then_some(
            "The figures below are those of a wrong result, and appear on no other page.",
        );
        let notes = problem.chain(&audit.caveats).chain(unplaced);
        notes.map(String::as_str).chain(misleading).collect()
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
        (1..)
            .zip(&self.audit.causes)
            .filter(|(_, cause)| cause.must_fix)
            .collect()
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

    fn fact_lists(&self) -> Vec<(&'static str, Vec<Fact>)> {
        titled([
            ("Environment", environment(self.result)),
            ("Record", identity(self.result)),
            (
                "Further figures, as published",
                further_figures(self.result),
            ),
        ])
    }
}

fn environment(result: &CellResult) -> Facts {
    let (setup, gpu) = (&result.setup, result.audit.gpu_adapter.as_ref());
    let browser = result
        .measurement()
        .and_then(|it| it.engine.browser.as_ref());
    Facts::default()
        .text("Device", Some(result.device_name()))
        .text("Chip", result.device.soc.as_ref())
        .text("GPU", gpu.map(|gpu| &gpu.name))
        .text("GPU driver", gpu.and_then(|gpu| gpu.driver.as_ref()))
        .text("System", result.device.os_build.as_ref())
        .text("Runtime", Some(result.runtime()))
        .text(
            "Browser",
            browser.map(|browser| format!("{} {}", browser.name, browser.version)),
        )
        .text("Vendor's SDK", setup.vendor_sdk.as_ref())
        .text("Engine", setup.engine.as_ref())
        .text("Set-up", setup.machine_label.as_ref())
        .text("Asked for", Some(&result.backend))
        .text("Conditions", Some(result.conditions.phrases().join(", ")))
        .text("Delegated", result.delegation())
}

fn identity(result: &CellResult) -> Facts {
    let (model, measurement) = (&result.model, result.measurement());
    let engine = measurement.map(|it| &it.engine);
    let source = match measurement.map(|it| it.origin) {
        Some(Origin::Live) => "measured by bench",
        Some(Origin::ImportedLog) => "read from an imported log",
        None => "a published run; its samples and logs are not here",
    };
    Facts::default()
        .code("Model file", Some(&model.artifact))
        .text("Size", model.size_bytes.map(bytes))
        .code("Model's SHA-256", model.sha256.as_ref())
        .code(
            "Fixed from",
            model.fixed_from.as_ref().map(|note| &note.original_sha256),
        )
        .code(
            "Runtime's SHA-256",
            engine.and_then(|engine| engine.runtime_sha256.as_ref()),
        )
        .code(
            "Engine's SHA-256",
            engine.and_then(|engine| engine.sha256.as_ref()),
        )
        .text("Source", Some(source))
        .text(
            "Finished",
            measurement.and_then(|it| it.finished_at.as_ref()),
        )
        .code("Record", measurement.map(|it| &it.id))
}

/// What a published run states beyond our own metrics, unless it may publish no speed.
fn further_figures(result: &CellResult) -> Facts {
    let run = result
        .run()
        .filter(|run| run.runs && result.verdict() != Verdict::FellBack);
    let metrics = run.iter().flat_map(|run| run.metrics.iter().flatten());
    metrics.fold(Facts::default(), |facts, (name, value)| {
        facts.text(name, value.as_f64())
    })
}
