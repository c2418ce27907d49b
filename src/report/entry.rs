//! One result as the pages see it, whether we measured it or it came as a published run.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{address, chart};
use crate::record::display::{Better, counted, number};
use crate::record::published::{estimates, version_numbers};
use crate::record::{Audit, Conditions, Estimate, Measurement, Metric, Runtime, Verdict};

/// The figures by which results are set side by side.
pub const COLUMNS: [Metric; 6] = [
    Metric::LatencyP50Ms,
    Metric::LatencyAvgMs,
    Metric::DecodeTokensPerS,
    Metric::PrefillTokensPerS,
    Metric::TtftMs,
    Metric::PeakMemMb,
];

/// A model on one device and accelerator at one time.
pub struct Entry<'a> {
    pub page: String,
    pub model: &'a str,
    pub artifact: Option<&'a str>,
    pub sha256: Option<&'a str>,
    pub quantization: Option<&'a str>,
    pub device: &'a str,
    /// As the record names it, `gpu_mldrift` say; its kind is in the conditions.
    pub backend: &'a str,
    pub date: &'a str,
    pub conditions: Conditions,
    pub environment: Environment<'a>,
    pub disclaimers: Vec<&'static str>,
    pub verdict: Verdict,
    /// Empty where no speed may be published.
    pub figures: BTreeMap<Metric, Estimate>,
    /// What a published run states beyond our own metrics.
    pub further_figures: Vec<(&'a str, f64)>,
    pub audit: Cow<'a, Audit>,
    pub measurement: Option<&'a Measurement>,
}

/// What ran the model.
pub struct Environment<'a> {
    pub device_name: &'a str,
    pub soc: Option<&'a str>,
    pub os: Option<&'a str>,
    pub runtime: Runtime,
    pub version: &'a str,
    pub vendor_sdk: Option<&'a str>,
    /// Our engine, or the label that a published run gives its set-up.
    pub setup: Option<&'a str>,
}

/// A figure, ready for a page.
pub struct Figure {
    pub metric: Metric,
    pub estimate: Estimate,
}

impl Figure {
    pub fn median(&self) -> String {
        number(self.estimate.median)
    }

    /// What the figure rests on.
    pub fn basis(&self) -> String {
        match self.estimate.interval() {
            Some(interval) => format!("{interval} in {}", counted(self.estimate.samples, "sample")),
            None => "a single figure".into(),
        }
    }
}

impl<'a> From<&'a Measurement> for Entry<'a> {
    fn from(measurement: &'a Measurement) -> Self {
        let Measurement {
            model,
            device,
            engine,
            ..
        } = measurement;
        Self {
            page: address::measurement(&measurement.id),
            model: &model.id,
            artifact: Some(&model.artifact),
            sha256: model.sha256.as_deref(),
            quantization: model.card.quantization.as_deref(),
            device: &device.slug,
            backend: measurement.conditions.accelerator.name(),
            date: &measurement.date,
            conditions: measurement.conditions.clone(),
            environment: Environment {
                device_name: device.name_or_slug(),
                soc: device.soc.as_deref(),
                os: device.os_build.as_deref(),
                runtime: engine.runtime,
                version: &engine.runtime_version,
                vendor_sdk: engine.vendor_sdk.as_deref(),
                setup: Some(&engine.name),
            },
            disclaimers: measurement.disclaimers(),
            verdict: measurement.verdict(),
            figures: estimates(measurement),
            further_figures: Vec::new(),
            audit: Cow::Borrowed(&measurement.audit),
            measurement: Some(measurement),
        }
    }
}

