//! CSV: one row for each result. An unknown value is an empty cell.

use crate::catalogue::{json_name, without_home_folders};
use crate::record::display::{shapes_in_words, tidy};
use crate::record::{Metric, Shown};
use crate::result::CellResult;

pub fn write(results: &[CellResult]) -> std::io::Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    if let Some(first) = results.first() {
        table.write_record(columns(first).into_iter().map(|(name, _)| name))?;
    }
    for result in results {
        let cells = columns(result).into_iter().map(|(_, value)| value);
        table.write_record(cells.map(Option::unwrap_or_default))?;
    }
    table.flush()?;
    Ok(String::from_utf8_lossy(table.get_ref()).into_owned())
}

/// Each column's name and value. New columns go last, since scripts may count them.
fn columns(it: &CellResult) -> Vec<(String, Option<String>)> {
    let (conditions, audit) = (&it.conditions, &it.audit);
    // `10` and `1e3` are masks, which a spreadsheet would read as numbers.
    let mask = |mask: &str| format!("0x{}", mask.trim_start_matches("0x"));
    let error = audit.error.as_deref().map(without_home_folders);
    let first = [
        ("model_id", text(&it.model.id)),
        ("device", text(&it.device.slug)),
        ("accelerator", plain(Some(conditions.accelerator))),
        ("signature", conditions.signature.as_deref().and_then(text)),
        ("prefill_tokens", plain(conditions.prefill_tokens)),
        ("decode_tokens", plain(conditions.decode_tokens)),
        ("context_length", plain(conditions.context_length)),
        ("threads", plain(conditions.threads)),
        ("affinity", conditions.affinity.as_deref().map(mask)),
        ("precision", conditions.precision.map(json_name)),
        ("cache", conditions.cache.map(json_name)),
        ("date", text(&it.date)),
        ("runtime", text(&it.setup.runtime)),
        ("runtime_version", text(&it.setup.version)),
        ("engine", it.setup.engine.as_deref().and_then(text)),
        ("artifact", text(&it.model.artifact)),
        ("measurement", it.measurement().and_then(|it| text(&it.id))),
        ("disclaimers", Some(it.disclaimers().join(", "))),
        ("verdict", plain(Some(it.verdict()))),
        (
            "failure_class",
            audit.failure_class.as_deref().and_then(text),
        ),
        ("error", error.as_deref().and_then(text)),
        ("full_delegation", plain(audit.full_delegation)),
        ("delegated_ops", plain(audit.delegated_ops)),
        ("total_ops", plain(audit.total_ops)),
        ("output_match", plain(audit.output_match())),
        ("samples", plain(it.headline().map(|(_, it)| it.samples))),
    ];
    let figures = Metric::shown_in(Shown::Trend).flat_map(|metric| {
        let estimate = it.figures.get(&metric);
        let interval = estimate.filter(|it| it.samples > 1);
        [
            ("", estimate.map(|it| it.median)),
            ("_low", interval.map(|it| it.low)),
            ("_high", interval.map(|it| it.high)),
        ]
        .map(|(end, value)| (format!("{}{end}", metric.name()), plain(value.map(tidy))))
    });
    let last = [
        ("backend", text(&it.backend)),
        (
            "shapes",
            shapes_in_words(&conditions.shapes)
                .as_deref()
                .and_then(text),
        ),
        ("gpu_api", conditions.gpu_api.map(json_name)),
        (
            "npu_power_mode",
            conditions.npu_power_mode.as_deref().and_then(text),
        ),
        ("browser", it.setup.browser.as_deref().and_then(text)),
        ("imported_figure", plain(Some(it.is_imported_figure()))),
    ];
    let quality = it
        .quality_figures()
        .map(|(name, value)| (name, plain(value.map(tidy))));
    let owned = |(name, value): (&str, _)| (name.to_owned(), value);
    let all = first.into_iter().map(owned).chain(figures);
    all.chain(last.into_iter().chain(quality).map(owned))
        .collect()
}

fn plain(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

/// A leading apostrophe keeps a spreadsheet from taking text for a formula or a number.
fn text(text: &str) -> Option<String> {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(char::is_control);
    let is_number = text.parse().is_ok_and(f64::is_finite);
    Some(if is_formula || is_number {
        format!("'{text}")
    } else {
        text.to_owned()
    })
}
