// Does in a browser what bench's built-in runner does: takes a job, and gives a report.

/** @import { PageJob } from "./types" */

import { runGraph } from "./graph.js";
import { captureErrorsAndConsole, report, request, save } from "./host.js";
import { runLanguage } from "./language.js";
import { litert } from "./litert.js";
import { onnxRuntime } from "./onnxruntime.js";

/** Notes the adapter that the runtimes will get. Gives false if there is none. */
async function findGpu() {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) return false;
  const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
  const name = description || `${vendor} ${architecture}`.trim() || "unnamed";
  const software = isFallbackAdapter || /swiftshader|llvmpipe|lavapipe|software/i.test(name);
  const precision = adapter.features.has("shader-f16") ? "with" : "without";
  console.info(
    `bench-page: WebGPU adapter "${name}", ${software ? "software" : "hardware"}, ${precision} fp16`,
  );
  return true;
}

/** An error that a runtime throws outside our calls would otherwise leave them waiting for ever. */
function uncaughtError() {
  return new Promise((_, reject) => {
    addEventListener("error", (event) => reject(event.error ?? event.message));
    addEventListener("unhandledrejection", (event) => reject(event.reason));
  });
}

/** @returns {Promise<"done" | "failed" | "no_webgpu" | "hidden">} */
async function run() {
  /** @type {PageJob} */
  const page = await (await request("job")).json();
  const { backend, task } = page.job;
  if (backend === "gpu" && !(await findGpu())) return "no_webgpu";
  // A browser slows a hidden tab down, so its figures would be wrong.
  let wasHidden = document.hidden;
  document.addEventListener("visibilitychange", () => {
    wasHidden = true;
  });
  try {
    const runtime = page.runtime === "litert-js" ? litert : onnxRuntime;
    await Promise.race([
      "language" in task ? runLanguage(page, task.language) : runGraph(page, task.graph, runtime),
      uncaughtError(),
    ]);
    report.stage = "done";
  } catch (error) {
    report.error = error instanceof Error ? error.message : String(error);
    console.error(`bench-runner: ${report.error}`);
    const frames = error instanceof Error ? error.stack?.match(/^ +at .*/gm) : null;
    for (const frame of frames ?? [])
      console.info(frame.replace(new URL(".", location.href).href, ""));
  }
  await save();
  if (wasHidden) return "hidden";
  return report.stage === "done" ? "done" : "failed";
}

captureErrorsAndConsole();
// A worker starts only while the page is idle.
const rollCall = new Worker("roll-call.js", { type: "module" });
await new Promise((resolve) => rollCall.addEventListener("message", resolve));
// bench never finishes this response, and learns from its closing that the tab has crashed.
const lifeline = await request("lifeline");
// A phone's screen must not sleep during a long run. A headless browser refuses, which is harmless.
navigator.wakeLock?.request().catch(() => {});
await request("end", JSON.stringify(await run()));
await lifeline.body?.cancel();
