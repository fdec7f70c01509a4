import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { MINUTE, sleep } from "../../../base/clock.js";
import { SetupError } from "../../../base/errors.js";
import { Mutex } from "../../../base/mutex.js";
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
import { isRefusedCall } from "../retry-pool-call.js";
import { forwardReport } from "./forward-report.js";
import { Poller, type PollingDeps } from "./poller.js";
import type { PolledJob } from "./polling-state.js";

/** Stands in for the pool's public key, which `PoolConnector` does not reveal. */
const UNNAMED_POOL = "unknown";

/** Emulates the pool's end of the job stream with `PoolConnector` calls, for a foreign pool that has no stream. */
export class PolledStream implements StreamSender<NodeMessage> {
  readonly #receiver: StreamReceiver<PoolMessage>;
  readonly #deps: PollingDeps;
  readonly #pollers = new Map<string, Poller>();
  readonly #ended = new AbortController();
  readonly #leaving = new AbortController();
  /**
   * One mutex for each claim token. A job's calls are made in order, so that its outcome never overtakes its claim or
   * feedback.
   */
  readonly #calls = new Map<string, Mutex>();
  /** Resolves once the pool has accepted or refused every claim so far. */
  #decided: Promise<unknown> = Promise.resolve();
  readonly #reconsider = (): void => {
    for (const poller of this.#pollers.values()) poller.reconsider();
  };

  constructor(receiver: StreamReceiver<PoolMessage>, deps: PollingDeps) {
    this.#receiver = receiver;
    this.#deps = deps;
    setMaxListeners(0, this.#ended.signal, this.#leaving.signal);
    deps.lineage.on("added", this.#reconsider);
  }

  /** Calls `sent` once each claim so far has been accepted by the pool, or reported to the node as lost. */
  send({ hello, reports, wants, leaving }: NodeMessage, sent?: () => void): void {
    if (leaving) this.#leaving.abort();
    if (hello) this.#join(hello).catch((error: Error) => this.#fail(error));
    for (const want of wants) this.#pollers.get(want.runner)?.want(want);
    for (const report of reports) {
      const polled = this.#deps.state.byToken.get(report.token);
      const call = this.#enqueue(report);
      if (report.type === "claim" && !polled?.accepted) this.#decided = this.#decided.then(() => call);
    }
    void this.#decided.then(sent);
    // Answer the node's heartbeat. If the pool is gone, the failing calls reveal it.
    this.#deps.clock.after(0, () => this.#deliver({}));
  }

  close(): void {
    // A job that the pool may not have assigned to us must not run, or it could be answered twice.
    for (const [token, { accepted }] of this.#deps.state.byToken) if (!accepted) this.#close(token, "lost");
    this.#ended.abort();
    this.#leaving.abort();
    this.#deps.lineage.off("added", this.#reconsider);
  }

  async #join(hello: Hello): Promise<void> {
    let refresh = await this.#announce(hello);
    for (const runner of hello.runners) {
      const poller = new Poller(runner, this.#deps, (polled, lender) => this.#offer(polled, lender));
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

  /** Announces the node and its runners. Returns the time after which the announcement must be repeated. */
  async #announce({ name, description, picture, runners }: Hello): Promise<number> {
    const { connector } = this.#deps;
    const options = { signal: this.#ended.signal };
    const { refreshInterval } = await connector.announceNode({ name, description, iconUrl: picture }, options);
    for (const { meta, template, sockets } of runners)
      await connector.announceEventTemplate({ meta, template, sockets }, options);
    return refreshInterval;
  }

  #offer(polled: PolledJob, lender: string): void {
    const { runner, retries, job } = polled;
    const token = randomUUID();
    this.#deps.state.byToken.set(token, polled);
    // A foreign pool sets `provider` only if the request named one.
    this.#deliver({ offers: [{ runner, token, retries, job, addressed: job.provider !== "", lender, account: null }] });
  }

  #enqueue(report: ReportMessage): Promise<void> {
    const calls = this.#calls.get(report.token) ?? new Mutex();
    this.#calls.set(report.token, calls);
    return calls.run(async () => {
      if (!this.#ended.signal.aborted) await this.#report(report).catch((error: Error) => this.#fail(error));
    });
  }

  async #report(report: ReportMessage): Promise<void> {
    const polled = this.#deps.state.byToken.get(report.token);
    const reason = polled ? await forwardReport(polled, report, this.#deps, this.#ended.signal) : "lost";
    if (reason) this.#close(report.token, reason);
    // Restart the pending polls: they exclude a declined job that another runner may want, and they could outlast a
    // retry's delay.
    if (["decline", "retry", "defer"].includes(report.type))
      for (const poller of this.#pollers.values()) poller.restart();
  }

  #close(token: string, reason: Closure["reason"]): void {
    this.#deps.state.byToken.delete(token);
    this.#calls.delete(token);
    this.#deliver({ closures: [{ token, reason }] });
  }

  #fail(error: Error): void {
    if (this.#ended.signal.aborted) return;
    this.close();
    this.#receiver.closed(isRefusedCall(error) ? new SetupError(error.message) : error);
  }

  #deliver(message: Partial<PoolMessage>): void {
    if (!this.#ended.signal.aborted) this.#receiver.receive({ ...emptyPoolMessage(), ...message });
  }
}