impl Entry<'_> {
    pub fn figure(&self, metric: Metric) -> Option<Figure> {
        let estimate = *self.figures.get(&metric)?;
        Some(Figure { metric, estimate })
    }

    /// A figure that may stand beside others: the speed of a wrong answer may not.
    pub fn sound(&self, metric: Metric) -> Option<Estimate> {
        self.figures
            .get(&metric)
            .copied()
            .filter(|_| self.verdict.works())
    }

    pub fn headline(&self) -> Option<Figure> {
        let mut figures = Metric::HEADLINES
            .into_iter()
            .filter_map(|metric| self.figure(metric));
        figures.next().filter(|_| self.verdict.works())
    }

    /// A figure for a table or a chart, where an average stands in only for a missing median.
    pub fn column(&self, metric: Metric) -> Option<Estimate> {
        let is_spare =
            metric == Metric::LatencyAvgMs && self.figures.contains_key(&Metric::LatencyP50Ms);
        self.sound(metric).filter(|_| !is_spare)
    }

    /// The page of the `bench run` that measured it.
    pub fn sitting_page(&self) -> Option<String> {
        self.measurement?.sitting.as_deref().map(address::sitting)
    }

    /// Tells apart machines that share a name, as every `host` does. Published runs spell chips too freely for that.
    pub fn chip(&self) -> Option<&str> {
        self.measurement.and(self.environment.soc)
    }

    /// The chip, unless it is all that the device's name says.
    pub fn soc(&self) -> Option<&str> {
        self.environment
            .soc
            .filter(|&soc| soc != self.environment.device_name)
    }

    /// `GPU`, or `GPU (NVIDIA H200)`, since a computer's name says nothing of its GPU.
    pub fn accelerator(&self) -> String {
        let kind = self.conditions.accelerator.name().to_uppercase();
        match self.audit.gpu_adapter.as_ref().filter(|gpu| !gpu.software) {
            Some(gpu) => format!("{kind} ({})", gpu.name),
            None => kind,
        }
    }

    pub fn hue(&self) -> usize {
        chart::hue_of(self.conditions.accelerator)
    }

    /// `Pixel 8a, GPU`.
    pub fn place(&self) -> String {
        format!("{}, {}", self.environment.device_name, self.accelerator())
    }

    /// `67 of 107 nodes`.
    pub fn delegation(&self) -> Option<String> {
        let (taken, all) = self.audit.delegated_ops.zip(self.audit.total_ops)?;
        Some(format!("{taken} of {all} nodes"))
    }

    /// The failure's class, in words.
    pub fn failure(&self) -> Option<String> {
        Some(self.audit.failure_class.as_ref()?.replace(['_', '-'], " "))
    }

    /// `LiteRT-LM 0.16.0`.
    pub fn runtime(&self) -> String {
        format!(
            "{} {}",
            self.environment.runtime.label(),
            self.environment.version
        )
    }

    /// The conditions and the set-up: all that must agree before two figures are compared,
    /// but for the device and the runtime's version.
    pub fn terms(&self) -> Vec<String> {
        self.terms_under(&self.conditions)
    }

    /// [`Self::terms`], for a caller that leaves out the condition which it varies.
    pub fn terms_under(&self, conditions: &Conditions) -> Vec<String> {
        let Environment {
            vendor_sdk, setup, ..
        } = self.environment;
        let backend = Some(self.backend).filter(|&name| name != conditions.accelerator.name());
        let named = [backend, vendor_sdk, setup].into_iter().flatten();
        conditions
            .phrases()
            .into_iter()
            .chain(named.map(String::from))
            .collect()
    }

    /// The terms and the runtime in a line.
    pub fn small_print(&self) -> String {
        [self.terms(), vec![self.runtime()]].concat().join(" · ")
    }

    /// A line for places with no room for badges; the disclaimers lead it.
    pub fn fine_print(&self, conditions: &Conditions) -> String {
        let disclaimers = self
            .disclaimers
            .iter()
            .map(|words| words.to_string())
            .collect();
        [
            disclaimers,
            vec![self.runtime()],
            self.terms_under(conditions),
        ]
        .concat()
        .join(" · ")
    }

    /// Results of one device and accelerator may be ranked together when this line is the same.
    /// `None` for a result with no speed, and for a rate whose prompt length is not stated.
    pub fn likeness(&self) -> Option<String> {
        let metric = self.headline()?.metric;
        let is_rate = matches!(metric, Metric::DecodeTokensPerS | Metric::PrefillTokensPerS);
        if is_rate && self.conditions.prefill_tokens.is_none() {
            return None;
        }
        let line = self.fine_print(&self.conditions);
        let parts = [Some(metric.label()), Some(&line), self.chip()];
        Some(Vec::from_iter(parts.into_iter().flatten()).join(" · "))
    }

    /// The headline figure, turned so that the better one is the smaller.
    pub fn rank(&self) -> Option<f64> {
        let Figure { metric, estimate } = self.headline()?;
        let higher_is_better = metric.better() == Some(Better::Higher);
        Some(if higher_is_better {
            -estimate.median
        } else {
            estimate.median
        })
    }

    /// Orders results in time. Within a day a published run has only its runtime's version to go by.
    pub fn moment(&self) -> impl Ord {
        let finished = self.measurement.and_then(|measured| measured.moment().1);
        let version = version_numbers(self.environment.version);
        (self.date, finished, version, &self.page)
    }

    /// The order of the rows of a table.
    pub fn row_order(&self) -> impl Ord {
        let Conditions {
            accelerator,
            signature,
            prefill_tokens,
            threads,
            ..
        } = &self.conditions;
        (
            self.model,
            self.device,
            accelerator,
            signature,
            prefill_tokens,
            threads,
            self.moment(),
        )
    }
}

/// A verdict as a CSS class, and as a filter's value.
pub fn class_of(verdict: &Verdict) -> String {
    verdict.label().replace(' ', "-")
}

/// How many results have each verdict, best first.
pub fn tally<'a>(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> Vec<(Verdict, usize)> {
    let mut counts = BTreeMap::new();
    for entry in entries {
        *counts.entry(entry.verdict).or_default() += 1;
    }
    counts.into_iter().collect()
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
