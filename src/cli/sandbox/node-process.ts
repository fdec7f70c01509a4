import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { SetupError } from "../../base/errors.js";
import type { Environment } from "../../base/settings/environment.js";

const EXIT_WITH_PARENT = new URL("exit-with-parent.js", import.meta.url).href;

/** A node's script, running as it would in earnest: in a process of its own. */
export class NodeProcess {
  /** Settles when the process has ended, and rejects if it failed without being stopped. */
  readonly finished: Promise<void>;
  readonly #child: ChildProcess;
  readonly #ended = new AbortController();
  #stopping = false;

  /** To `watch` is to run it through tsx, which outlives its failures and restarts it when it or an import is saved. */
  constructor(file: string, env: Environment, watch = false) {
    const execArgv = ["--import", EXIT_WITH_PARENT];
    const [script, ...args] = watch
      ? [createRequire(import.meta.url).resolve("tsx/cli"), "watch", "--clear-screen=false", ...execArgv, resolve(file)]
      : [file];
    // tsx kills the node at a second signal, so a terminal's Ctrl-C must reach it only through us.
    const apart = { detached: watch, windowsHide: watch };
    // Its stdout goes to stderr, so that ours holds only the result.
    this.#child = fork(script, args, { ...apart, env, execArgv, stdio: ["ignore", 2, 2, "ipc"] });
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

  async stop(now = false): Promise<void> {
    if (now || !this.#stopping) this.#child.kill(now ? "SIGKILL" : "SIGTERM");
    this.#stopping = true;
    await this.finished.catch(() => {});
  }
}
