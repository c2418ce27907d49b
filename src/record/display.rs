//! Figures and conditions in words, the same in the terminal, the site and every export.

use super::{Audit, DeviceInfo, Estimate, Measurement, Metric, Provenance};

/// The direction in which a figure improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Lower,
    Higher,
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
        disclaimers(&self.audit, &self.device, self.provenance)
    }
}

pub(crate) fn disclaimers(
    audit: &Audit,
    device: &DeviceInfo,
    provenance: Provenance,
) -> Vec<&'static str> {
    let software = audit.gpu_adapter.iter().any(|gpu| gpu.software);
    let all = [
        software.then_some(SOFTWARE_GPU),
        device.is_npu_emulator().then_some(NPU_EMULATOR),
        (device.is_mock && !device.is_npu_emulator()).then_some(STAND_IN_DEVICE),
        (provenance == Provenance::Example).then_some(EXAMPLE_DATA),
    ];
    all.into_iter().flatten().collect()
}

/// Said of figures from a GPU driver that computes on the CPU.
pub const SOFTWARE_GPU: &str = "software GPU";
/// Said of results from a vendor's emulator of its NPU, which have no speed or memory figure.
pub const NPU_EMULATOR: &str = "NPU emulator";
/// Said of figures from an emulated phone or a test rig.
pub const STAND_IN_DEVICE: &str = "stand-in device";
/// Said of invented figures.
pub const EXAMPLE_DATA: &str = "example data";

/// Three significant digits, or all the whole ones: `0.0412`, `12.3`, `1235`.
pub fn number(value: f64) -> String {
    if value == 0.0 || !value.is_finite() {
        return value.to_string();
    }
    // The exports hold the tidy value, and a tie must be rounded as their readers would round it.
    let value = tidy(value);
    // Rounding comes first, so that 9.996 is 10.0 and not 10.00.
    let scientific = format!("{value:.2e}");
    let exponent = scientific.rsplit('e').next().and_then(|e| e.parse().ok());
    match exponent {
        Some(exponent @ -4..=8_i32) => format!("{value:.*}", (2 - exponent).max(0) as usize),
        _ => scientific,
    }
}

/// Drops the noise that binary arithmetic leaves in a median or a change of unit:
/// 1.09 s is 1090 ms, not 1090.0000000000002.
pub(crate) fn tidy(value: f64) -> f64 {
    format!("{value:.11e}").parse().unwrap_or(value)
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

    #[test]
    fn a_tie_is_rounded_alike_with_and_without_binary_noise() {
        let tie = 0.006995_f64;
        for noisy in [tie.next_down(), tie.next_up()] {
            assert_eq!(number(noisy), number(tie));
        }
    }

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
}
