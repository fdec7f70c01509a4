import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Program, Programs, ROOT, type Settings } from "../test/support/processes.js";
import type { BenchRelay } from "./relay.js";
import { signRequests } from "./requests.js";

export const IN_FLIGHT = 64;

export interface BenchPoolOptions {
  /** Forces WASM signatures. By default the pool uses the fastest that the machine has. */
  wasm?: boolean;
  settings?: Settings;
}

export type BenchPool = Awaited<ReturnType<Programs["pool"]>> & { pid: number };

/** A relay and the provider's processes, which last for one measurement. */
export class Testbed {
  readonly relay: BenchRelay;
  readonly programs = new Programs();
  readonly #profile: string | undefined;
  #pool?: Program;

  /** `profile` is the file to which the pool writes a CPU profile. */
  constructor(relay: BenchRelay, profile?: string) {
    this.relay = relay;
    this.#profile = profile;
  }

  async pool({ wasm = false, settings }: BenchPoolOptions = {}): Promise<BenchPool> {
    const preloads = [...(wasm ? ["without-native"] : []), ...(this.#profile ? ["cpu-profile"] : [])];
    const pool = await this.programs.pool({
      ...settings,
      NOSTR_RELAYS: this.relay.url,
      NODE_OPTIONS: preloads.map((name) => `--import=${new URL(`programs/${name}.js`, import.meta.url)}`).join(" "),
      CPU_PROFILE: this.#profile ?? "",
    });
    if (wasm && !(await pool.line("The pool is ready.")).includes("WASM")) throw new Error("The pool is not on WASM.");
    this.#pool = this.#watch(pool);
    return Object.assign(pool, { pid: pool.child.pid as number });
  }

  /** Starts echo nodes, all in one process, each with its own key and connection. */
  async nodes(pool: BenchPool, count = 1, runner = "echo"): Promise<Program> {
    const program = this.#watch(this.programs.spawn("bench/programs/echo-node.js", [runner, `${count}`], pool.address));
    await program.line("All have joined.");
    await this.relay.subscribed();
    return program;
  }

  /** Starts a pool with one echo node. */
  async poolWithNode(choice?: BenchPoolOptions): Promise<BenchPool> {
    const pool = await this.pool(choice);
    await this.nodes(pool);
    return pool;
  }

  /** Starts the echo provider written with @welshman/dvm, for comparison. It is installed on first use. */
  async welshman(): Promise<void> {
    const cwd = join(ROOT, "bench/welshman");
    if (!existsSync(join(cwd, "node_modules"))) execFileSync("npm", ["ci", "--ignore-scripts"], { cwd });
    this.#watch(this.programs.spawn("bench/welshman/echo.js", [this.relay.url]));
    await this.relay.subscribed();
  }

  /** Runs so many jobs, and returns the jobs per second. */
  async load(jobs: number): Promise<number> {
    return (1000 * jobs) / (await this.relay.serve(signRequests(jobs), IN_FLIGHT));
  }

  /** Like `load`, but first warms up with a fifth as many jobs. */
  async rate(jobs: number): Promise<number> {
    await this.load(Math.ceil(jobs / 5));
    return this.load(jobs);
  }

  async close(): Promise<void> {
    // The pool writes its profile only on a graceful exit.
    if (this.#profile) await this.#pool?.end();
    await this.programs.close();
    this.relay.close();
  }

  #watch(program: Program): Program {
    void program.exited.then(({ code }) => {
      if (code !== 0) this.relay.fail(new Error(`A program has died:\n${program.lines.slice(-20).join("\n")}`));
    });
    return program;
  }
}
