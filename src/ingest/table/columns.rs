//! What a column's heading means.

/// A column of text that a card has a place for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Model,
    Runtime,
    RuntimeVersion,
    Device,
    Soc,
    Backend,
    Precision,
    Harness,
    HarnessVersion,
    Statistic,
    Date,
    Provenance,
    Notes,
}

/// The first name of each is the card's own.
const NAMES: [(Field, &[&str]); 13] = [
    (
        Field::Model,
        &["model_id", "model", "model_name", "network"],
    ),
    (Field::Runtime, &["runtime", "framework", "runtime_name"]),
    (
        Field::RuntimeVersion,
        &["runtime_version", "framework_version"],
    ),
    (
        Field::Device,
        &["device", "device_name", "phone", "machine", "hardware"],
    ),
    (Field::Soc, &["soc", "chip", "chipset"]),
    (
        Field::Backend,
        &[
            "backend",
            "accelerator",
            "provider",
            "execution_provider",
            "ep",
            "compute_unit",
            "compute_units",
            "delegate",
        ],
    ),
    (
        Field::Precision,
        &["precision", "dtype", "quantization", "quantisation"],
    ),
    (Field::Harness, &["harness", "tool"]),
    (Field::HarnessVersion, &["harness_version", "tool_version"]),
    (Field::Statistic, &["statistic"]),
    (Field::Date, &["date", "day", "measured_on", "timestamp"]),
    (Field::Provenance, &["provenance"]),
    (Field::Notes, &["notes", "note", "comment", "comments"]),
];

impl Field {
    pub fn name(self) -> &'static str {
        let row = NAMES.iter().find(|(field, _)| *field == self);
        row.map_or("", |(_, names)| names[0])
    }

    /// The option that stands in for the column.
    pub fn flag(self) -> String {
        match self {
            Self::Backend => "--accelerator".into(),
            field => format!("--{}", field.name().replace('_', "-")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Field(Field),
    MedianLatency,
    MeanLatency,
    /// A latency that may be either.
    Latency,
    TokensPerSecond,
    PeakMemory,
    Runs,
    /// Kept in `metrics`, under this name.
    Other(String),
}

/// A unit, as its size in the card's own: milliseconds, MB, or tokens a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnUnit {
    Time(f64),
    Memory(f64),
    Rate,
}

impl ColumnUnit {
    pub fn named(text: &str) -> Option<Self> {
        Some(match &*words(text).join("_") {
            "ns" | "nanoseconds" => Self::Time(1e-6),
            "us" | "µs" | "μs" | "microseconds" => Self::Time(1e-3),
            "ms" | "msec" | "milliseconds" => Self::Time(1.0),
            "s" | "sec" | "secs" | "seconds" => Self::Time(1e3),
            "bytes" => Self::Memory(1.0 / 1024.0 / 1024.0),
            "kb" | "kib" => Self::Memory(1.0 / 1024.0),
            "mb" | "mib" => Self::Memory(1.0),
            "gb" | "gib" => Self::Memory(1024.0),
            "tps" => Self::Rate,
            text => {
                let (tokens, rest) = text.split_once('_')?;
                let is_second = ["s", "sec", "second"].contains(&rest.trim_start_matches("per_"));
                (["tokens", "token", "toks", "tok", "t"].contains(&tokens) && is_second)
                    .then_some(Self::Rate)?
            }
        })
    }

    /// Whether a cell could belong to a row of units below the header.
    pub fn is_heading(text: &str) -> bool {
        Self::named(text).is_some() || text == "-"
    }
}

/// Lower-case words, split at punctuation.
pub fn words(text: &str) -> Vec<String> {
    let pieces = text.split(|letter: char| !letter.is_alphanumeric());
    pieces
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// `peakMemMb` becomes `peak Mem Mb`.
fn without_humps(text: &str) -> String {
    let mut spaced = String::new();
    for letter in text.chars() {
        if letter.is_uppercase()
            && spaced.ends_with(|last: char| last.is_lowercase() || last.is_numeric())
        {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced
}

impl Role {
    /// The role of a heading, and the unit that it states.
    pub fn of(heading: &str) -> (Self, Option<ColumnUnit>) {
        if let Some(name) = heading.strip_prefix("metrics.") {
            return (Self::Other(name.to_owned()), None);
        }
        let known =
            Self::known(&words(heading)).or_else(|| Self::known(&words(&without_humps(heading))));
        known.unwrap_or_else(|| (Self::Other(words(heading).join("_")), None))
    }

    fn known(words: &[String]) -> Option<(Self, Option<ColumnUnit>)> {
        let whole = words.join("_");
        if let Some(&(field, _)) = NAMES.iter().find(|(_, names)| names.contains(&&*whole)) {
            return Some((Self::Field(field), None));
        }
        if ["runs", "iterations", "repeats", "samples"].contains(&&*whole) {
            return Some((Self::Runs, None));
        }
        // The unit is the longest ending that is one, and a row of units may have repeated it.
        let unit_at = |words: &[String]| {
            (words.len().saturating_sub(3)..words.len())
                .find_map(|at| Some((at, ColumnUnit::named(&words[at..].join(" "))?)))
        };
        let (mut rest, unit) =
            unit_at(words).map_or((words, None), |(at, unit)| (&words[..at], Some(unit)));
        if let Some((at, _)) = unit_at(rest).filter(|&(_, again)| Some(again) == unit) {
            rest = &rest[..at];
        }
        let has = |any: &[&str]| rest.iter().any(|word| any.contains(&&**word));
        let only = |groups: &[&[&str]]| {
            rest.iter()
                .all(|word| word == "in" || groups.concat().contains(&&**word))
        };
        let median = &["p50", "median"][..];
        let mean = &["avg", "average", "mean"][..];
        let latency = &["latency", "inference", "time"][..];
        let peak = &["peak", "max"][..];
        let memory = &["mem", "memory", "rss", "ram"][..];
        let is_time = matches!(unit, Some(ColumnUnit::Time(_)))
            || (unit.is_none() && has(&["latency", "p50"]));
        let kind_of_latency = || {
            if !is_time {
                return None;
            }
            if has(median) && only(&[latency, median]) {
                return Some(Self::MedianLatency);
            }
            if has(mean) && only(&[latency, mean]) {
                return Some(Self::MeanLatency);
            }
            (has(latency) && only(&[latency])).then_some(Self::Latency)
        };
        let role = match unit {
            Some(ColumnUnit::Rate) if only(&[&["decode", "generation", "speed", "throughput"]]) => {
                Self::TokensPerSecond
            }
            Some(ColumnUnit::Memory(_)) | None
                if has(peak) && has(memory) && only(&[peak, memory]) =>
            {
                Self::PeakMemory
            }
            _ => kind_of_latency()?,
        };
        Some((role, unit))
    }

    pub fn is_figure(&self) -> bool {
        !matches!(self, Self::Field(_) | Self::Runs | Self::Other(_))
    }
}
