//! The flags that say how to measure, and their defaults.

use std::num::NonZeroU32;
use std::time::Duration;

use crate::lab::Method;
use crate::plan::suite::Suite;

/// From six samples, the minimum and the maximum cover the median 97% of the time.
const REPEATS: u32 = 6;
const TIMEOUT: Duration = Duration::from_secs(600);
/// Matters only to a model that finishes its 50 inferences in less time.
const SAMPLE_TIME: Duration = Duration::from_millis(100);
/// One sample is a quick look, and has no spread that longer timing could narrow.
const ONLY_SAMPLE_TIME: Duration = Duration::ZERO;
/// Many short pairs catch more than a few long ones, since launches differ more than inferences.
const PAIRS: u32 = 60;
/// A slow model stops after this time, once it has this many pairs.
const PAIRS_PATIENCE: (Duration, u32) = (Duration::from_secs(120), 12);
const PAIR_SAMPLE_TIME: Duration = Duration::from_millis(10);
const LONGEST_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(clap::Args)]
#[command(next_help_heading = "Method")]
pub struct Flags {
    /// Timed launches of each cell; 0 only checks it [default: 6; with --against, as many as fit in two minutes, from 12 to 60]
    #[arg(long, value_name = "N")]
    repeats: Option<u32>,
    /// The minimum time to measure in each launch [default: 100ms; with --against 10ms]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    sample_time: Option<Duration>,
    /// The time limit for one launch [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = positive_duration)]
    timeout: Option<Duration>,
    /// Afterwards run for this long without a break, such as 10m, and record speed and temperature
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    sustained: Option<Duration>,
    /// Afterwards time each op and source module of a .tflite model, in a launch of its own
    #[arg(long)]
    profile: bool,
    /// How long to wait for a hot or drained device; 0 measures it as it is
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "10m")]
    cool_limit: Duration,
    /// How long to wait for a lost device to come back
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2m")]
    return_limit: Duration,
    /// Decides the order of the launches
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

/// Seconds, or a time with its unit: `90s`, `10m`, `1h 30min`.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => (text.to_lowercase().parse::<jiff::SignedDuration>().ok())
            .and_then(|time| time.try_into().ok()),
    };
    parsed
        .filter(|time| *time <= LONGEST_TIME)
        .ok_or("write seconds, or a time of up to a week such as 90s or 10m")
}

fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?)
        .filter(|time| !time.is_zero())
        .ok_or("it must be more than zero")
}

impl Flags {
    pub fn method(&self, suite: &Suite, is_paired: bool) -> Method {
        let asked = self.repeats.or(suite.repeats.map(NonZeroU32::get));
        let (repeats, patience, sample_time) = match (asked, is_paired) {
            (Some(1), _) => (1, None, ONLY_SAMPLE_TIME),
            (Some(repeats), true) => (repeats, None, PAIR_SAMPLE_TIME),
            (None, true) => (PAIRS, Some(PAIRS_PATIENCE), PAIR_SAMPLE_TIME),
            (_, false) => (asked.unwrap_or(REPEATS), None, SAMPLE_TIME),
        };
        let suite_timeout = suite.timeout.map(|it| Duration::from_secs(it.get().into()));
        Method {
            repeats,
            patience,
            sample_time: self.sample_time.unwrap_or(sample_time),
            timeout: self.timeout.or(suite_timeout).unwrap_or(TIMEOUT),
            cool_limit: self.cool_limit,
            return_limit: self.return_limit,
            sustained: self.sustained,
            profile: self.profile,
            seed: self.seed,
        }
    }
}
