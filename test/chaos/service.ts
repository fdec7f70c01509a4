import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import type { Program } from "../support/processes.js";
import type { History } from "./history.js";

/** Errors with which a start may fail during another fault. They do not count as crashes. */
const EXPECTED_START_ERRORS = /database is unavailable|cannot listen/;

export interface ServiceOptions {
  name: string;
  spawn(cwd: string): Program;
  /** The text that the program prints once it is ready. */
  readiness: string;
  cwd: string;
  history: History;
}

/** A program that is started again whenever it ends, as a service manager would. */
export class Service {
  /** The output of each of its processes. */
  readonly logs: string[][] = [];
  /** The last lines of each process that ended unexpectedly. */
  readonly crashes: string[] = [];
  readonly #options: ServiceOptions;
  #program: Program;
  #downtime?: number;
  #retired = false;
  #skewed = false;
  /** The next start waits for this. */
  #maintenance?: Promise<unknown>;

  constructor(options: ServiceOptions) {
    this.#options = options;
    this.#program = this.#start();
  }

  get up() {
    const { running, lines } = this.#program;
    return (
      running &&
      !this.#skewed &&
      this.#downtime === undefined &&
      lines.some((line) => line.includes(this.#options.readiness))
    );
  }

  end(signal: NodeJS.Signals, downtime: number) {
    this.#note(`gets ${signal}`);
    this.#downtime = downtime;
    this.#program.signal(signal);
  }

  async freeze(duration: number) {
    const program = this.#program;
    this.#note(`freezes for ${duration} ms`);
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
      this.#note(`has its clock off by ${skew} ms`);
      writeFileSync(join(this.#options.cwd, "skew"), String(skew));
      this.#program.signal("SIGUSR2");
      await setTimeout(duration);
    }
    this.#skewed = false;
  }

  retire() {
    this.#retired = true;
  }

  #note(text: string) {
    this.#options.history.noteFault(`${this.#options.name} ${text}`);
  }

  #start() {
    const { name, spawn, cwd, history } = this.#options;
    const program = spawn(cwd);
    this.#note("starts");
    for (const input of [program.child.stdout, program.child.stderr]) {
      createInterface({ input }).on("line", (line) => history.note(name, line));
    }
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
