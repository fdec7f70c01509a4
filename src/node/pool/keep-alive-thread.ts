import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import type { Cancel } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import type { PoolEndpoint } from "../../rpc/channel.js";

/** Starts a thread that sends keep-alives while a `LoopMonitor` shows a blocked loop. Returns a function that stops it. */
export type StartKeepAlive = (process: string, memory: SharedArrayBuffer) => Cancel;

export interface KeepAliveWorkerData {
  endpoint: PoolEndpoint;
  process: string;
  memory: SharedArrayBuffer;
  stuckAfter: number;
}

/**
 * Keeps a node's claims while a runner blocks its event loop. A process that is frozen whole stops this thread too, so
 * the pool still notices that. If the block outlasts `stuckAfter` and the runs' time-outs, the thread ends the process.
 */
export function keepAliveThread(endpoint: PoolEndpoint, stuckAfter: number, log: Logger): StartKeepAlive {
  return (process, memory) => {
    const worker = new Worker(createRequire(import.meta.url).resolve("#keep-alive-worker"), {
      workerData: { endpoint, process, memory, stuckAfter } satisfies KeepAliveWorkerData,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 1 },
    });
    worker.on("error", (err) => log.error({ err }, "The keep-alive thread failed, so a blocking run may run twice."));
    return () => void worker.terminate();
  };
}
