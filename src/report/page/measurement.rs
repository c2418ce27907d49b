//! The page of one result: its audit, and the proof.

use askama::Template;

use super::log::{self, Log};
use super::samples::Samples;
use super::strip::Strip;
use super::{Fact, Facts, Frame, Look, Reach, findings, overview, titled};
use crate::record::display::{bytes, capitalized};
use crate::record::{Audit, Evidence, Metric, Origin, Verdict};
use crate::report::address;
use crate::report::chart::{self, Chart};
use crate::report::entry::{Entry, Figure};

const TILES: [Metric; 10] = [
    Metric::LatencyP50Ms,
    Metric::LatencyP90Ms,
    Metric::LatencyAvgMs,
    Metric::DecodeTokensPerS,
    Metric::PrefillTokensPerS,
    Metric::TtftMs,
    Metric::InitColdMs,
    Metric::InitWarmMs,
    Metric::InitReportedMs,
    Metric::PeakMemMb,
];

#[derive(Template)]
#[template(path = "measurement.html", whitespace = "minimize")]
pub struct MeasurementPage<'a> {
    frame: Frame<'a>,
    entry: &'a Entry<'a>,
    audit: &'a Audit,
    logs: &'a [Log],
    tiles: Vec<Figure>,
    strips: Vec<Strip>,
    profile: Vec<Chart>,
    sustained: Option<(Vec<Chart>, Vec<Fact>)>,
    samples: Option<Samples>,
}

impl<'a> MeasurementPage<'a> {
    pub fn new(frame: Frame<'a>, entry: &'a Entry<'a>, logs: &'a [Log]) -> Self {
        let audit = &*entry.audit;
        let graphs = audit
            .placement
            .iter()
            .flat_map(|placement| &placement.graphs);
        let profile = audit
            .profile
            .iter()
            .flat_map(|profile| [("By op", &profile.by_op), ("By module", &profile.by_module)]);
        let sustained = entry
            .measurement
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
            entry,
            audit,
            logs,
            tiles: TILES
                .into_iter()
                .filter_map(|metric| entry.figure(metric))
                .collect(),
            strips: graphs.map(Strip::from).collect(),
            profile: profile
                .filter_map(|(title, rows)| chart::measurement::profile(title, rows))
                .collect(),
            sustained,
            samples: entry.measurement.and_then(Samples::of),
        }
    }

    /// The verdict in a line.
    fn finding(&self) -> String {
        let entry = self.entry;
        let detail = match (entry.verdict, entry.failure(), entry.delegation()) {
            (Verdict::Failed, Some(class), _) => class,
            (Verdict::Full | Verdict::Partial, _, Some(nodes)) => {
                format!("the delegate took {nodes}")
            }
            (verdict, ..) => overview::meaning(&verdict).to_owned(),
        };
        format!("{}: {detail}", capitalized(entry.verdict.label()))
    }

    fn notes(&self) -> Vec<String> {
        let audit = self.audit;
        let measurement = self.entry.measurement;
        let problem = audit
            .generation
            .iter()
            .filter_map(|check| check.problem.clone());
        let expected = measurement.and_then(|measured| measured.expected_failure.as_ref());
        let expected = expected.map(|why| format!("The suite expects a failure: {why}"));
        let budgets = measurement
            .iter()
            .flat_map(|measured| measured.broken_budgets.clone());
        let unplaced = audit
            .placement
            .iter()
            .flat_map(|placement| placement.disagreements.clone());
        let misleading = self.entry.verdict.is_failure() && !self.tiles.is_empty();
        let misleading = misleading.then(|| {
            "The figures below are those of a wrong result, and appear on no other page.".to_owned()
        });
        let notes = problem
            .chain(expected)
            .chain(budgets)
            .chain(audit.caveats.clone());
        notes.chain(unplaced).chain(misleading).collect()
    }

    fn log_page(&self) -> Option<String> {
        let measurement = self.entry.measurement.filter(|_| !self.logs.is_empty())?;
        Some(address::log(&measurement.id))
    }

    /// The address of the evidence's line in the log, and that line's number.
    fn link_to(&self, evidence: &Evidence) -> Option<(String, u64)> {
        let anchor = log::anchor_of(self.logs, evidence)?;
        Some((format!("{}#{anchor}", self.log_page()?), evidence.line?))
    }

    fn command(&self) -> Option<&str> {
        self.entry.measurement?.command.as_deref()
    }

    fn fact_lists(&self) -> Vec<(&'static str, Vec<Fact>)> {
        let Entry {
            environment,
            measurement,
            ..
        } = self.entry;
        let adapter = self.audit.gpu_adapter.as_ref().map(|adapter| &adapter.name);
        let setting = Facts::default()
            .text("Device", Some(environment.device_name))
            .text("Chip", environment.soc)
            .text("GPU", adapter)
            .text("System", environment.os)
            .text("Runtime", Some(self.entry.runtime()))
            .text("Vendor's SDK", environment.vendor_sdk)
            .text(
                if measurement.is_some() {
                    "Engine"
                } else {
                    "Set-up"
                },
                environment.setup,
            )
            .text("Asked for", Some(self.entry.backend))
            .text(
                "Conditions",
                Some(self.entry.conditions.phrases().join(", ")),
            )
            .text("Delegated", self.entry.delegation());
        let source = match measurement.map(|measured| measured.origin) {
            Some(Origin::Live) => "measured by bench",
            Some(Origin::ImportedLog) => "read from an imported log",
            None => "a published run; its samples and logs are not here",
        };
        let identity = Facts::default()
            .code("Model file", self.entry.artifact)
            .text(
                "Size",
                measurement
                    .and_then(|measured| measured.model.size_bytes)
                    .map(bytes),
            )
            .code("Model's SHA-256", self.entry.sha256)
            .code(
                "Runtime's",
                measurement.and_then(|measured| measured.engine.runtime_sha256.as_ref()),
            )
            .code(
                "Engine's",
                measurement.and_then(|measured| measured.engine.sha256.as_ref()),
            )
            .text("Source", Some(source))
            .text(
                "Finished",
                measurement.and_then(|measured| measured.finished_at.as_ref()),
            )
            .code("Record", measurement.map(|measured| &measured.id));
        let further = self.entry.further_figures.iter();
        let further = further.fold(Facts::default(), |facts, (name, value)| {
            facts.text(name, Some(value))
        });
        titled([
            ("Environment", setting),
            ("Record", identity),
            ("Further figures, as published", further),
        ])
    }
}
