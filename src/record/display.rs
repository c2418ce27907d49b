//! Figures and conditions in words, the same in the terminal, the site and every export.

use super::{CacheState, Conditions, Estimate, Measurement, Metric, Precision};

/// The direction in which a figure improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Lower,
    Higher,
}

impl Metric {
    /// The figures that can stand for a cell, in order of preference.
    pub const HEADLINES: [Self; 4] = [
        Self::DecodeTokensPerS,
        Self::PrefillTokensPerS,
        Self::LatencyP50Ms,
        Self::LatencyAvgMs,
    ];

    /// Its name in a sentence or a column's head.
    pub fn label(self) -> &'static str {
        self.traits().0
    }

    /// Empty for a count.
    pub fn unit(self) -> &'static str {
        self.traits().1
    }

    /// `None` for a count, which describes the work rather than how well it went.
    pub fn better(self) -> Option<Better> {
        self.traits().2
    }

    fn traits(self) -> (&'static str, &'static str, Option<Better>) {
        let time = |label| (label, "ms", Some(Better::Lower));
        let rate = |label| (label, "tok/s", Some(Better::Higher));
        let memory = |label| (label, "MiB", Some(Better::Lower));
        let count = |label| (label, "", None);
        match self {
            Self::LatencyP50Ms => time("latency p50"),
            Self::LatencyP90Ms => time("latency p90"),
            Self::LatencyP95Ms => time("latency p95"),
            Self::LatencyAvgMs => time("average latency"),
            Self::LatencyMinMs => time("least latency"),
            Self::LatencyMaxMs => time("greatest latency"),
            Self::LatencyStdMs => time("latency deviation"),
            Self::FirstInferenceMs => time("first inference"),
            Self::WarmupAvgMs => time("warm-up average"),
            Self::Inferences => count("inferences"),
            Self::PrefillTokensPerS => rate("prefill"),
            Self::DecodeTokensPerS => rate("decode"),
            Self::TtftMs => time("time to first token"),
            Self::PrefillTokens => count("prompt tokens"),
            Self::DecodeTokens => count("tokens produced"),
            Self::InitColdMs => time("cold start"),
            Self::InitWarmMs => time("warm start"),
            Self::InitReportedMs => time("reported start-up"),
            Self::PeakMemMb => memory("peak memory"),
            Self::MemDeltaMb => memory("memory growth"),
        }
    }

    /// A value with its unit: `12.3 ms`.
    pub fn show(self, value: f64) -> String {
        match self.unit() {
            "" => value.to_string(),
            unit => format!("{} {unit}", number(value)),
        }
    }
}

impl Estimate {
    /// `12.1–12.9`. One sample has no interval.
    pub fn interval(&self) -> Option<String> {
        (self.samples > 1).then(|| format!("{}–{}", number(self.low), number(self.high)))
    }

    /// `12.3 ms (12.1–12.9)`.
    pub fn show(&self, metric: Metric) -> String {
        match self.interval() {
            Some(interval) => format!("{} ({interval})", metric.show(self.median)),
            None => metric.show(self.median),
        }
    }
}

impl Measurement {
    /// The one figure that stands for the cell; none if it may publish no speed.
    pub fn headline(&self) -> Option<(Metric, Estimate)> {
        let with_estimate = |metric| Some((metric, self.estimate(metric)?));
        Metric::HEADLINES.into_iter().find_map(with_estimate)
    }

    /// What must be said wherever its numbers appear: `software GPU`, `stand-in device`, `example data`.
    pub fn disclaimers(&self) -> Vec<&'static str> {
        let software = self.audit.gpu_adapter.iter().any(|gpu| gpu.software);
        let invented = self.provenance == super::Provenance::Example;
        let all = [
            (software, SOFTWARE_GPU),
            (self.device.stand_in, STAND_IN_DEVICE),
            (invented, EXAMPLE_DATA),
        ];
        all.into_iter()
            .filter_map(|(applies, words)| applies.then_some(words))
            .collect()
    }
}

/// Said of figures from a GPU driver that computes on the CPU.
pub const SOFTWARE_GPU: &str = "software GPU";
/// Said of figures from an emulator or a test rig.
pub const STAND_IN_DEVICE: &str = "stand-in device";
/// Said of invented figures.
pub const EXAMPLE_DATA: &str = "example data";

