//! Counts the values that lie outside the range of a quantised input.

use anyhow::{Result, ensure};

use super::{Encoding, PortSpec};
use crate::record::display::number;

/// Calibration leaves out the tails of the data, so some clipping is normal. Data is on another
/// scale if most of it is clipped, or if more than a few outliers lie many ranges away.
const MAX_CLIPPED_SHARE: f64 = 0.5;
const MAX_FAR_SHARE: f64 = 0.01;
const FAR_IN_RANGES: f64 = 10.0;

#[derive(Default)]
pub struct Clipping {
    values: u64,
    clipped: u64,
    far: u64,
    /// The minimum and maximum of all values.
    extremes: Option<(f64, f64)>,
}

impl Clipping {
    pub fn add(&mut self, values: &[f64], encoding: Encoding) {
        let (Some((low, high)), Some((step, _))) =
            (encoding.quantized_range(), encoding.quantization)
        else {
            return;
        };
        self.values += values.len() as u64;
        for &value in values {
            let excess = (low - value).max(value - high);
            // A range from -1 ends one step short of 1.
            self.clipped += u64::from(excess > 1.5 * f64::from(step));
            self.far += u64::from(excess > FAR_IN_RANGES * (high - low));
            let (least, most) = self.extremes.unwrap_or((value, value));
            self.extremes = Some((least.min(value), most.max(value)));
        }
    }

    /// Any figure from such data would describe the clipping, and not the model.
    pub fn refuse_another_scale(&self, port: &PortSpec) -> Result<()> {
        let exceeds = |count: u64, share: f64| count as f64 > share * self.values as f64;
        ensure!(
            !exceeds(self.clipped, MAX_CLIPPED_SHARE) && !exceeds(self.far, MAX_FAR_SHARE),
            "{}; scale the values as the model expects them, or clip them yourself",
            self.describe(port, "would be clipped").unwrap_or_default()
        );
        Ok(())
    }

    pub fn note(&self, port: &PortSpec) -> Option<String> {
        self.describe(port, "were clipped")
    }

    fn describe(&self, port: &PortSpec, fate: &str) -> Option<String> {
        if self.clipped == 0 {
            return None;
        }
        let (low, high) = port.encoding.quantized_range()?;
        let (least, most) = self.extremes?;
        Some(format!(
            "the quantised input {:?} takes the range from {} to {}, but its values go from {} to {}, so {}% of them {fate}",
            port.name,
            number(low),
            number(high),
            number(least),
            number(most),
            number(100.0 * self.clipped as f64 / self.values as f64)
        ))
    }
}
