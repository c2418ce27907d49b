// How often a pass is repeated. This is the method of src/runner/timing.rs, and a test holds the
// constants of the two files equal.

import { report, throwIfFailed } from "./host.js";

const WARM_UP_SECONDS = 2.0;
const SETTLED_WITHIN = 0.02;
const SLOW_MODEL_SECONDS = 2.0;
const INTERVALS = 60.0;

/** A browser optimises hot code in the background, so an early plateau is not the final speed. */
const LEAST_WARM_UP_SECONDS = WARM_UP_SECONDS / 2;

/** @typedef {{ window: number, fewest: number, wanted: number }} Counts */

/**
 * @template T
 * @param {() => Promise<T>} work
 */
export async function timed(work) {
  const started = performance.now();
  const result = await work();
  const seconds = (performance.now() - started) / 1e3;
  throwIfFailed();
  return { seconds, result };
}

/**
 * Repeats `pass` until it gets no faster, and then for at least `seconds` and until `counts` are
 * met. Gives the passes after the warm-up.
 * @template {{ seconds: number }} Pass
 * @param {Counts} counts
 * @param {number} seconds
 * @param {() => Promise<Pass>} pass
 */
export async function measure(counts, seconds, pass) {
  report.settled = await warmUp(counts, pass);
  const passes = [];
  let spent = 0;
  while (
    passes.length < counts.fewest ||
    spent < seconds ||
    (passes.length < counts.wanted && spent < SLOW_MODEL_SECONDS)
  ) {
    const done = await pass();
    spent += done.seconds;
    passes.push(done);
  }
  return passes;
}

/**
 * Gives null if too few passes fit in the budget to tell whether the latency has settled.
 * @param {Counts} counts
 * @param {() => Promise<{ seconds: number }>} pass
 */
async function warmUp(counts, pass) {
  const window = [];
  let spent = 0;
  let previous = null;
  let settled = null;
  while (spent < (settled ? LEAST_WARM_UP_SECONDS : WARM_UP_SECONDS)) {
    const { seconds } = await pass();
    spent += seconds;
    if (window.push(seconds) === counts.window) {
      const median = quantile(window.splice(0), 0.5);
      settled = previous === null ? null : median >= previous * (1 - SETTLED_WITHIN);
      previous = median;
    }
  }
  return settled;
}

/**
 * Works for `seconds`, and reports the rate of each interval. The units are inferences or tokens.
 * @param {number} seconds
 * @param {() => Promise<{ seconds: number, units: number, unitSeconds: number }>} pass
 */
export async function sustain(seconds, pass) {
  report.rates = [];
  report.sustained_units = 0;
  for (let now = 0; now < seconds; ) {
    let units = 0;
    let unitSeconds = 0;
    for (const end = now + seconds / INTERVALS; now < end; ) {
      const work = await pass();
      now += work.seconds;
      units += work.units;
      unitSeconds += work.unitSeconds;
    }
    report.rates.push([now, units / unitSeconds]);
    report.sustained_units += units;
  }
}

/**
 * Interpolates between the nearest ranks.
 * @param {number[]} values
 * @param {number} share
 */
export function quantile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  const rank = share * (sorted.length - 1);
  const [below, above] = [sorted[Math.floor(rank)], sorted[Math.ceil(rank)]];
  return below + (above - below) * (rank % 1);
}
