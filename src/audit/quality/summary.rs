//! Quality figures in words, the same in the terminal and on the site.

use crate::record::display::number;
use crate::record::{OutputQuality, Quality};

/// The output with the lowest cosine. One that has none is the worst.
fn worst(outputs: &[OutputQuality]) -> Option<&OutputQuality> {
    let cosine = |output: &OutputQuality| output.cosine.unwrap_or(f64::NEG_INFINITY);
    (outputs.iter()).min_by(|left, right| cosine(left).total_cmp(&cosine(right)))
}

/// Rounded down, so that only identical directions show as 1.
pub fn cosine(value: f64) -> String {
    format!("{:.5}", (value * 1e5 + 1e-6).floor() / 1e5)
}

/// A percentage with one decimal. Only all is `100.0%`.
pub fn share(value: f64) -> String {
    let value = if value < 1.0 { value.min(0.999) } else { value };
    format!("{:.1}%", 100.0 * value)
}

/// `cosine 0.99981, SQNR 34.2 dB, max difference 0.0123, top-1 agreement 99.0%`
pub fn describe(output: &OutputQuality) -> String {
    let figures = [
        (output.cosine).map(|value| format!("cosine {}", cosine(value))),
        output.sqnr_db.map(|value| format!("SQNR {value:.1} dB")),
        (output.max_abs_diff).map(|value| format!("max difference {}", number(value))),
        (output.top1_agreement).map(|value| format!("top-1 agreement {}", share(value))),
    ];
    match output.max_abs_diff {
        Some(0.0) => "identical".to_owned(),
        Some(_) => Vec::from_iter(figures.into_iter().flatten()).join(", "),
        None => "no figures, since the sizes differ or one side is not finite".to_owned(),
    }
}

/// On the new side of `--against`: how far it agrees with the base, and whether rounding explains it.
pub fn agreement_with_base(quality: &Quality) -> Option<(String, bool)> {
    let base = quality.base.as_ref()?;
    let name = &base.name;
    if let Some(why) = &base.not_compared_because {
        let sentence = format!("the outputs were not compared with those of {name}: {why}");
        return Some((sentence, false));
    }
    let change = |label, old: Option<f64>, new: Option<f64>, show: fn(f64) -> String| {
        Some(format!("{label} {} before, {} now", show(old?), show(new?)))
    };
    let rounded = |value: f64| format!("{value:.2}");
    let figures = [
        worst(&base.outputs).map(|output| format!("output {}: {}", output.name, describe(output))),
        change("accuracy", base.accuracy, quality.accuracy, share),
        change("perplexity", base.perplexity, quality.perplexity, rounded),
        (base.same_replies).map(|same| format!("{} of the replies are the same", share(same))),
    ];
    let figures = Vec::from_iter(figures.into_iter().flatten()).join("; ");
    let agree = base.is_within_rounding;
    let verb = if agree { "agree with" } else { "DIFFER from" };
    let sentence = format!("the outputs {verb} those of {name} ({figures})");
    Some((sentence, agree))
}
