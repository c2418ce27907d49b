//! CSV: one row for each result. An unknown value is an empty cell.

use super::TRACKED;
use crate::record::Measurement;
use crate::record::published::{json_name, tidy, without_home_folders};

type Column = (&'static str, fn(&Measurement) -> Option<String>);

const COLUMNS: [Column; 26] = [
    ("model_id", |cell| text(&cell.model.id)),
    ("device", |cell| text(&cell.device.slug)),
    ("accelerator", |cell| {
        plain(Some(cell.conditions.accelerator))
    }),
    ("signature", |cell| {
        text(cell.conditions.signature.as_ref()?)
    }),
    ("prefill_tokens", |cell| {
        plain(cell.conditions.prefill_tokens)
    }),
    ("decode_tokens", |cell| plain(cell.conditions.decode_tokens)),
    ("context_length", |cell| {
        plain(cell.conditions.context_length)
    }),
    ("threads", |cell| plain(cell.conditions.threads)),
    // `10` and `1e3` are masks, which a spreadsheet would read as numbers.
    ("affinity", |cell| {
        Some(format!(
            "0x{}",
            cell.conditions.affinity.as_ref()?.trim_start_matches("0x")
        ))
    }),
    ("precision", |cell| cell.conditions.precision.map(json_name)),
    ("cache", |cell| cell.conditions.cache.map(json_name)),
    ("date", |cell| text(&cell.date)),
    ("runtime", |cell| Some(json_name(cell.engine.runtime))),
    ("runtime_version", |cell| text(&cell.engine.runtime_version)),
    ("engine", |cell| text(&cell.engine.name)),
    ("artifact", |cell| text(&cell.model.artifact)),
    ("measurement", |cell| text(&cell.id)),
    ("disclaimers", |cell| Some(cell.disclaimers().join(", "))),
    ("verdict", |cell| plain(Some(cell.verdict()))),
    ("failure_class", |cell| {
        text(cell.audit.failure_class.as_ref()?)
    }),
    ("error", |cell| {
        text(&without_home_folders(cell.audit.error.as_ref()?))
    }),
    ("full_delegation", |cell| plain(cell.audit.full_delegation)),
    ("delegated_ops", |cell| plain(cell.audit.delegated_ops)),
    ("total_ops", |cell| plain(cell.audit.total_ops)),
    ("output_match", |cell| {
        plain(Some(cell.audit.parity.as_ref()?.output_match))
    }),
    ("samples", |cell| plain(Some(cell.headline()?.1.samples))),
];

pub fn write(results: &[&Measurement]) -> std::io::Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    let figures = TRACKED
        .into_iter()
        .flat_map(|metric| ["", "_low", "_high"].map(|end| json_name(metric) + end));
    table.write_record(
        COLUMNS
            .iter()
            .map(|(name, _)| (*name).to_owned())
            .chain(figures),
    )?;
    for result in results {
        let figures = TRACKED.into_iter().flat_map(|metric| {
            let estimate = result.estimate(metric);
            let spread = estimate.filter(|estimate| estimate.samples > 1);
            [
                estimate.map(|it| it.median),
                spread.map(|it| it.low),
                spread.map(|it| it.high),
            ]
            .map(|value| plain(value.map(tidy)))
        });
        let cells = COLUMNS.iter().map(|(_, read)| read(result)).chain(figures);
        table.write_record(cells.map(Option::unwrap_or_default))?;
    }
    table.flush()?;
    Ok(String::from_utf8_lossy(table.get_ref()).into_owned())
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
