//! CSV: one row for each result. An unknown value is an empty cell.

use crate::catalogue::without_home_folders;
use crate::record::display::tidy;
use crate::record::shapes_in_words;
use crate::record::{Metric, Shown};
use crate::result::CellResult;

/// The figures whose columns lie in the middle of the table. Any others follow at its end.
const FIRST_METRICS: [Metric; 9] = [
    Metric::LatencyP50Ms,
    Metric::LatencyP90Ms,
    Metric::LatencyAvgMs,
    Metric::PrefillTokensPerS,
    Metric::DecodeTokensPerS,
    Metric::TtftMs,
    Metric::InitColdMs,
    Metric::InitWarmMs,
    Metric::PeakMemMb,
];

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
    let conditions = &it.conditions;
    let audit = &it.audit;
    let setup = &it.setup;
    // `10` and `1e3` are masks, which a spreadsheet would read as numbers.
    let mask = |mask: &str| format!("0x{}", mask.trim_start_matches("0x"));
    let error = audit.error.as_deref().map(without_home_folders);
    let if_known = |value: &Option<String>| text(value.as_deref()?);
    let mut columns = Vec::new();
    let mut add = |name: &str, value| columns.push((name.to_owned(), value));
    add("model_id", text(&it.model.id));
    add("device", text(&it.device.slug));
    add("accelerator", plain(Some(conditions.accelerator)));
    add("signature", if_known(&conditions.signature));
    add("prefill_tokens", plain(conditions.prefill_tokens));
    add("decode_tokens", plain(conditions.decode_tokens));
    add("context_length", plain(conditions.context_length));
    add("threads", plain(conditions.threads));
    add("affinity", conditions.affinity.as_deref().map(mask));
    add("precision", plain(conditions.precision.map(|it| it.name())));
    add("cache", plain(conditions.cache));
    add("date", text(&it.date));
    add("runtime", text(&setup.runtime));
    add("runtime_version", text(&setup.version));
    add("engine", if_known(&setup.engine));
    add("artifact", text(&it.model.artifact));
    add("measurement", it.measurement().and_then(|it| text(&it.id)));
    add("disclaimers", Some(it.disclaimers().join(", ")));
    add("verdict", plain(Some(it.verdict())));
    add("failure_class", if_known(&audit.failure_class));
    add("error", if_known(&error));
    add("full_delegation", plain(audit.full_delegation));
    add("delegated_ops", plain(audit.delegated_ops));
    add("total_ops", plain(audit.total_ops));
    add("output_match", plain(audit.output_check().output_match()));
    add("samples", plain(it.headline().map(|(_, it)| it.samples)));
    for (name, value) in FIRST_METRICS.iter().flat_map(|&metric| figure(it, metric)) {
        add(&name, value);
    }
    add("backend", text(&it.backend));
    add("shapes", if_known(&shapes_in_words(&conditions.shapes)));
    add("gpu_api", plain(conditions.gpu_api));
    add("npu_power_mode", if_known(&conditions.npu_power_mode));
    add("browser", if_known(&setup.browser));
    add("imported_figure", plain(Some(it.is_imported_figure())));
    for (name, value) in it.quality_figures() {
        add(name, number(value));
    }
    add("output_check", plain(Some(audit.output_check().name())));
    let reason = audit.output_check_reason.as_deref();
    add(
        "output_check_reason",
        if_known(&reason.map(without_home_folders)),
    );
    add("conditions", text(&conditions.phrases().join(", ")));
    for metric in Metric::shown_in(Shown::Trend).filter(|it| !FIRST_METRICS.contains(it)) {
        columns.extend(figure(it, metric));
    }
    columns
}

/// The columns of a figure's median and interval.
fn figure(result: &CellResult, metric: Metric) -> [(String, Option<String>); 3] {
    let name = metric.name();
    let estimate = result.figures.get(&metric);
    let range = estimate.filter(|it| it.samples > 1);
    [
        (name.to_owned(), number(estimate.map(|it| it.median))),
        (format!("{name}_low"), number(range.map(|it| it.low))),
        (format!("{name}_high"), number(range.map(|it| it.high))),
    ]
}

fn number(value: Option<f64>) -> Option<String> {
    plain(value.map(tidy))
}

fn plain(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

/// A leading apostrophe keeps a spreadsheet from taking text for a formula or a number.
fn text(text: &str) -> Option<String> {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(char::is_control);
    let is_number = text.parse().is_ok_and(f64::is_finite);
    let apostrophe = if is_formula || is_number { "'" } else { "" };
    Some(format!("{apostrophe}{text}"))
}
