import { systemClock as clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type Logger, silentLogger } from "../base/logger.js";
import type { Environment } from "../base/settings/environment.js";
import type { OfferedAction } from "../client/actions.js";
import type { CallInput } from "../client/drafts.js";
import type { Job } from "../client/job.js";
import type { CallOptions } from "../client/options.js";
import { NodeWallet } from "../node/context/node-wallet.js";
import { nodeStorage } from "../node/context/storage/storage.js";
import { JobLineage } from "../node/pool/job-lineage.js";
import type { JobRunner } from "../node/runner/job-runner.js";
import { NodeWorker } from "../node/worker/node-worker.js";
import type { Connect } from "../rpc/stream.js";
import type { Sockets } from "../template/sockets.js";
import { untilAnnounced } from "./announced.js";
import type { AnyRunner } from "./any-runner.js";
import { OfflineNode } from "./offline-node.js";
import { openOfflinePool } from "./offline-pool.js";
import { PLAY_FUNDS, playBank } from "./play-money.js";
import { PlayWallet } from "./play-wallet/index.js";

/** How long `postRun`, or a run that was aborted, has to return. */
const GRACE = 5 * SECOND;

export interface RunRunnerOptions extends Pick<CallOptions, "encrypt" | "signal" | "timeout"> {
  /** The runners that its sub-jobs can reach, real ones or stubs. */
  others?: readonly AnyRunner[];
  /** Answers `ctx.fetch`, which otherwise throws. */
  fetch?(request: Request): Response | Promise<Response>;
  /** What `node.getEnvironment()` gives. */
  env?: Environment;
}

/** A job as its customer saw it. It has a `result` or an `error`. */
export interface RunOutcome {
  result?: string;
  error?: string;
  /** What the runner threw, where the customer is not told. */
  cause?: unknown;
  /** The texts of `ctx.progress` and `ctx.partial`. */
  feedback: { status: string; text: string }[];
  /** In millisats of play money. */
  paid: number;
}

/** Has a customer call the runner, through the real node and pool but with no socket. Throws what `init` throws. */
export async function runRunner<S extends Sockets>(
  runner: JobRunner<S>,
  input: CallInput<S>,
  { others = [], fetch: answer = offline, env = {}, ...callOptions }: RunRunnerOptions = {},
): Promise<RunOutcome> {
  const { client, connect, connector, token, dataDir, close } = await openOfflinePool();
  const runners = [runner, ...others] as JobRunner[];
  const bank = playBank();
  const over = new AbortController();
  let cause: unknown;
  const log: Logger = {
    ...silentLogger,
    error(fields: object | string) {
      cause = (fields as { err?: unknown }).err ?? cause;
    },
    child: () => log,
  };
  const node = new OfflineNode({ connector, env, dataDir, log, signal: over.signal });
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
        storage: nodeStorage(connector, token, clock),
        nodeWallet: new NodeWallet({ wallet: new PlayWallet(bank, "provider"), connector, clock, log }),
        fetch: async (...given) => answer(new Request(...given)),
      },
      defaultPrice: 0,
      clock,
      log,
      joined() {},
      dropped() {},
    });
    const [action] = await untilAnnounced(client, runners);
    const signal = AbortSignal.any([declined.signal, callOptions.signal ?? over.signal]);
    const spending = { wallet: new PlayWallet(bank, "customer"), budget: PLAY_FUNDS };
    outcome = await outcomeOf(client.call(action as OfferedAction<S>, input, { ...callOptions, ...spending, signal }));
  } finally {
    await worker?.stop(AbortSignal.timeout(GRACE));
    over.abort();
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
    return { result: (await job.result()).content, feedback, paid: job.paid };
  } catch (error) {
    return { error: messageOf(error), feedback, paid: job?.paid ?? 0 };
  }
}

/** A customer is never told of a decline, and would wait until its time is up. */
function watchDeclines(connect: Connect, name: string, declined: AbortController): Connect {
  return (receiver) => {
    const stream = connect(receiver);
    return {
      ...stream,
      send(message, sent) {
        if (message.reports.some(({ type, runner }) => type === "decline" && runner === name))
          declined.abort(new Error("canRun declined the job."));
        stream.send(message, sent);
      },
    };
  };
}

function offline({ url }: Request): never {
  throw new Error(`The runner fetched ${url}. Give runRunner a \`fetch\` that answers it.`);
}
