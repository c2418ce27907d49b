// LiteRT.js, for .tflite models.

/** @import { GraphRuntime } from "./types" */

const ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };

/**
 * Old converters give no shape for an output whose op computes it, as in SSD detectors. On the CPU,
 * LiteRT.js takes such an output for a scalar, and then fails with a TypeError in its own code.
 * @param {unknown} error
 * @param {readonly { name: string, shape: ArrayLike<number> }[]} outputs
 */
function explained(error, outputs) {
  const shapeless = outputs.find(({ shape }) => shape.length === 0);
  if (!(error instanceof TypeError) || !shapeless) return error;
  console.info(`bench-page: ${error}`);
  return new Error(
    `LiteRT.js cannot resize the output "${shapeless.name}", for which the model gives no shape; --engine builtin can run such a model`,
  );
}

/** @type {GraphRuntime} */
export async function litert({ job }, task) {
  const { loadAndCompile, loadLiteRt, Tensor } = await import("@litertjs/core");
  const isGpu = job.backend === "gpu";
  // Only the JSPI build can split a model between GPU and CPU, and that build has no threads.
  const build = isGpu ? { jspi: "Suspending" in WebAssembly } : { threads: (job.threads ?? 1) > 1 };
  await loadLiteRt("@litertjs/core/wasm/", build);

  return async (bytes) => {
    const model = await loadAndCompile(bytes, {
      accelerator: isGpu ? "webgpu" : "wasm",
      cpuOptions: { numThreads: job.threads ?? 1 },
      gpuOptions: job.fp32 === null ? {} : { precision: job.fp32 ? "fp32" : "fp16" },
    });
    const signature = task.signature === null ? model : model.signatures[task.signature];
    const [details, outputs] = [signature.getInputDetails(), signature.getOutputDetails()];
    const inputs = details.map(({ name, dtype, shape }) => {
      const own = Array.from(shape, (size) => (size < 0 ? 1 : size));
      if (String(task.inputs[name]?.shape ?? own) !== String(own)) {
        throw new Error(
          `LiteRT.js cannot resize the input "${name}" from ${own.join("x")}; \`bench fix --shape\` writes a copy of the model with another size`,
        );
      }
      return { name, element: dtype, shape: own };
    });
    const { options, isFullyAccelerated: isFull } = model;
    console.info(`bench-page: compiled for ${options.accelerator}, isFullyAccelerated=${isFull}`);
    /** @type {InstanceType<typeof Tensor>[]} */
    let tensors = [];
    return {
      inputs,
      feed(buffers) {
        for (const tensor of tensors) tensor.delete();
        tensors = inputs.map(({ element, shape }, position) => {
          return new Tensor(new ARRAYS[element](buffers[position]), shape);
        });
      },
      async infer() {
        const results = await signature.run(tensors).catch((error) => {
          throw explained(error, outputs);
        });
        const values = await Promise.all(results.map((tensor) => tensor.data()));
        return results.map((tensor, position) => {
          const { dtype, layout } = tensor.type;
          tensor.delete();
          const shape = Array.from(layout.dimensions);
          return { name: outputs[position].name, element: dtype, shape, values: values[position] };
        });
      },
    };
  };
}
