//! The metric table: every figure that a launch can give, and where it is shown.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::display::{Better, number};
use super::unknown::unknown_name;

/// A place that shows some of the figures. JSON and a measurement's samples have them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shown {
    /// The overview of one result: the output of `bench audit`, and the tiles of its page.
    Summary,
    /// The tables and charts that set results side by side.
    Column,
    /// The exports that follow a figure over time.
    Trend,
    /// A field of its own in a published run. The other figures go into its `metrics`.
    RunField,
}

struct Row {
    name: &'static str,
    label: &'static str,
    unit: Unit,
    shown: &'static [Shown],
}

struct Unit {
    symbol: &'static str,
    /// The direction in which its figures improve.
    better: Option<Better>,
}

const TIME: Unit = Unit {
    symbol: "ms",
    better: Some(Better::Lower),
};
const RATE: Unit = Unit {
    symbol: "tok/s",
    better: Some(Better::Higher),
};
const MEMORY: Unit = Unit {
    symbol: "MiB",
    better: Some(Better::Lower),
};
const COUNT: Unit = Unit {
    symbol: "",
    better: None,
};

macro_rules! metrics {
    ($($(#[$doc:meta])* $metric:ident: $name:literal, $label:literal, $unit:ident, [$($shown:ident),*];)*) => {
        /// A figure that a launch can give. Memory is in MiB.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Metric {
            $($(#[$doc])* $metric,)*
            /// A figure from a later release, by its stored name.
            Unknown(&'static str),
        }

        impl Metric {
            /// Every known metric, in the table's order.
            pub const ALL: &[Self] = &[$(Self::$metric),*];

            fn row(self) -> Row {
                match self {
                    $(Self::$metric => Row { name: $name, label: $label, unit: $unit, shown: &[$(Shown::$shown),*] },)*
                    Self::Unknown(name) => Row { name, label: name, unit: COUNT, shown: &[] },
                }
            }
        }
    };
}

metrics! {
    LatencyP50Ms: "latency_p50_ms", "latency p50", TIME, [Summary, Column, Trend, RunField];
    LatencyP90Ms: "latency_p90_ms", "latency p90", TIME, [Summary, Trend];
    LatencyP95Ms: "latency_p95_ms", "latency p95", TIME, [];
    LatencyAvgMs: "latency_avg_ms", "average latency", TIME, [Summary, Column, Trend];
    LatencyMinMs: "latency_min_ms", "minimum latency", TIME, [];
    LatencyMaxMs: "latency_max_ms", "maximum latency", TIME, [];
    LatencyStdMs: "latency_std_ms", "latency deviation", TIME, [];
    FirstInferenceMs: "first_inference_ms", "first inference", TIME, [];
    WarmupAvgMs: "warmup_avg_ms", "warm-up average", TIME, [];
    /// The number of timed inferences.
    Inferences: "inferences", "inferences", COUNT, [];
    PrefillTokensPerS: "prefill_tokens_per_s", "prefill", RATE, [Summary, Column, Trend, RunField];
    DecodeTokensPerS: "decode_tokens_per_s", "decode", RATE, [Summary, Column, Trend, RunField];
    TtftMs: "ttft_ms", "time to first token", TIME, [Summary, Column, Trend, RunField];
    /// The time that a picture or a sound spends in the encoder of a bundle.
    EncoderMs: "encoder_ms", "encoder", TIME, [Summary, Trend];
    PrefillTokens: "prefill_tokens", "prompt tokens", COUNT, [];
    /// Tokens really produced.
    DecodeTokens: "decode_tokens", "tokens produced", COUNT, [];
    /// Start-up by our own clock, with empty caches.
    InitColdMs: "init_cold_ms", "cold start", TIME, [Summary, Trend];
    /// Start-up by our own clock, with the caches of an earlier launch.
    InitWarmMs: "init_warm_ms", "warm start", TIME, [Summary, Trend];
    /// Start-up as one of Google's programs states it.
    InitReportedMs: "init_reported_ms", "reported start-up", TIME, [Summary];
    PeakMemMb: "peak_mem_mb", "peak memory", MEMORY, [Summary, Column, Trend, RunField];
    /// Growth of memory since the program began; not a peak.
    MemDeltaMb: "mem_delta_mb", "memory growth", MEMORY, [];
}

impl Metric {
    /// The figures that can stand for a cell, in order of preference.
    pub const HEADLINES: [Self; 4] = [
        Self::DecodeTokensPerS,
        Self::PrefillTokensPerS,
        Self::LatencyP50Ms,
        Self::LatencyAvgMs,
    ];

    /// The metrics that a place shows, in the table's order.
    pub(crate) fn shown_in(place: Shown) -> impl Iterator<Item = Self> + Clone {
        let all = Self::ALL.iter().copied();
        all.filter(move |metric| metric.is_shown_in(place))
    }

    pub(crate) fn is_shown_in(self, place: Shown) -> bool {
        self.row().shown.contains(&place)
    }

    /// `None` for a name that this release does not know.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.name() == name)
    }

    /// Its name in JSON: `latency_p50_ms`.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// Its name in a sentence or a column's head.
    pub fn label(self) -> &'static str {
        self.row().label
    }

    /// Empty for a count.
    pub fn unit(self) -> &'static str {
        self.row().unit.symbol
    }

    /// `None` for a count, which describes the work rather than how well it went.
    pub fn better(self) -> Option<Better> {
        self.row().unit.better
    }

    /// A value with its unit: `12.3 ms`.
    pub fn show(self, value: f64) -> String {
        match self.unit() {
            "" => value.to_string(),
            unit => format!("{} {unit}", number(value)),
        }
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        match Self::from_name(&name) {
            Some(known) => Ok(known),
            None => unknown_name(&name).map(Self::Unknown),
        }
    }
}

impl JsonSchema for Metric {
    fn schema_name() -> Cow<'static, str> {
        "Metric".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A figure that a launch can give. Memory is in MiB. A later release may add more.",
            "type": "string",
            "examples": Vec::from_iter(Self::ALL.iter().map(|metric| metric.name())),
        })
    }
}
