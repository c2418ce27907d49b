//! What must be said of a published run, and has no field in the format. Each mark is a number in
//! the run's `metrics`: 1 if it applies, and otherwise left out.

use crate::record::{Measurement, OutputCheck};

const OUTPUT_UNSETTLED: &str = "output_unsettled";
const SOFTWARE_GPU: &str = "software_gpu";
const STAND_IN: &str = "stand_in";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// The format's `output_match` is null both for this and for an output that was not checked.
    pub is_unsettled: bool,
    pub is_software_gpu: bool,
    pub is_mock: bool,
}

impl Marks {
    pub fn of(measurement: &Measurement) -> Self {
        let audit = &measurement.audit;
        Self {
            is_unsettled: audit.output_check() == OutputCheck::Unsettled,
            is_software_gpu: audit.gpu_adapter.as_ref().is_some_and(|gpu| gpu.software),
            is_mock: measurement.device.is_mock,
        }
    }

    /// Whether an entry of `metrics` is a mark, and so neither a figure nor a setting.
    pub fn is_mark(name: &str) -> bool {
        [OUTPUT_UNSETTLED, SOFTWARE_GPU, STAND_IN].contains(&name)
    }

    /// The names of the marks that apply.
    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        let all = [
            self.is_unsettled.then_some(OUTPUT_UNSETTLED),
            self.is_software_gpu.then_some(SOFTWARE_GPU),
            self.is_mock.then_some(STAND_IN),
        ];
        all.into_iter().flatten()
    }

    /// `metric` gives an entry of a run's `metrics`, and `device` is the run's name for its device.
    pub(super) fn read(metric: impl Fn(&str) -> Option<f64>, device: &str) -> Self {
        let applies = |name| metric(name) == Some(1.0);
        let stated = Self {
            is_unsettled: applies(OUTPUT_UNSETTLED),
            is_software_gpu: applies(SOFTWARE_GPU),
            is_mock: applies(STAND_IN),
        };
        if stated == Self::default() {
            return Self::in_device_name(device);
        }
        stated
    }

    /// Release 0.2 stated the marks only in the device's name, and a card's `browser` block has no
    /// other place for them. These words are stored, so they do not follow the wording of the pages.
    pub fn in_device_name(name: &str) -> Self {
        Self {
            is_software_gpu: name.contains("software GPU"),
            is_mock: name.contains("stand-in device"),
            ..Self::default()
        }
    }
}
