import { MINUTE, SECOND, sleep } from "../../../src/base/clock.js";
import { type JobContext, JobError, JobRunner, RunnerConfig } from "../../../src/index.js";
import { blueprintOf } from "../../../src/node/blueprint.js";
import type { Process } from "./process.js";

/** What a request tells the runner to do. */
export interface Script {
  /** Comes back in the result, and in all feedback. */
  text?: string;
  duration?: number;
  /** The nodes whose `canRun` declines, and how: by a no unless `declining` says otherwise. */
  declinedBy?: string[];
  declining?: "throw" | "hang";
  /** So many runs throw before one succeeds. */
  throws?: number;
  throwsIn?: "preRun" | "postRun";
  /** Ends in a JobError. */
  fails?: boolean;
  /** Kills its node at the end of each run. */
  crashes?: boolean;
  /** Sends progress and a partial result. */
  chatty?: boolean;
  /** Bytes to add to the result. */
  padding?: number;
}

/** One call of `run`. */
export interface Run {
  job: string;
  node: string;
  at: number;
  signal: AbortSignal;
}

/** What a result says. */
export interface Result {
  /** The index of the run that made it. */
  run: number;
  text?: string;
  /** The result of the job that it is chained to. */
  input?: string;
}

export const TIMEOUT = 2 * MINUTE;
export const RETRIES = 2;

// Compiling a template is slow, so all lives of all nodes share the blueprints.
export const SERVICES = [
  { concurrency: 4, options: { meta: { name: "parallel" }, retries: RETRIES, retryDelay: SECOND } },
  { concurrency: 1, options: { meta: { name: "serial" } } },
].map(({ concurrency, options }) => ({
  concurrency,
  blueprint: blueprintOf(new RunnerConfig({ ...options, timeout: TIMEOUT })),
}));

export class ScriptedRunner extends JobRunner {
  readonly #service: (typeof SERVICES)[number];
  readonly #node: string;
  readonly #process: Process;
  readonly #runs: Run[];

  constructor(service: (typeof SERVICES)[number], node: string, process: Process, runs: Run[]) {
    super(service.blueprint.config);
    this.setRunInParallel(true, service.concurrency);
    this.#service = service;
    this.#node = node;
    this.#process = process;
    this.#runs = runs;
  }

  override getBlueprint() {
    return this.#service.blueprint;
  }

  override async canRun(ctx: JobContext) {
    const { declinedBy, declining } = scriptOf(ctx);
    if (!declinedBy?.includes(this.#node)) return true;
    if (declining === "throw") throw new Error("canRun broke.");
    if (declining === "hang") await sleep(this.#process, MINUTE);
    return declining === "hang";
  }

  override preRun(ctx: JobContext) {
    if (scriptOf(ctx).throwsIn === "preRun") throw new Error("preRun broke.");
  }

  /** It takes no notice of its signal, as a careless runner would not. */
  override async run(ctx: JobContext) {
    const { text, duration = 0, throws = 0, fails, crashes, chatty, padding = 0 } = scriptOf(ctx);
    const run = this.#runs.push({
      job: ctx.getJob().id,
      node: this.#node,
      at: this.#process.now(),
      signal: ctx.signal,
    });
    if (chatty) ctx.progress(`Working on ${text}`);
    if (duration > 0) await sleep(this.#process, duration);
    if (chatty) ctx.partial(`Part of ${text}`);
    if (crashes) this.#process.kill();
    if (ctx.retries < throws) throw new Error(`Tripped over ${text}`);
    if (fails) throw new JobError(`Cannot do ${text}`);
    const result: Result = { run: run - 1, text, input: ctx.getJobInput("parent")?.data.trim() };
    return JSON.stringify(result) + " ".repeat(padding);
  }

  override postRun(ctx: JobContext) {
    if (scriptOf(ctx).throwsIn === "postRun") throw new Error("postRun broke.");
  }
}

function scriptOf(ctx: JobContext): Script {
  return JSON.parse(ctx.getJobParamValue("script", "{}"));
}
