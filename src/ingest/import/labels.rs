//! What a record needs and a log or a table may not say.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Result, anyhow};

use crate::catalogue::{Basis, Date, ModelId};
use crate::ingest::table::Field;
use crate::parse::Facts;
use crate::record::Accelerator;

/// Each field is the value of the flag of that name.
pub struct Labels {
    pub model_id: Option<String>,
    pub device: Option<String>,
    pub accelerator: Option<Accelerator>,
    pub runtime_version: Option<String>,
    pub date: Option<String>,
    /// The runtime behind a table's figures.
    pub runtime: Option<String>,
    pub provenance: Basis,
}

impl Labels {
    pub(super) fn date_of(&self, facts: &Facts) -> Result<Option<Date>> {
        let stamped = facts.stated.date.map(|date| date.to_string());
        let Some(text) = self.date.as_ref().or(stamped.as_ref()) else {
            return Ok(None);
        };
        let date = checked("--date", text)?;
        text.parse::<jiff::civil::Date>()
            .map_err(|_| anyhow!("--date: {text} is not a day of the calendar"))?;
        Ok(Some(date))
    }

    /// The values for the cells that a table leaves empty.
    pub(super) fn for_table(&self) -> Result<BTreeMap<Field, String>> {
        if let Some(id) = &self.model_id {
            checked::<ModelId>("--model-id", id)?;
        }
        let given = [
            (Field::Model, self.model_id.as_deref()),
            (Field::Device, self.device.as_deref()),
            (Field::Backend, self.accelerator.map(Accelerator::name)),
            (Field::RuntimeVersion, self.runtime_version.as_deref()),
            (Field::Date, self.date.as_deref()),
            (Field::Runtime, self.runtime.as_deref()),
            (Field::Provenance, Some(self.provenance.name())),
        ];
        let known = |(field, text): (Field, Option<&str>)| Some((field, text?.to_owned()));
        Ok(given.into_iter().filter_map(known).collect())
    }
}

/// A flag's value as one of the published format's kinds of text.
pub(super) fn checked<T: FromStr<Err = String>>(flag: &str, text: &str) -> Result<T> {
    text.parse().map_err(|cause| anyhow!("{flag}: {cause}"))
}
