import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { MINUTE, sleep } from "../../../base/clock.js";
import { SetupError } from "../../../base/errors.js";
import { RpcError } from "../../../rpc/rpc-error.js";
import type {
  Closure,
  Hello,
  NodeMessage,
  PoolMessage,
  ReportMessage,
  StreamReceiver,
  StreamSender,
} from "../../../rpc/stream.js";
import { emptyPoolMessage } from "../../../rpc/stream.js";
import { isTransientCallError } from "../retry-pool-call.js";
import { forwardReport } from "./forward-report.js";
import { Poller, type PollingDeps } from "./poller.js";
import type { PolledJob } from "./polling-state.js";

/** The calls of `PoolConnector` do not tell a pool's key. */
const UNNAMED_POOL = "unknown";

/** Plays a pool's end of the job stream, with the calls of `PoolConnector`. */
export class PolledStream implements StreamSender<NodeMessage> {
  readonly #receiver: StreamReceiver<PoolMessage>;
  readonly #deps: PollingDeps;
  readonly #pollers = new Map<string, Poller>();
  readonly #ended = new AbortController();
  readonly #leaving = new AbortController();
  /** By token, the last call on each job. A job's calls are made in turn, so that its outcome overtakes nothing. */
  readonly #calls = new Map<string, Promise<void>>();
  /** Resolves once every claim so far has been decided. */
  #decided: Promise<unknown> = Promise.resolve();
  readonly #reconsider = (): void => {
    for (const poller of this.#pollers.values()) poller.reconsider();
  };

  constructor(receiver: StreamReceiver<PoolMessage>, deps: PollingDeps) {
    this.#receiver = receiver;
    this.#deps = deps;
    setMaxListeners(0, this.#ended.signal, this.#leaving.signal);
    deps.lineage.on("grown", this.#reconsider);
  }

  /** Calls back once the pool has accepted the claims, earlier ones too, or the node has been told that they are lost. */
  send({ hello, reports, wants, leaving }: NodeMessage, sent?: () => void): void {
    if (leaving) this.#leaving.abort();
    if (hello) this.#join(hello).catch((error: Error) => this.#fail(error));
    for (const want of wants) this.#pollers.get(want.runner)?.want(want);
    for (const report of reports) {
      const claim = this.#deps.claims.byToken.get(report.token);
      const call = this.#enqueue(report);
      if (report.type === "claim" && !claim?.accepted) this.#decided = this.#decided.then(() => call);
    }
    void this.#decided.then(sent);
    // This answers the node's heartbeat. A pool that has gone shows in the calls that fail.
    this.#deps.clock.after(0, () => this.#deliver({}));
  }

  close(): void {
    // A job whose acceptance is in doubt must not run, or it might be answered twice.
    for (const [token, { accepted }] of this.#deps.claims.byToken) if (!accepted) this.#close(token, "lost");
    this.#ended.abort();
    this.#leaving.abort();
    this.#deps.lineage.off("grown", this.#reconsider);
  }

  async #join(hello: Hello): Promise<void> {
    let refresh = await this.#announce(hello);
    for (const runner of hello.runners) {
      const poller = new Poller(runner, this.#deps, (claim, lender) => this.#offer(claim, lender));
      this.#pollers.set(runner.name, poller);
      poller.run(this.#leaving.signal).catch((error: Error) => this.#fail(error));
    }
    this.#deliver({ pool: UNNAMED_POOL });
    for (;;) {
      await sleep(this.#deps.clock, Math.max(refresh, MINUTE), this.#leaving.signal);
      if (this.#leaving.signal.aborted) return;
      refresh = await this.#announce(hello);
    }
  }

  /** Gives the time after which it is to be repeated. */
  async #announce({ name, description, picture, runners }: Hello): Promise<number> {
    const { connector } = this.#deps;
    const options = { signal: this.#ended.signal };
    const { refreshInterval } = await connector.announceNode({ name, description, iconUrl: picture }, options);
    for (const { meta, template, sockets } of runners)
      await connector.announceEventTemplate({ meta, template, sockets }, options);
    return refreshInterval;
  }

  #offer(claim: PolledJob, lender: string): void {
    const { runner, retries, job } = claim;
    const token = randomUUID();
    this.#deps.claims.byToken.set(token, claim);
    // Other pools give a job the provider that its request named, and none if it named none.
    this.#deliver({ offers: [{ runner, token, retries, job, addressed: job.provider !== "", lender, account: null }] });
  }

  #enqueue(report: ReportMessage): Promise<void> {
    const { token } = report;
    const call = (this.#calls.get(token) ?? Promise.resolve())
      .then(() => (this.#ended.signal.aborted ? undefined : this.#report(report)))
      .catch((error: Error) => this.#fail(error))
      .then(() => void (this.#calls.get(token) === call && this.#calls.delete(token)));
    this.#calls.set(token, call);
    return call;
  }

  async #report(report: ReportMessage): Promise<void> {
    const claim = this.#deps.claims.byToken.get(report.token);
    const reason = claim ? await forwardReport(claim, report, this.#deps, this.#ended.signal) : "lost";
    if (reason) this.#close(report.token, reason);
    // A poll that is under way excludes a declined job, which another runner may want, and would outlast a retry's delay.
    if (report.type === "decline" || report.type === "retry")
      for (const poller of this.#pollers.values()) poller.restart();
  }

  #close(token: string, reason: Closure["reason"]): void {
    this.#deps.claims.byToken.delete(token);
    this.#deliver({ closures: [{ token, reason }] });
  }

  #fail(error: Error): void {
    if (this.#ended.signal.aborted) return;
    this.close();
    const refused = error instanceof RpcError && !isTransientCallError(error);
    this.#receiver.closed(refused ? new SetupError(error.message) : error);
  }

  #deliver(message: Partial<PoolMessage>): void {
    if (!this.#ended.signal.aborted) this.#receiver.receive({ ...emptyPoolMessage(), ...message });
  }
}
