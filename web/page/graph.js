// Runs one signature of a .tflite model, or an .onnx graph.

/** @import { GraphRuntime, GraphTask, PageJob, Session } from "./types" */

import { conclude, download, enter, note, report, request } from "./host.js";
import { measure, quantile, sustain, timed } from "./timing.js";

const COUNTS = { window: 5, fewest: 3, wanted: 50 };

/**
 * @param {PageJob} page
 * @param {GraphTask} task
 * @param {GraphRuntime} loadRuntime
 */
export async function runGraph(page, task, loadRuntime) {
  const compile = await loadRuntime(page, task);
  await enter("load");
  const model = await download("model");
  await enter("compile");
  const compiled = await timed(() => compile(model));
  const session = compiled.result;
  report.init_ms = compiled.seconds * 1e3;

  await enter("invoke");
  // Outputs are saved before any repeat, so that a model with state gives the same at any effort.
  const samples = task.outputs === null ? 1 : task.samples;
  for (let sample = 0; sample < samples; sample++) {
    await feed(session, sample);
    const { seconds, result } = await timed(session.infer);
    if (sample === 0) note("first_inference_ms", seconds * 1e3);
    if (task.outputs !== null) await saveOutputs(page, result);
  }

  const { effort } = page.job;
  const pass = async () => ({ seconds: (await timed(session.infer)).seconds });
  if (effort !== "once" && samples > 1) await feed(session, 0);
  if (effort !== "once" && "timed" in effort) {
    const passes = await measure(COUNTS, effort.timed.seconds, pass);
    const latencies = passes.map(({ seconds }) => seconds * 1e3);
    note("inferences", latencies.length);
    note("latency_p50_ms", quantile(latencies, 0.5));
    note("latency_p90_ms", quantile(latencies, 0.9));
  } else if (effort !== "once") {
    await sustain(effort.sustained.seconds, async () => {
      const { seconds } = await pass();
      return { seconds, units: 1, unitSeconds: seconds };
    });
  }
  conclude();
}

/**
 * bench makes the bytes, so that seeded inputs are the same as those of its own runner.
 * @param {Session} session
 * @param {number} sample
 */
async function feed(session, sample) {
  const inputs = [];
  for (const [position, port] of session.inputs.entries()) {
    const bits = Number(port.element.match(/\d+/)?.[0] ?? 8);
    const bytes = port.shape.reduce((product, size) => product * size, bits / 8);
    const response = await request("input", JSON.stringify({ ...port, position, sample, bytes }));
    inputs.push(await response.arrayBuffer());
  }
  session.feed(inputs);
}

/**
 * Each output goes into the file as its number of bytes, and then those bytes.
 * @param {PageJob} page
 * @param {Awaited<ReturnType<Session["infer"]>>} outputs
 */
async function saveOutputs(page, outputs) {
  report.outputs ??= outputs.map(({ values, ...port }) => ({
    ...port,
    quantization: page.quantization[port.name] ?? null,
  }));
  const parts = outputs.flatMap(({ values: { buffer, byteOffset, byteLength } }) => [
    BigUint64Array.of(BigInt(byteLength)),
    new Uint8Array(buffer, byteOffset, byteLength).slice(),
  ]);
  await request("outputs", new Blob(parts));
}
