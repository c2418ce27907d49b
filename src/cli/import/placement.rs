//! `bench import` of ONNX Runtime's log: where its nodes ran, for a model's card.

use std::str::FromStr;

use anyhow::Context;

use super::{LogArgs, checked};
use crate::audit::{imported, kept};
use crate::parse::Facts;
use crate::record::FORMAT_VERSION;
use crate::record::published::Basis;
use crate::store::CrossRuntimeRows;

/// One row for each session.
pub fn rows(
    sessions: &[Facts],
    args: &LogArgs,
    provenance: Basis,
) -> anyhow::Result<CrossRuntimeRows> {
    let row = |facts| {
        let reading = kept::of_process(facts, args.accelerator, None)?;
        let backend = checked("--accelerator", reading.conditions.accelerator.name())?;
        let device = needed("--device", args.device.as_deref())?;
        let date = needed("--date", args.date_of(facts).as_deref())?;
        let version = args.runtime_version.as_deref();
        anyhow::Ok(imported::placement_row(
            reading, device, backend, date, version, provenance,
        ))
    };
    Ok(CrossRuntimeRows {
        format_version: FORMAT_VERSION,
        rows: sessions.iter().map(row).collect::<Result<_, _>>()?,
        model_id: needed("--model-id", args.model_id.as_deref())?,
    })
}

fn needed<T: FromStr<Err = String>>(flag: &str, given: Option<&str>) -> anyhow::Result<T> {
    let text = given.with_context(|| format!("the log does not say enough; give {flag}"))?;
    checked(flag, text)
}
