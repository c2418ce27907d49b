//! A table of results, with a column for each figure that some row has.

use crate::record::Metric;
use crate::report::entry::{COLUMNS, Entry, Figure};

/// What tells the rows apart.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    Model,
    Device,
}

pub struct Table<'a> {
    pub subject: Subject,
    pub metrics: Vec<Metric>,
    pub entries: Vec<&'a Entry<'a>>,
}

impl<'a> Table<'a> {
    pub fn of(subject: Subject, entries: Vec<&'a Entry<'a>>) -> Self {
        let is_filled =
            |&metric: &Metric| entries.iter().any(|entry| entry.column(metric).is_some());
        let metrics = COLUMNS.into_iter().filter(is_filled).collect();
        Self {
            subject,
            metrics,
            entries,
        }
    }

    pub fn name_of(&self, entry: &Entry<'a>) -> &'a str {
        match self.subject {
            Subject::Model => entry.model,
            Subject::Device => entry.environment.device_name,
        }
    }

    pub fn detail_of(&self, entry: &'a Entry<'a>) -> Option<&'a str> {
        match self.subject {
            Subject::Model => entry.quantization,
            Subject::Device => entry.soc(),
        }
    }

    pub fn figure(&self, entry: &Entry, metric: &Metric) -> Option<Figure> {
        Some(Figure {
            metric: *metric,
            estimate: entry.column(*metric)?,
        })
    }
}
