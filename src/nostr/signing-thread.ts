import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import type { HashedEvent } from "./event.js";
import type { Identity } from "./identity.js";

/**
 * Events per message to the worker. It is small, so that the first events can be sent while the rest are being signed.
 */
const BATCH = 8;

interface Task {
  event: HashedEvent;
  resolve(signature: string): void;
}

/**
 * Signs events in order, and under load on a worker thread. That pays off with WASM, where signing is most of a job's
 * cost.
 */
export class SigningThread {
  readonly #identity: Identity;
  readonly #secretKey: Uint8Array;
  #worker?: Worker;
  readonly #waiting: Task[] = [];
  readonly #sent: Task[] = [];

  constructor(identity: Identity, secretKey: Uint8Array) {
    this.#identity = identity;
    this.#secretKey = secretKey;
  }

  sign(event: HashedEvent): Promise<string> {
    if (this.#waiting.length === 0) queueMicrotask(() => this.#flush());
    return new Promise((resolve) => this.#waiting.push({ event, resolve }));
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
  }

  #flush(): void {
    // For a few events the round trip costs more than it saves, so they are signed here. A quiet pool never starts the
    // thread.
    if (this.#sent.length === 0 && this.#waiting.length < BATCH / 2) {
      for (const { event, resolve } of this.#waiting.splice(0)) resolve(this.#identity.sign(event).sig);
    }
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.splice(0, BATCH);
      this.#sent.push(...batch);
      this.#worker ??= this.#start();
      this.#worker.postMessage(batch.map(({ event }) => event.id));
    }
  }

  #start(): Worker {
    const worker = new Worker(createRequire(import.meta.url).resolve("#signing-worker"), {
      workerData: Uint8Array.from(this.#secretKey),
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 1 },
    });
    return worker.on("message", (signatures: string[]) => {
      for (const signature of signatures) this.#sent.shift()?.resolve(signature);
    });
  }
}
