//! What a reader must know about a cell's samples before trusting their median.

use crate::model::{Format, Model};
use crate::record::display::counted;
use crate::record::{Accelerator, CacheState, Conditions, Metric, Sample};

pub fn of(samples: &[Sample], conditions: &Conditions, model: &Model) -> Vec<String> {
    let kept: Vec<_> = samples.iter().filter(|sample| !sample.discarded).collect();
    let mut caveats = Vec::new();
    let throttled = Vec::from_iter(kept.iter().flat_map(|sample| &sample.throttled));
    if let Some(reason) = throttled.first() {
        let count = counted(throttled.len(), "sample");
        caveats.push(format!(
            "{count} ran on a device that was held back: {reason}"
        ));
    }
    if conditions.accelerator == Accelerator::Cpu {
        caveats.extend(super::cooling::cap_caveat(&kept));
    }
    caveats.extend(super::cooling::disturbance_caveats(&kept));
    let has_memory = kept
        .iter()
        .any(|sample| sample.figures.contains_key(&Metric::PeakMemMb));
    if model.format() == Format::Litertlm
        && conditions.cache == Some(CacheState::Disabled)
        && has_memory
    {
        caveats.push("the peak memory is that of a start without caches, which can be several times that of an app's later starts; those need --repeats 2 or more".to_owned());
    }
    // In one launch, noise alone can look like a fall.
    let falling = kept.iter().filter(|sample| sample.settled == Some(false));
    if falling.count() * 2 > kept.len() {
        caveats.push("the latency was still falling when the warm-up's time ran out".to_owned());
    }
    let own = model.context();
    if let (Some(cache), Some(asked), false) = (own.cache, conditions.context_length, own.resizable)
        && asked < cache
        && own.length() != Some(asked)
    {
        caveats.push(format!("the model's cache is fixed at {cache} tokens, so a context of {asked} limits the tokens but saves no work"));
    }
    let decoded = |sample: &&Sample| sample.figures.get(&Metric::DecodeTokens).copied();
    let produced = kept.iter().filter_map(decoded).reduce(f64::min);
    if let Some((produced, asked)) = produced.zip(conditions.decode_tokens)
        && produced < f64::from(asked)
    {
        caveats.push(format!(
            "{produced} of the {asked} tokens asked for were decoded; the rate is of those"
        ));
    }
    caveats
}
