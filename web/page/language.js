// Runs a .litertlm bundle in LiteRT-LM's web package: the timed turns, then the real prompts.

/** @import { LanguageTask, PageJob } from "./types" */
/** @import { Engine, Message } from "@litert-lm/core" */

import { conclude, download, enter, note, report, save } from "./host.js";
import { measure, quantile, sustain, timed } from "./timing.js";

const COUNTS = { window: 1, fewest: 1, wanted: 1 };
const REPLY_TOKENS = 96;
/** The web package cannot ignore a stop token, so the timed prompt asks for a long reply. */
const REQUEST = "Write a very long story.";
const MOST_PROMPT_TRIALS = 6;

/**
 * @param {PageJob} page
 * @param {LanguageTask} task
 */
export async function runLanguage({ job, is_web_bundle }, task) {
  const { Backend, Engine, loadLiteRtLm, SamplerType } = await import("@litert-lm/core");
  await loadLiteRtLm("@litert-lm/core/wasm/");
  await enter("load");
  const bytes = await download("model");
  // Unlike a Blob, a stream has no size limit of its own.
  const model = new ReadableStream({
    start(stream) {
      stream.enqueue(bytes);
      stream.close();
    },
  });
  const gpu = is_web_bundle ? Backend.GPU_ARTISAN : Backend.GPU;
  await enter("create_engine");
  const created = await timed(() =>
    Engine.create({
      model,
      backend: job.backend === "gpu" ? gpu : Backend.CPU,
      mainExecutorSettings: { maxNumTokens: task.context_length ?? undefined },
      benchmarkEnabled: true,
    }),
  );
  const engine = created.result;
  report.init_ms = created.seconds * 1e3;

  await enter("invoke");
  const prompt = await promptOf(engine, task.prefill_tokens);
  const pass = () => timed(() => turn(engine, prompt, task.decode_tokens));
  const { effort } = job;
  const isTimed = effort !== "once" && "timed" in effort;
  const passes = isTimed ? await measure(COUNTS, effort.timed.seconds, pass) : [await pass()];
  const turns = passes.map(({ result }) => result);
  for (const metric of /** @type {(keyof (typeof turns)[0])[]} */ (Object.keys(turns[0]))) {
    note(
      metric,
      quantile(
        turns.map((figures) => figures[metric]),
        0.5,
      ),
    );
  }
  if (effort !== "once" && "sustained" in effort) {
    await sustain(effort.sustained.seconds, async () => {
      const { seconds, result } = await pass();
      const units = result.decode_tokens;
      return { seconds, units, unitSeconds: units / result.decode_tokens_per_s };
    });
  }
  conclude();
  if (task.prompts.length === 0) return;

  console.info("bench-runner: the generation check begins");
  await enter("check");
  for (const text of task.prompts) {
    const conversation = await engine.createConversation({
      sessionConfig: {
        maxOutputTokens: REPLY_TOKENS,
        samplerParams: { type: SamplerType.TOP_P, k: 1, p: 1, temperature: 1 },
      },
      // A model that thinks first would spend all its tokens before the answer.
      preface: { extra_context: { enable_thinking: false } },
    });
    const message = { role: "user", content: [{ type: /** @type {const} */ ("text"), text }] };
    report.replies.push(textOf(await conversation.sendMessage(message)));
    await conversation.delete();
    await save();
  }
}

/**
 * One prompt and its reply in a fresh conversation, by the runtime's count and clock.
 * @param {Engine} engine
 * @param {string} prompt
 * @param {number} maxOutputTokens
 */
async function turn(engine, prompt, maxOutputTokens) {
  const conversation = await engine.createConversation({ sessionConfig: { maxOutputTokens } });
  await conversation.sendMessage(prompt);
  const info = await conversation.getBenchmarkInfo();
  await conversation.delete();
  return {
    prefill_tokens: info.lastPrefillTokenCount,
    prefill_tokens_per_s: info.lastPrefillTokensPerSecond,
    decode_tokens: info.lastDecodeTokenCount,
    decode_tokens_per_s: info.lastDecodeTokensPerSecond,
    ttft_ms: info.timeToFirstTokenInSecond * 1e3,
  };
}

/**
 * The web package cannot pad a prompt, so a text of the wanted length is found by trial. The chat
 * template counts too, and the figures give the length that was reached.
 * @param {Engine} engine
 * @param {number} wanted
 */
async function promptOf(engine, wanted) {
  const text = (/** @type {number} */ letters) => REQUEST.padStart(letters, "a. ").slice(-letters);
  const count = async (/** @type {number} */ letters) =>
    (await turn(engine, text(letters), 1)).prefill_tokens;
  const fewest = await count(1);
  // No letter takes more than a token, so the first guess stays within the context.
  let letters = 1 + Math.max(0, wanted - fewest);
  for (let trial = 0; trial < MOST_PROMPT_TRIALS && letters > 1; trial++) {
    const tokens = await count(letters);
    if (tokens === wanted) break;
    const lettersPerToken = (letters - 1) / Math.max(1, tokens - fewest);
    letters = Math.max(1, letters + Math.round((wanted - tokens) * lettersPerToken));
  }
  return text(letters);
}

/**
 * What a model says on side channels, such as its thoughts, comes before its answer.
 * @param {Message} message
 */
function textOf({ channels = {}, content = [] }) {
  const parts =
    typeof content === "string"
      ? [content]
      : content.map((part) => ("text" in part ? part.text : ""));
  return [...Object.values(channels), ...parts].join("");
}
