// The JSON that bench and the page exchange. src/runner/wire.rs defines the job and the report.

export interface PageJob {
  runtime: "litert-js" | "litert-lm-js" | "onnxruntime-web";
  job: Job;
  /** The paths by which an ONNX model names its external weights. */
  weights: string[];
  /** The scale and zero point of each quantised output. */
  quantization: Record<string, [number, number]>;
  /** The bundle was made for the web package's own GPU backend. */
  is_web_bundle: boolean;
  logs_placement: boolean;
}

export interface Job {
  backend: "cpu" | "gpu";
  threads: number | null;
  fp32: boolean | null;
  effort: "once" | { timed: { seconds: number } } | { sustained: { seconds: number } };
  task: { graph: GraphTask } | { language: LanguageTask };
}

export interface GraphTask {
  signature: string | null;
  inputs: Record<string, { shape: number[] | null } | undefined>;
  samples: number;
  outputs: string | null;
}

export interface LanguageTask {
  prefill_tokens: number;
  decode_tokens: number;
  context_length: number | null;
  prompts: string[];
}

export interface Report {
  stage: "start" | "load" | "compile" | "create_engine" | "invoke" | "check" | "done";
  error?: string;
  init_ms?: number;
  figures: Record<string, number>;
  settled?: boolean | null;
  rates?: [number, number][];
  sustained_units?: number;
  outputs?: (Port & { quantization: [number, number] | null })[];
  replies: string[];
}

export interface Port {
  name: string;
  /** As the runner spells it: `float32`, `int64`. */
  element: string;
  shape: number[];
}

/** A model that a runtime has compiled. */
export interface Session {
  inputs: Port[];
  /** Takes the bytes of each input, for all the inferences that follow. */
  feed(inputs: ArrayBuffer[]): void;
  /** Runs one inference, and reads every output back. */
  infer(): Promise<(Port & { values: ArrayBufferView })[]>;
}

/** Loads a runtime and gives its way to compile a model, so that the two are timed apart. */
export type GraphRuntime = (
  page: PageJob,
  task: GraphTask,
) => Promise<(model: Uint8Array) => Promise<Session>>;
