import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { JobError } from "openagents-node";
import type { DocumentSource } from "./parse.js";

const MEMORY_CHECK_INTERVAL = 25;

/** The thread's one message: the text, or the reason to give the customer. */
export type ParseReply = { text: string } | { refusal: string };

/**
 * Parses a document in a worker thread. A hostile document then cannot block the node's heartbeat or its other jobs,
 * and the thread can be terminated at the time or memory limit.
 */
export async function parseInThread(
  source: DocumentSource,
  { parseTime, parseMemory }: { parseTime: number; parseMemory: number },
  signal: AbortSignal,
): Promise<string> {
  signal.throwIfAborted();
  // Resolving by the package's name finds the built file, even when this module runs from TypeScript source.
  const runners = pathToFileURL(createRequire(import.meta.url).resolve("openagents-node/runners"));
  const megabytes = Math.ceil(parseMemory / 2 ** 20);
  const before = process.memoryUsage.rss();
  const worker = new Worker(new URL("document-retrieval/thread-main.js", runners), {
    workerData: source,
    env: {},
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: megabytes },
  });
  const timers: NodeJS.Timeout[] = [];
  try {
    return await new Promise<string>((resolve, reject) => {
      const refuse = (reason: string): void => reject(new JobError(reason));
      const tooLarge = `Reading it takes more than ${megabytes} MiB of memory.`;
      worker.on("message", (parsed: ParseReply) => ("text" in parsed ? resolve(parsed.text) : refuse(parsed.refusal)));
      worker.on("error", (error: NodeJS.ErrnoException) =>
        error.code === "ERR_WORKER_OUT_OF_MEMORY" ? refuse(tooLarge) : reject(error),
      );
      signal.addEventListener("abort", () => reject(signal.reason));
      timers.push(
        setTimeout(() => refuse(`Reading it takes more than ${parseTime / 1000} s.`), parseTime),
        // `resourceLimits` does not count buffers, and a PDF's streams are decompressed into buffers.
        setInterval(() => process.memoryUsage.rss() - before > parseMemory && refuse(tooLarge), MEMORY_CHECK_INTERVAL),
      );
    });
  } finally {
    for (const timer of timers) clearTimeout(timer);
    await worker.terminate();
  }
}
