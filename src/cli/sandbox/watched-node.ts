import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { SECOND, systemClock } from "../../base/clock.js";
import { Mutex } from "../../base/mutex.js";
import type { Environment } from "../../base/settings/environment.js";
import { waitAtMost } from "../../base/timeout.js";
import { printProgress } from "../output.js";
import { ChildNode, type SandboxNode } from "./child-node.js";
import { FileWatcher } from "./file-watcher.js";
import { IMPORTS_FD } from "./import-reports.js";

const MAIN = fileURLToPath(new URL("watched-main.js", import.meta.url));
/** How long running jobs get to finish before a restart. */
const RESTART_GRACE = 5 * SECOND;

/** A node that restarts when its script, or a file that it imports, is saved. After a crash it waits for a save. */
export class WatchedNode implements SandboxNode {
  readonly #ended = new AbortController();
  readonly ended: AbortSignal = this.#ended.signal;
  readonly finished: Promise<void> = once(this.ended, "abort").then(() => {});
  readonly #file: string;
  readonly #env: Environment;
  readonly #restarting = new Mutex();
  readonly #watcher = new FileWatcher(() => void this.#restarting.run(() => this.#restart()));
  #process: ChildNode;
  #stopping = false;

  constructor(file: string, env: Environment) {
    this.#file = file;
    this.#env = env;
    this.#process = this.#start();
  }

  async stop(now = false): Promise<void> {
    this.#stopping = true;
    this.#watcher.close();
    await this.#process.stop(now);
    this.#ended.abort();
  }

  #start(): ChildNode {
    const startedAt = Date.now();
    const node = new ChildNode(MAIN, this.#env, { args: [this.#file], pipes: ["pipe"] });
    const imports = createInterface(node.stdio[IMPORTS_FD] as Readable);
    imports.on("line", (path) => this.#watcher.add(path, startedAt));
    node.finished.catch(() => printProgress(`${this.#file} failed. It starts again at the next save.`));
    return node;
  }

  async #restart(): Promise<void> {
    printProgress(`A file was saved. Restarting ${this.#file}.`);
    await waitAtMost(systemClock, RESTART_GRACE, this.#process.stop());
    await this.#process.stop(true);
    if (!this.#stopping) this.#process = this.#start();
  }
}
