// The page's link to bench: the files that it serves, and the console and report that it keeps.

/** @import { Report } from "./types" */

/** @type {Report} */
export const report = { stage: "start", figures: {}, replies: [] };

/** The console's lines since the last save. Sending each at once would disturb the timing. */
export const unsentLines = /** @type {string[]} */ ([]);

/** @type {string | null} */
let silentError = null;

/**
 * Posts `body` if there is one.
 * @param {string} path
 * @param {BodyInit} [body]
 */
export async function request(path, body) {
  const response = await fetch(path, body === undefined ? {} : { method: "POST", body });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {string} path */
export async function download(path) {
  return new Uint8Array(await (await request(path)).arrayBuffer());
}

/** Sends the console and the report, so that a crash or a hang still shows how far the job came. */
export async function save() {
  const lines = unsentLines.splice(0);
  if (lines.length > 0) await request("log", `${lines.join("\n")}\n`);
  await request("report", JSON.stringify(report, null, 2));
}

/** @param {Report["stage"]} stage */
export function enter(stage) {
  report.stage = stage;
  return save();
}

/**
 * @param {string} metric
 * @param {number} value
 */
export function note(metric, value) {
  if (Number.isFinite(value)) report.figures[metric] = value;
}

/** Ends the measured part of the job, and repeats its figures for a reader of the log. */
export function conclude() {
  const figures = Object.entries({ ...report.figures, init_ms: report.init_ms ?? 0 });
  const words = figures.map(([name, value]) => `${name}=${Number(value.toPrecision(7))}`);
  console.info(`bench-runner: measured ${words.join(" ")}`);
}

/** Fails if the runtime has reported an error without throwing it. */
export function throwIfFailed() {
  if (silentError !== null) throw new Error(silentError);
}

export function captureErrorsAndConsole() {
  for (const level of /** @type {const} */ (["debug", "log", "info", "warn", "error"])) {
    console[level] = (first = "", ...rest) => {
      // Each %c takes an argument that holds a style.
      const pieces = String(first).split("%c");
      const line = [pieces.join(""), ...rest.slice(pieces.length - 1).map(String)].join(" ");
      unsentLines.push(line.trimEnd());
      // When an inference fails, LiteRT.js only logs this, and returns outputs that it never wrote.
      if (line.startsWith("ERROR: [litert_compiled_model.cc")) silentError ??= line;
    };
  }
  if (!navigator.gpu) return;
  // WebGPU drops an invalid command without an exception, and the inference then looks fast.
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    const device = await requestDevice.call(this, descriptor);
    device.addEventListener("uncapturederror", ({ error }) => {
      if (silentError === null) console.error(`ERROR: WebGPU: ${error.message}`);
      silentError ??= error.message;
    });
    return device;
  };
}
