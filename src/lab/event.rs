//! The events that the lab reports while it works.

use std::time::Duration;

use crate::device::StageEvent;
use crate::plan::Cell;
use crate::record::Measurement;

pub trait Listener: Sync {
    /// `device` is the name that the user gave it.
    fn on_event(&self, device: &str, event: Event);
}

pub enum Event<'a> {
    /// Another process holds the device.
    Queued,
    Downloading {
        what: &'a str,
        received: u64,
        expected: u64,
    },
    /// `step` is cargo's latest line.
    BuildingRunner {
        step: &'a str,
    },
    /// A launch was spoilt from outside, and its result is dropped.
    Disturbed {
        reason: &'a str,
    },
    Staging(StageEvent),
    Cooling {
        reason: &'a str,
        left: Duration,
    },
    /// `step` is `sample 2 of 6`, `reference on the CPU`, …
    Launching {
        cell: &'a Cell,
        step: &'a str,
    },
    /// Something about a cell that is worth a line of its own.
    Note {
        cell: &'a Cell,
        text: &'a str,
    },
    Lost {
        reason: &'a str,
        limit: Duration,
    },
    Measured {
        cell: &'a Cell,
        measurement: &'a Measurement,
    },
    Done,
}
