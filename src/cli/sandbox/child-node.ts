import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { SetupError } from "../../base/errors.js";
import type { Environment } from "../../base/settings/environment.js";

const EXIT_WITH_PARENT = new URL("exit-with-parent.js", import.meta.url).href;

/** A node that a sandbox has started. */
export interface SandboxNode {
  /** Settles when the node has ended for good, and rejects if it failed without being stopped. */
  readonly finished: Promise<void>;
  /** Aborts when `finished` settles. */
  readonly ended: AbortSignal;
  /** Lets running jobs finish first, unless `now` is true. */
  stop(now?: boolean): Promise<void>;
}

export interface ChildNodeOptions {
  args?: string[];
  /** More pipes to the process, from file descriptor 4 on. */
  pipes?: "pipe"[];
}

/** A node's script, run as in production: in a process of its own. */
export class ChildNode implements SandboxNode {
  readonly finished: Promise<void>;
  readonly #child: ChildProcess;
  readonly #ended = new AbortController();
  #stopping = false;

  constructor(file: string, env: Environment, { args = [], pipes = [] }: ChildNodeOptions = {}) {
    const execArgv = ["--import", EXIT_WITH_PARENT];
    // Its stdout goes to stderr, so that ours holds only the result.
    this.#child = fork(file, args, { env, execArgv, stdio: ["ignore", 2, 2, "ipc", ...pipes] });
    this.finished = once(this.#child, "exit").then(([code, signal]) => {
      // A terminal's Ctrl-C may end the node before we hear of it.
      if (this.#stopping || code === 0 || signal === "SIGINT") return;
      throw new SetupError(`${file} ended with ${signal ?? `code ${code}`}. What it wrote above should say why.`);
    });
    void this.finished.catch(() => {}).then(() => this.#ended.abort());
  }

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  get stdio(): ChildProcess["stdio"] {
    return this.#child.stdio;
  }

  async stop(now = false): Promise<void> {
    if (now || !this.#stopping) this.#child.kill(now ? "SIGKILL" : "SIGTERM");
    this.#stopping = true;
    await this.finished.catch(() => {});
  }
}
