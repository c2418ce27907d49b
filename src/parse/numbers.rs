//! Numbers and durations as the runtime prints them.

use crate::record::display::tidy;

/// The count that `text` starts with, and the rest.
pub fn count(text: &str) -> Option<(u32, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    Some((text[..digits].parse().ok()?, &text[digits..]))
}

/// The count that follows the first `label` in `text`.
pub fn count_after(text: &str, label: &str) -> Option<u32> {
    Some(count(text.split_once(label)?.1.trim_ascii_start())?.0)
}

/// The finite, unsigned number that `text` starts with, and the rest.
pub fn number(text: &str) -> Option<(f64, &str)> {
    let plain = text
        .bytes()
        .take_while(|byte| byte.is_ascii_digit() || *byte == b'.')
        .count();
    let mut length = text[..plain].trim_end_matches('.').len();
    if let [b'e' | b'E', b'+' | b'-', digits @ ..] = &text.as_bytes()[length..] {
        length += 2 + digits
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
    }
    let value: f64 = text[..length].parse().ok()?;
    // In `1,234.5` or `12,5` the digits before the comma are not the number.
    let goes_on = matches!(text.as_bytes()[length..], [b',', b'0'..=b'9', ..]);
    (value.is_finite() && !goes_on).then_some((value, &text[length..]))
}

/// The number that follows the first `label` in `text`.
pub fn number_after(text: &str, label: &str) -> Option<f64> {
    Some(number(text.split_once(label)?.1.trim_ascii_start())?.0)
}

/// The number that `text` starts with, if `unit` follows it. A line cut off mid-number has none.
pub fn quantity(text: &str, unit: &str) -> Option<f64> {
    let (value, rest) = number(text)?;
    rest.trim_ascii_start().starts_with(unit).then_some(value)
}

/// A duration such as `1.5 s`, `228.9us` or `1m2.5s`, in milliseconds.
pub fn milliseconds(mut text: &str) -> Option<f64> {
    let mut total = None;
    while let Some((value, rest)) = number(text) {
        let rest = rest.trim_ascii_start();
        let unit = rest.split(|letter: char| !letter.is_alphabetic()).next()?;
        let part = match unit {
            "ns" => value / 1e6,
            "us" | "µs" | "microseconds" => value / 1e3,
            "ms" => value,
            "s" => value * 1e3,
            "m" => value * 60e3,
            "h" => value * 3600e3,
            _ => return None,
        };
        total = Some(total.unwrap_or(0.0) + part);
        text = &rest[unit.len()..];
    }
    total.map(tidy).filter(|total| total.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_of_every_unit() {
        for (text, expected) in [
            ("1.09 s", Some(1090.0)),
            ("228.923us, 1 tokens", Some(0.228923)),
            ("1m2.5s duration.", Some(62_500.0)),
            ("1h1m", Some(3_660_000.0)),
            ("2.20029e+06 microseconds", Some(2200.29)),
            ("500ns", Some(0.0005)),
            ("12.5", None),
            ("12,5 ms", None),
            ("1e+999 ms", None),
        ] {
            assert_eq!(milliseconds(text), expected, "{text}");
        }
    }
}
