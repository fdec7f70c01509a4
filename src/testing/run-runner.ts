import { systemClock as clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type Logger, silentLogger } from "../base/logger.js";
import type { Environment } from "../base/settings/environment.js";
import { withTimeout } from "../base/timeout.js";
import type { OfferedAction } from "../client/actions.js";
import type { CallInput } from "../client/drafts.js";
import type { Job } from "../client/job.js";
import type { CallOptions } from "../client/options.js";
import { NodeWallet } from "../node/context/node-wallet.js";
import { nodeStorage } from "../node/context/storage/storage.js";
import { JobLineage } from "../node/pool/job-lineage.js";
import type { AnyRunner } from "../node/runner/any-runner.js";
import type { JobRunner } from "../node/runner/job-runner.js";
import { NodeWorker } from "../node/worker/node-worker.js";
import { Identity } from "../nostr/identity.js";
import { CAN_RUN_ATTEMPTS } from "../rpc/report.js";
import type { Connect } from "../rpc/stream.js";
import type { Sockets } from "../template/sockets.js";
import { untilAnnounced } from "./announced.js";
import { OfflineNode } from "./offline-node.js";
import { openOfflinePool } from "./offline-pool.js";
import { PLAY_FUNDS, playBank } from "./play-money.js";
import { PlayWallet } from "./play-wallet/index.js";

/** How long to wait for `postRun`, or for an aborted run, to return. */
const GRACE = 5 * SECOND;

/**
 * The options of `runRunner`. `encrypt`, `signal` and `timeout` work as for a client's call, except that
 * `encrypt` is off by default.
 *
 * @example
 * ```ts
 * import type { RunRunnerOptions } from "openagents-node/testing";
 *
 * const options: RunRunnerOptions = { encrypt: true, fetch: () => new Response("A long page") };
 * ```
 */
export interface RunRunnerOptions extends Pick<CallOptions, "encrypt" | "signal" | "timeout"> {
  /** The runners that sub-jobs can call: real ones or stubs. */
  others?: readonly AnyRunner[];
  /** Answers `ctx.fetch`, which throws without it. */
  fetch?(request: Request): Response | Promise<Response>;
  /** What `node.getEnvironment()` returns. */
  env?: Environment;
}

/**
 * A job as its customer saw it. It has either a `result` or an `error`.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import type { RunOutcome } from "openagents-node/testing";
 *
 * declare const outcome: RunOutcome;
 * assert.equal(outcome.result, "HELLO");
 * assert.equal(outcome.paid, 0);
 * ```
 */
export interface RunOutcome {
  /** The result's text, or a file's URL. */
  result?: string;
  /** The result, if it is a file. */
  file?: File;
  /** The error that the customer got. An invalid input and a job that `canRun` declines are errors too. */
  error?: string;
  /** What the runner threw, if that was hidden from the customer. */
  cause?: unknown;
  /** The texts of `ctx.progress` and `ctx.partial`. */
  feedback: { status: string; text: string }[];
  /** How many millisats of play money the customer paid. */
  paid: number;
}

/**
 * Runs one job through the real client, pool and node, connected in memory, and returns what the customer saw. It opens
 * no socket. It rejects if the runner's configuration is invalid or its `init` throws.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { defineRunner } from "openagents-node";
 * import { runRunner } from "openagents-node/testing";
 *
 * const sockets = { in: { text: { type: "string", required: true } } } as const;
 * const shout = defineRunner({ name: "shout", sockets, run: ({ input }) => input.text.toUpperCase() });
 * const { result } = await runRunner(shout, { text: "hello" });
 * assert.equal(result, "HELLO");
 * ```
 */
export async function runRunner<S extends Sockets>(
  runner: JobRunner<S>,
  input: CallInput<S>,
  { others = [], fetch: answer = offline, env = {}, ...callOptions }: RunRunnerOptions = {},
): Promise<RunOutcome> {
  const { client, connect, connector, token, dataDir, close } = await openOfflinePool();
  const runners = [runner, ...others] as JobRunner[];
  const bank = playBank();
  const finished = new AbortController();
  let cause: unknown;
  const log: Logger = {
    ...silentLogger,
    error(fields: object | string) {
      cause = (fields as { err?: unknown }).err ?? cause;
    },
    child: () => log,
  };
  const node = new OfflineNode({ connector, env, dataDir, log, signal: finished.signal });
  const declined = new AbortController();
  let worker: NodeWorker | undefined;
  let outcome: RunOutcome;
  try {
    for (const one of runners) node.registerRunner(one);
    for (const one of runners) await one.init(node);
    worker = new NodeWorker({
      node,
      profile: { name: "Test", description: "Tests", picture: "" },
      runners,
      connect: watchDeclines(connect, runner.getMeta().name, declined),
      services: {
        connector,
        lineage: new JobLineage(),
        shareErrors: false,
        memoryDir: node.getMemoryDir(),
        storage: nodeStorage(connector, token, clock),
        nodeWallet: new NodeWallet({
          wallet: new PlayWallet(bank, "provider"),
          node: new Identity(token).pubkey,
          connector,
          clock,
          log,
        }),
        fetch: async (...given) => answer(new Request(...given)),
      },
      defaultPrice: 0,
      clock,
      log,
      joined() {},
      dropped() {},
    });
    const [action] = await untilAnnounced(client, runners);
    const signal = AbortSignal.any([declined.signal, callOptions.signal ?? finished.signal]);
    const spending = { wallet: new PlayWallet(bank, "customer"), budget: PLAY_FUNDS };
    outcome = await outcomeOf(
      client.call(action as OfferedAction<S>, input, {
        ...callOptions,
        ...spending,
        encrypt: callOptions.encrypt ?? false,
        signal,
      }),
    );
  } finally {
    await withTimeout(clock, GRACE, async (graceOver) => worker?.stop(graceOver));
    finished.abort();
    await close();
  }
  return cause === undefined ? outcome : { ...outcome, cause };
}

async function outcomeOf(call: Promise<Job>): Promise<RunOutcome> {
  const feedback: RunOutcome["feedback"] = [];
  let job: Job | undefined;
  try {
    job = await call;
    for await (const { status, text } of job.feedback()) {
      if (text && (status === "processing" || status === "partial")) feedback.push({ status, text });
    }
    const { content, file } = await job.result();
    return { result: content, ...(file && { file: await file.blob() }), feedback, paid: job.paid };
  } catch (error) {
    return { error: messageOf(error), feedback, paid: job?.paid ?? 0 };
  }
}

/**
 * Aborts `declined` when the runner declines its job. A customer is never told of a decline, and would wait until its
 * time-out.
 */
function watchDeclines(connect: Connect, name: string, declined: AbortController): Connect {
  let failures = 0;
  return (receiver) => {
    const stream = connect(receiver);
    return {
      ...stream,
      send(message, sent) {
        for (const { type, runner, delay } of message.reports) {
          if (type !== "decline" || runner !== name) continue;
          if (!delay) declined.abort(new Error("canRun declined the job."));
          else if (++failures === CAN_RUN_ATTEMPTS) declined.abort(new Error("canRun kept failing."));
        }
        stream.send(message, sent);
      },
    };
  };
}

function offline({ url }: Request): never {
  throw new Error(`The runner fetched ${url}. Give runRunner a \`fetch\` that answers it.`);
}
