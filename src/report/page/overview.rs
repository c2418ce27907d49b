//! The overview: models against device and accelerator.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use askama::Template;

use super::matrix::{self, Places, Row};
use super::{Frame, Reach};
use crate::record::Accelerator;
use crate::record::display::{counted, number};
use crate::report::address;
use crate::report::badge::{Badge, tally};
use crate::report::change::{Tone, Transition};
use crate::report::device::Device;
use crate::report::site::Site;
use crate::result::CellResult;

/// A cell with more results links to the model's page for the rest.
const MAX_IN_A_CELL: usize = 4;

#[derive(Template)]
#[template(path = "overview.html", whitespace = "minimize")]
pub struct Overview<'a> {
    frame: Frame<'a>,
    devices: &'a [Device<'a>],
    rows: Vec<Row<'a>>,
    places: Places<'a>,
    tally: Vec<(Badge, usize)>,
    latest: Option<&'a CellResult>,
    /// Each current result that follows an earlier one and differs from it.
    changes: Vec<&'a Transition<'a>>,
    repeated: usize,
    unreadable: &'a [String],
    has_comparison: bool,
}

impl<'a> Overview<'a> {
    pub fn new(frame: Frame<'a>, site: &'a Site<'a>, has_comparison: bool) -> Self {
        let models = &site.models;
        let devices = &site.devices;
        let histories = models.iter().flat_map(|model| &model.histories);
        let mut changes = Vec::from_iter(histories.filter_map(|steps| steps.last()));
        let repeated = changes.len();
        changes.retain(|step| step.is_news());
        changes.sort_by_key(|step| (step.tone(), Reverse(&step.result.date)));
        Self {
            frame,
            devices,
            rows: Vec::from_iter(models.iter().map(|model| Row::new(model, devices))),
            places: matrix::places(devices),
            tally: tally(&site.current),
            latest: site.current.iter().copied().max_by_key(|it| it.moment()),
            changes,
            repeated,
            unreadable: &site.unreadable,
            has_comparison,
        }
    }

    fn width(&self) -> usize {
        self.devices.iter().map(|it| it.accelerators.len()).sum()
    }

    fn accelerators(&self) -> BTreeSet<&Accelerator> {
        BTreeSet::from_iter(self.devices.iter().flat_map(|device| &device.accelerators))
    }

    /// Each choice of the verdict filter, and how many results it selects.
    fn verdict_filters(&self) -> Vec<(&'static str, usize)> {
        let mut filters = Vec::<(&str, usize)>::new();
        for &(badge, count) in &self.tally {
            for words in badge.filters() {
                match filters.iter_mut().find(|(known, _)| *known == words) {
                    Some((_, total)) => *total += count,
                    None => filters.push((words, count)),
                }
            }
        }
        filters
    }

    fn summary_of_changes(&self) -> String {
        if self.repeated == 0 {
            return "No result has been measured twice under the same conditions yet.".into();
        }
        let count = |tone| self.changes.iter().filter(|it| it.tone() == tone).count();
        let unsettled = match count(Tone::Unsettled) {
            0 => String::new(),
            count => format!(" The output of {count} is unsettled."),
        };
        format!(
            "Of {} measured again under the same conditions, {} got worse and {} better.{unsettled} \
             A change in speed counts only where the samples show it.",
            counted(self.repeated, "result"),
            count(Tone::Worse),
            count(Tone::Better),
        )
    }
}
