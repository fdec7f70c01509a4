import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

// Scripts outside vitest use this file too, so it must not import vitest.

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const COMMAND = "dist/src/cli/main.js";
export const EXAMPLE_NODE = "dist/myNode.js";

const LINE_TIMEOUT = 45_000;

export type Settings = Record<string, string>;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** A loopback port that was free a moment ago. Prefer port 0, unless the port must be known first or stay closed. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** A running program, and what it has written. TEST_LOG=1 prints that too. */
export class Program {
  /** The lines of stdout and stderr together. */
  readonly lines: string[] = [];
  readonly stdout: string[] = [];
  /** Resolves once it has ended and all its lines are in. */
  readonly exited: Promise<Exit>;
  readonly child: ChildProcessWithoutNullStreams;
  readonly #events = new EventEmitter().setMaxListeners(0);
  #running = true;

  constructor(child: ChildProcessWithoutNullStreams) {
    this.child = child;
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        if (process.env.TEST_LOG) process.stderr.write(`[${child.pid}] ${line}\n`);
        if (input === child.stdout) this.stdout.push(line);
        this.lines.push(line);
        this.#events.emit("news");
      });
    }
    this.exited = once(child, "close").then(([code, signal]) => {
      this.#running = false;
      this.#events.emit("news");
      return { code, signal };
    });
  }

  get running() {
    return this.#running;
  }

  /** Waits for the first matching line, starting at line number `from`. Rejects if the program ends first. */
  async line(wanted: string | RegExp, from = 0, timeout = LINE_TIMEOUT) {
    const signal = AbortSignal.timeout(timeout);
    for (let next = from; ; ) {
      for (; next < this.lines.length; next++) {
        const line = this.lines[next] as string;
        if (typeof wanted === "string" ? line.includes(wanted) : wanted.test(line)) return line;
      }
      if (!this.#running || signal.aborted) {
        const what = this.#running ? "is still running" : "has ended";
        throw new Error(
          `The program ${what}, and never wrote ${wanted}. It wrote:\n${this.lines.slice(-40).join("\n")}`,
        );
      }
      await once(this.#events, "news", { signal }).catch(() => {});
    }
  }

  signal(signal: NodeJS.Signals) {
    this.child.kill(signal);
  }

  /** Signals it, and waits for it to end. */
  end(signal: NodeJS.Signals = "SIGTERM") {
    this.signal(signal);
    return this.exited;
  }
}

/**
 * The programs and scratch folders of one test or script. `close()` kills and removes them all:
 * `const programs = new Programs(); onTestFinished(() => programs.close());`
 */
export class Programs {
  readonly #scratch = mkdtempSync(join(tmpdir(), "openagents-"));
  readonly #started: Program[] = [];
  readonly #killAll = () => {
    for (const program of this.#started) program.signal("SIGKILL");
  };

  constructor() {
    process.on("exit", this.#killAll);
  }

  /** A new, empty folder. */
  dir() {
    return mkdtempSync(join(this.#scratch, "dir-"));
  }

  /**
   * Runs a script, given from the repository's root, with nothing of our environment or `.env`. By default its working
   * folder, and so its DATA_DIR, is new. A .ts script runs through tsx, in the same process.
   */
  spawn(script: string, args: string[] = [], settings: Settings = {}, cwd = this.dir()) {
    const loader = script.endsWith(".ts") ? ["--import", join(ROOT, "node_modules/tsx/dist/loader.mjs")] : [];
    // A forgotten setting must not send a node to the public pool.
    const env = { PATH: process.env.PATH, HOME: cwd, POOL_ADDRESS: "127.0.0.1", ...settings };
    const program = new Program(spawn(process.execPath, [...loader, resolve(ROOT, script), ...args], { cwd, env }));
    this.#started.push(program);
    return program;
  }

  /** Runs `openagents` to its end. */
  async command(args: string[], settings: Settings = {}, cwd?: string) {
    const program = this.spawn(COMMAND, args, settings, cwd);
    program.child.stdin.end();
    return { ...(await program.exited), stdout: program.stdout.join("\n"), output: program.lines.join("\n") };
  }

  /**
   * Starts `openagents pool`, and waits until it is ready. Pass the `settings` of the result to restart it on the same
   * port and data.
   */
  async pool(given: Settings & { NOSTR_RELAYS: string }, script = COMMAND) {
    const settings = { DATA_DIR: this.dir(), POOL_GRPC_BINDING_PORT: "0", ...given };
    const program = this.spawn(script, ["pool"], settings);
    const ready = JSON.parse(await program.line("The pool is ready."));
    const port: string = ready.address.split(":").at(-1);
    return Object.assign(program, {
      pubkey: ready.pubkey as string,
      port: Number(port),
      settings: { ...settings, POOL_GRPC_BINDING_PORT: port },
      /** The settings with which a node joins it. */
      address: { POOL_ADDRESS: "127.0.0.1", POOL_PORT: port },
    });
  }

  /** Starts a node, and waits until it has joined its pool. */
  async node(settings: Settings & { POOL_ADDRESS: string }, script = EXAMPLE_NODE, args: string[] = []) {
    const program = this.spawn(script, args, settings);
    await program.line("Joined the pool");
    return program;
  }

  async close() {
    process.off("exit", this.#killAll);
    await Promise.all(this.#started.map((program) => program.end("SIGKILL")));
    rmSync(this.#scratch, { recursive: true, force: true });
  }
}
