import { MINUTE, SECOND, sleep } from "../../../src/base/clock.js";
import { type JobContext, JobError, JobRunner, RunnerConfig } from "../../../src/index.js";
import { resolveRunnerConfig } from "../../../src/node/runner/resolved-config.js";
import { POOL } from "./keys.js";
import type { Process } from "./process.js";
import { paidFor } from "./wallet.js";
import type { World } from "./world.js";

/** What a request tells the runner to do. */
export interface Script {
  /** Comes back in the result, and in all feedback. */
  text?: string;
  duration?: number;
  /** The nodes whose `canRun` declines. It returns false, unless `declining` makes it throw or hang. */
  declinedBy?: string[];
  declining?: "throw" | "hang";
  /** Which calls of `canRun` on such a node do so, counted from 1. By default, all. */
  declines?: number[];
  /** Each run blocks its node's event loop for so long. */
  blocks?: number;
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
  /** "parallel" is paid first, and "serial" afterwards. */
  price?: number;
  /** Asked for during the run. */
  extra?: number;
  /** A sub-job's script, and the most to pay for it. */
  buys?: Script & { budget: number; timeout?: number };
}

/** One call of `run`. */
export interface Run {
  job: string;
  node: string;
  at: number;
  signal: AbortSignal;
  script: Script;
  payment: "before" | "after";
  /** How much had been paid for the job to the node's wallet when the run began. */
  paidAtStart: number;
  paidAfterAsking?: number;
  /** Whether its `ctx.call` has returned or thrown. */
  callEnded?: boolean;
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

// Compiling a template is slow, so all node processes share the resolved configs.
export const SERVICES = [
  { concurrency: 4, options: { meta: { name: "parallel" }, retries: RETRIES, retryDelay: SECOND } },
  { concurrency: 1, options: { meta: { name: "serial" }, payment: "after" as const } },
].map(({ concurrency, options }) => ({
  concurrency,
  resolved: resolveRunnerConfig(new RunnerConfig({ ...options, timeout: TIMEOUT })),
}));

export const TOOL = {
  concurrency: 4,
  resolved: resolveRunnerConfig(
    new RunnerConfig({
      meta: { name: "tool", tags: ["tool"] },
      // The default template makes a param of an object.
      sockets: { in: { script: { type: "object" } } },
      retries: RETRIES,
      retryDelay: SECOND,
      timeout: TIMEOUT,
    }),
  ),
};

export class ScriptedRunner extends JobRunner {
  readonly #resolved: (typeof SERVICES)[number]["resolved"];
  readonly #node: { name: string; wallet?: string };
  readonly #process: Process;
  readonly #world: World;
  /** How often `canRun` has been called, by job. */
  readonly #checks = new Map<string, number>();

  constructor(
    { resolved, concurrency }: (typeof SERVICES)[number],
    node: { name: string; wallet?: string },
    process: Process,
    world: World,
  ) {
    super(resolved.config);
    this.setRunInParallel(true, concurrency);
    const freeJobsPerDay = resolved.config.meta.name === "parallel" ? world.allowance : 0;
    this.#resolved = { ...resolved, config: { ...resolved.config, freeJobsPerDay } };
    this.#node = node;
    this.#process = process;
    this.#world = world;
  }

  override getResolvedConfig() {
    return this.#resolved;
  }

  override getPrice(ctx: JobContext) {
    return scriptOf(ctx).price;
  }

  override async canRun(ctx: JobContext) {
    const { declinedBy, declining, declines } = scriptOf(ctx);
    const nth = (this.#checks.get(ctx.getJob().id) ?? 0) + 1;
    this.#checks.set(ctx.getJob().id, nth);
    if (!declinedBy?.includes(this.#node.name) || declines?.includes(nth) === false) return true;
    if (declining === "throw") throw new Error("canRun broke.");
    if (declining === "hang") await sleep(this.#process, MINUTE);
    return declining === "hang";
  }

  override preRun(ctx: JobContext) {
    if (scriptOf(ctx).throwsIn === "preRun") throw new Error("preRun broke.");
  }

  /** Ignores its abort signal, as a careless runner would. */
  override async run(ctx: JobContext) {
    const script = scriptOf(ctx);
    const { text, duration = 0, throws = 0, fails, crashes, chatty, padding = 0, extra, buys, blocks } = script;
    const job = ctx.getJob().id;
    const paid = () => paidFor(this.#world.bank, job, this.#node.wallet ?? "");
    const record: Run = {
      job,
      node: this.#node.name,
      at: this.#process.now(),
      signal: ctx.signal,
      script,
      payment: this.#resolved.config.payment,
      paidAtStart: paid(),
    };
    const run = this.#world.runs.push(record);
    if (blocks) await this.#process.block(blocks);
    if (extra) {
      await ctx.requestPayment(extra);
      record.paidAfterAsking = paid();
    }
    if (buys) {
      await ctx.call(actionFor({ ...buys, text: `part of ${text}` }), {}, buys).finally(() => {
        record.callEnded = true;
      });
    }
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

function actionFor(script: Script) {
  const tags = [
    ["param", "run-on", "parallel"],
    ["param", "script", JSON.stringify(script)],
  ];
  const template = JSON.stringify({ kind: 5003, tags, content: "" });
  return { name: "parallel", provider: POOL.pubkey, template, meta: {}, sockets: {} };
}

function scriptOf(ctx: JobContext): Script {
  return JSON.parse(ctx.getJobParamValue("script", "{}"));
}
