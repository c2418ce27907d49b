//! The page of one `bench run`.

use askama::Template;

use super::table::{Subject, Table};
use super::{Frame, Reach};
use crate::record::display::counted;
use crate::report::entry::{Entry, grouped};

#[derive(Template)]
#[template(path = "sitting.html", whitespace = "minimize")]
pub struct SittingPage<'a> {
    frame: Frame<'a>,
    date: &'a str,
    entries: Vec<&'a Entry<'a>>,
    /// One for each device and runtime, since the runtimes give different figures.
    tables: Vec<(String, Table<'a>)>,
    advice: Vec<(&'a Entry<'a>, &'a str)>,
}

impl<'a> SittingPage<'a> {
    pub fn new(frame: Frame<'a>, mut entries: Vec<&'a Entry<'a>>) -> Self {
        entries.sort_by_cached_key(|&entry| entry.row_order());
        let by_device = grouped(entries.iter().copied(), |entry| {
            (entry.device, entry.environment.runtime)
        });
        let tables = by_device.into_values().map(|entries| {
            let heading = [
                Some(entries[0].environment.device_name),
                entries[0].soc(),
                Some(entries[0].environment.runtime.label()),
            ];
            let heading: Vec<_> = heading.into_iter().flatten().collect();
            (heading.join(" · "), Table::of(Subject::Model, entries))
        });
        let advice = entries.iter().filter_map(|&entry| {
            Some((
                entry,
                entry
                    .audit
                    .advice
                    .as_deref()
                    .or(entry.audit.error.as_deref())?,
            ))
        });
        Self {
            frame,
            date: entries
                .iter()
                .map(|entry| entry.date)
                .min()
                .unwrap_or_default(),
            tables: tables.collect(),
            advice: advice.collect(),
            entries,
        }
    }
}
