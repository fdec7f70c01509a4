import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { COMMAND, type Program, Programs, ROOT, type Settings } from "../test/support/processes.js";
import type { BenchRelay } from "./relay.js";
import { type RequestOptions, signRequests } from "./requests.js";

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
  readonly #profiled: Program[] = [];

  /** `profile` is how the paths of the CPU profiles begin. */
  constructor(relay: BenchRelay, profile?: string) {
    this.relay = relay;
    this.#profile = profile;
  }

  async pool({ wasm = false, settings }: BenchPoolOptions = {}): Promise<BenchPool> {
    const pool = await this.programs.pool({
      ...settings,
      NOSTR_RELAYS: this.relay.url,
      ...this.#preloads("pool", wasm),
    });
    if (wasm && !(await pool.line("The pool is ready.")).includes("WASM")) throw new Error("The pool is not on WASM.");
    this.#profiled.push(this.#watch(pool));
    return Object.assign(pool, { pid: pool.child.pid as number });
  }

  /** Starts one of the programs in bench/programs. The measurement fails if it dies. */
  program(name: string, args: string[], { wasm = false, settings }: BenchPoolOptions = {}): Program {
    return this.#spawn(`bench/programs/${name}.js`, args, { ...settings, ...this.#preloads(name, wasm) });
  }

  /** Starts an `openagents` command that keeps running. */
  command(args: string[], settings?: Settings): Program {
    return this.#spawn(COMMAND, args, { ...settings, ...this.#preloads("command", false) });
  }

  /** Starts echo nodes, all in one process, each with its own key and connection. */
  async nodes(pool: BenchPool, count = 1, runner = "echo"): Promise<Program> {
    const program = this.program("echo-node", [runner, `${count}`], { settings: pool.address });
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
  async load(jobs: number, runner?: string, options?: RequestOptions): Promise<number> {
    return (1000 * jobs) / (await this.relay.serve(signRequests(jobs, runner, options), IN_FLIGHT));
  }

  /** Like `load`, but first warms up with a fifth as many jobs. */
  async rate(jobs: number): Promise<number> {
    await this.load(Math.ceil(jobs / 5));
    return this.load(jobs);
  }

  async close(): Promise<void> {
    // A program writes its profile only on a graceful exit.
    if (this.#profile) for (const program of this.#profiled) await program.end();
    await this.programs.close();
    this.relay.close();
  }

  #spawn(script: string, args: string[], settings: Settings): Program {
    const program = this.programs.spawn(script, args, settings);
    this.#profiled.unshift(this.#watch(program));
    return program;
  }

  #preloads(name: string, wasm: boolean): Settings {
    const preloads = [...(wasm ? ["without-native"] : []), ...(this.#profile ? ["cpu-profile"] : [])];
    return {
      NODE_OPTIONS: preloads.map((file) => `--import=${new URL(`programs/${file}.js`, import.meta.url)}`).join(" "),
      CPU_PROFILE: `${this.#profile}-${name}.cpuprofile`,
    };
  }

  #watch(program: Program): Program {
    void program.exited.then(({ code }) => {
      if (code !== 0) this.relay.fail(new Error(`A program has died:\n${program.lines.slice(-20).join("\n")}`));
    });
    return program;
  }
}
