import { once } from "node:events";
import { onTestFinished } from "vitest";
import { type JobContext, JobRunner, RunnerConfig, type RunnerOptions } from "../../src/index.js";

type Hooks = Partial<Pick<JobRunner, "init" | "loop" | "canRun" | "preRun" | "run" | "postRun">>;

/** A runner that serves the run-on `probe` with the given hooks. By default it answers with its own name. */
export function probe(hooks: Hooks = {}, options: Partial<RunnerOptions> = {}) {
  const config = new RunnerConfig({ meta: { name: "Probe" }, filter: { filterByRunOn: "probe" }, ...options });
  class Probe extends JobRunner {
    override run(): unknown {
      return config.meta.name;
    }
  }
  return Object.assign(new Probe(config) as JobRunner, hooks);
}

/** A promise for a runner to wait on. It resolves when the test calls `open`, or ends. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  onTestFinished(open);
  return { open, opened };
}

/** A `run` that lasts until its job is aborted, and then returns as if it had succeeded. */
export function untilAborted() {
  const signals: AbortSignal[] = [];
  async function run({ signal }: JobContext) {
    signals.push(signal);
    await once(signal, "abort");
    return "too late";
  }
  return { signals, run };
}

export function text(data: string) {
  return [["i", data, "text"]];
}

export function textOf(ctx: JobContext) {
  return ctx.getJobInput()?.data;
}
