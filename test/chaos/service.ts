import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Program } from "../support/processes.js";

/** Errors with which a start may fail during another fault. They do not count as crashes. */
const EXPECTED_START_ERRORS = /database is unavailable|cannot listen/;

/** A program that is started again whenever it ends, as a service manager would. */
export class Service {
  /** The output of each of its processes. */
  readonly logs: string[][] = [];
  /** The last lines of each process that ended unexpectedly. */
  readonly crashes: string[] = [];
  readonly #spawn: (cwd: string) => Program;
  readonly #cwd: string;
  readonly #readiness: string;
  #program: Program;
  #downtime?: number;
  #retired = false;
  #skewed = false;
  /** The next start waits for this. */
  #maintenance?: Promise<unknown>;

  /** `readiness` is the text that the program prints once it is ready. */
  constructor(spawn: (cwd: string) => Program, readiness: string, cwd: string) {
    this.#cwd = cwd;
    this.#spawn = spawn;
    this.#readiness = readiness;
    this.#program = this.#start();
  }

  get up() {
    const { running, lines } = this.#program;
    return (
      running && !this.#skewed && this.#downtime === undefined && lines.some((line) => line.includes(this.#readiness))
    );
  }

  end(signal: NodeJS.Signals, downtime: number) {
    this.#downtime = downtime;
    this.#program.signal(signal);
  }

  async freeze(duration: number) {
    const program = this.#program;
    program.signal("SIGSTOP");
    await setTimeout(duration);
    program.signal("SIGCONT");
  }

  /** Kills the program, and resolves once it has ended. It starts again when `maintenance` has resolved. */
  killUntil(maintenance: Promise<unknown>) {
    this.#maintenance = maintenance;
    this.end("SIGKILL", 0);
    return this.#program.exited;
  }

  /** Steps its wall clock, and steps it back after the duration. Meanwhile it is no target for other faults. */
  async skewClock(amount: number, duration: number) {
    this.#skewed = true;
    for (const skew of [amount, 0]) {
      writeFileSync(join(this.#cwd, "skew"), String(skew));
      this.#program.signal("SIGUSR2");
      await setTimeout(duration);
    }
    this.#skewed = false;
  }

  retire() {
    this.#retired = true;
  }

  #start() {
    const program = this.#spawn(this.#cwd);
    this.logs.push(program.lines);
    this.#downtime = undefined;
    void program.exited.then(async () => {
      if (this.#retired) return;
      const lastLines = program.lines.slice(-20).join("\n");
      if (this.#downtime === undefined && !EXPECTED_START_ERRORS.test(program.lines.at(-1) ?? ""))
        this.crashes.push(lastLines);
      await setTimeout(this.#downtime ?? 500);
      await this.#maintenance;
      if (!this.#retired) this.#program = this.#start();
    });
    return program;
  }
}
