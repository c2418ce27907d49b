// ONNX Runtime Web, for .onnx models.

/** @import { GraphRuntime } from "./types" */
/** @import { InferenceSession, Tensor } from "onnxruntime-web" */

import { download, unsentLines } from "./host.js";

const ARRAYS = {
  float64: Float64Array,
  float32: Float32Array,
  float16: Uint16Array,
  int64: BigInt64Array,
  int32: Int32Array,
  int16: Int16Array,
  int8: Int8Array,
  uint64: BigUint64Array,
  uint32: Uint32Array,
  uint16: Uint16Array,
  uint8: Uint8Array,
  bool: Uint8Array,
};

/**
 * @param {string} name
 * @param {string} type
 */
function elementOf(name, type) {
  if (type in ARRAYS) return /** @type {keyof typeof ARRAYS} */ (type);
  throw new Error(`bench cannot pass "${name}", of type ${type}, to or from a browser`);
}

/** @type {GraphRuntime} */
export async function onnxRuntime({ job, weights, logs_placement }, task) {
  const isGpu = job.backend === "gpu";
  const ort = await (isGpu ? import("onnxruntime-web/webgpu") : import("onnxruntime-web/wasm"));
  if (job.threads !== null) ort.env.wasm.numThreads = job.threads;
  ort.env.webgpu.powerPreference = "high-performance";
  ort.env.logLevel = logs_placement ? "verbose" : "warning";
  /** @type {InferenceSession.SessionOptions} */
  const options = {
    executionProviders: [isGpu ? "webgpu" : "wasm"],
    logSeverityLevel: logs_placement ? 0 : 2,
  };
  // The first session also loads the runtime, which is no part of a model's start-up.
  const lines = unsentLines.length;
  await ort.InferenceSession.create(new Uint8Array(), options).catch(() => {});
  unsentLines.length = lines;
  const externalData = await Promise.all(
    weights.map(async (path, position) => ({ path, data: await download(`weights/${position}`) })),
  );

  return async (bytes) => {
    const session = await ort.InferenceSession.create(bytes, { ...options, externalData });
    const inputs = session.inputMetadata.map((input) => {
      const own = input.isTensor ? input.shape.map((size) => (Number(size) >= 0 ? +size : 1)) : [];
      const element = elementOf(input.name, input.isTensor ? input.type : "sequence or map");
      return { name: input.name, element, shape: task.inputs[input.name]?.shape ?? own };
    });
    /** @type {Record<string, Tensor>} */
    const feeds = {};
    return {
      inputs,
      feed(buffers) {
        for (const [position, { name, element, shape }] of inputs.entries()) {
          feeds[name] = new ort.Tensor(element, new ARRAYS[element](buffers[position]), shape);
        }
      },
      async infer() {
        const results = await session.run(feeds);
        return session.outputNames.map((name) => {
          const { type, dims, data } = results[name];
          const values = /** @type {ArrayBufferView} */ (data);
          return { name, element: elementOf(name, type), shape: [...dims], values };
        });
      },
    };
  };
}