impl Conditions {
    /// The work that was timed: `signature decode`, or `128 + 32 tokens`.
    pub fn workload(&self) -> Option<String> {
        let tokens = match (self.prefill_tokens, self.decode_tokens) {
            (Some(prefill), Some(decode)) => Some(format!("{prefill} + {decode} tokens")),
            (Some(prefill), None) => Some(format!("{prefill} prompt tokens")),
            (None, Some(decode)) => Some(format!("{decode} decoded tokens")),
            (None, None) => None,
        };
        let signature = self
            .signature
            .iter()
            .map(|name| format!("signature {name}"));
        let parts: Vec<_> = signature.chain(tokens).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// One phrase for each known condition, the accelerator apart.
    pub fn phrases(&self) -> Vec<String> {
        let precision = self.precision.map(|precision| match precision {
            Precision::Fp16 => "fp16",
            Precision::Fp32 => "fp32",
        });
        let cache = self.cache.map(|cache| match cache {
            CacheState::Disabled => "no cache",
            CacheState::Warm => "warm cache",
        });
        let phrases = [
            self.workload(),
            self.context_length.map(|size| format!("context {size}")),
            self.threads.map(|count| counted(count as usize, "thread")),
            self.affinity
                .as_ref()
                .map(|mask| format!("CPU mask {mask}")),
            precision.map(String::from),
            cache.map(String::from),
        ];
        phrases.into_iter().flatten().collect()
    }
}

/// Three significant digits, or all the whole ones: `0.0412`, `12.3`, `1235`.
pub fn number(value: f64) -> String {
    if value == 0.0 || !value.is_finite() {
        return value.to_string();
    }
    // Rounding comes first, so that 9.996 is 10.0 and not 10.00.
    let scientific = format!("{value:.2e}");
    let exponent = scientific.rsplit('e').next().and_then(|e| e.parse().ok());
    match exponent {
        Some(exponent @ -4..=8_i32) => format!("{value:.*}", (2 - exponent).max(0) as usize),
        _ => scientific,
    }
}

/// A share from 0 to 1 as a percentage. Only none is `0%`, and only all is `100%`.
pub fn percent(share: f64) -> String {
    match share {
        _ if 0.0 < share && share < 0.01 => "<1%".into(),
        _ if 0.99 < share && share < 1.0 => ">99%".into(),
        _ => format!("{:.0}%", share * 100.0),
    }
}

/// A size in binary units: `512 B`, `1.50 MiB`.
pub fn bytes(count: u64) -> String {
    match count.checked_ilog(1024).unwrap_or(0).min(4) {
        0 => format!("{count} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            let size = count as f64 / 1024_f64.powi(power as i32);
            format!("{} {unit}", number(size))
        }
    }
}

/// `1 thread`, `4 threads`: for nouns whose plural ends in a plain `s`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The words with a capital first letter, to begin a line.
pub fn capitalized(words: &str) -> String {
    let mut letters = words.chars();
    let initial = letters.next().into_iter().flat_map(char::to_uppercase);
    initial.chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Accelerator;

    #[test]
    fn numbers_keep_three_digits_and_never_round_to_zero() {
        for (value, text) in [
            (0.0, "0"),
            (0.000_012_34, "1.23e-5"),
            (0.041_23, "0.0412"),
            (9.996, "10.0"),
            (12.34, "12.3"),
            (-12.34, "-12.3"),
            (999.6, "1000"),
            (13_487.6, "13488"),
            (3.4e38, "3.40e38"),
        ] {
            assert_eq!(number(value), text);
        }
    }

    #[test]
    fn shares_and_sizes() {
        let shares = [0.0, 0.004, 0.5, 0.998, 1.0].map(percent);
        assert_eq!(shares, ["0%", "<1%", "50%", ">99%", "100%"]);
        let sizes = [0, 1023, 1536, 420 << 20, u64::MAX].map(bytes);
        assert_eq!(
            sizes,
            ["0 B", "1023 B", "1.50 KiB", "420 MiB", "16777216 TiB"]
        );
    }

    #[test]
    fn one_sample_claims_no_interval() {
        let show = |values: &[f64]| Estimate::of(values).unwrap().show(Metric::LatencyP50Ms);
        assert_eq!(show(&[2.0]), "2.00 ms");
        assert_eq!(show(&[2.0, 12.0, 3.0]), "3.00 ms (2.00–12.0)");
    }

    #[test]
    fn only_known_conditions_are_spoken() {
        let mut conditions = Conditions::on(Accelerator::Gpu);
        assert!(conditions.phrases().is_empty());
        conditions.prefill_tokens = Some(128);
        conditions.decode_tokens = Some(32);
        conditions.threads = Some(1);
        conditions.precision = Some(Precision::Fp16);
        assert_eq!(
            conditions.phrases(),
            ["128 + 32 tokens", "1 thread", "fp16"]
        );
    }
}
