import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { MINUTE, sleep } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { CallError } from "../../rpc/connector.js";
import type {
  Closure,
  Hello,
  NodeMessage,
  PoolMessage,
  Report,
  StreamReceiver,
  StreamSender,
} from "../../rpc/stream.js";
import { emptyPoolMessage } from "../../rpc/stream.js";
import { isPassing } from "../persist.js";
import type { Claim } from "./claims.js";
import { Poller, type PollerParts } from "./poller.js";
import { relayReport } from "./reporting.js";

/** The calls of `PoolConnector` do not tell a pool's key. */
const UNNAMED_POOL = "unknown";

/** Plays a pool's end of the job stream, with the calls of `PoolConnector`. */
export class PolledStream implements StreamSender<NodeMessage> {
  readonly #receiver: StreamReceiver<PoolMessage>;
  readonly #parts: PollerParts;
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

  constructor(receiver: StreamReceiver<PoolMessage>, parts: PollerParts) {
    this.#receiver = receiver;
    this.#parts = parts;
    setMaxListeners(0, this.#ended.signal, this.#leaving.signal);
    parts.lineage.on("grown", this.#reconsider);
  }

  /** Calls back once the pool has accepted the claims, earlier ones too, or the node has been told that they are lost. */
  send({ hello, reports, wants, leaving }: NodeMessage, sent?: () => void): void {
    if (leaving) this.#leaving.abort();
    if (hello) this.#join(hello).catch((error: Error) => this.#fail(error));
    for (const want of wants) this.#pollers.get(want.runner)?.want(want);
    for (const report of reports) {
      const claim = this.#parts.claims.byToken.get(report.token);
      const call = this.#enqueue(report);
      if (report.type === "claim" && !claim?.accepted) this.#decided = this.#decided.then(() => call);
    }
    void this.#decided.then(sent);
    // This answers the node's heartbeat. A pool that has gone shows in the calls that fail.
    this.#parts.clock.after(0, () => this.#tell({}));
  }

  close(): void {
    // A job whose acceptance is in doubt must not run, or it might be answered twice.
    for (const [token, { accepted }] of this.#parts.claims.byToken) if (!accepted) this.#close(token, "lost");
    this.#ended.abort();
    this.#leaving.abort();
    this.#parts.lineage.off("grown", this.#reconsider);
  }

  async #join(hello: Hello): Promise<void> {
    let refresh = await this.#announce(hello);
    for (const runner of hello.runners) {
      const poller = new Poller(runner, this.#parts, (claim, lender) => this.#offer(claim, lender));
      this.#pollers.set(runner.name, poller);
      poller.run(this.#leaving.signal).catch((error: Error) => this.#fail(error));
    }
    this.#tell({ pool: UNNAMED_POOL });
    for (;;) {
      await sleep(this.#parts.clock, Math.max(refresh, MINUTE), this.#leaving.signal);
      if (this.#leaving.signal.aborted) return;
      refresh = await this.#announce(hello);
    }
  }

  /** Gives the time after which it is to be repeated. */
  async #announce({ name, description, picture, runners }: Hello): Promise<number> {
    const { connector } = this.#parts;
    const options = { signal: this.#ended.signal };
    const { refreshInterval } = await connector.announceNode({ name, description, iconUrl: picture }, options);
    for (const { meta, template, sockets } of runners)
      await connector.announceEventTemplate({ meta, template, sockets }, options);
    return refreshInterval;
  }

  #offer(claim: Claim, lender: string): void {
    const { runner, retries, job } = claim;
    const token = randomUUID();
    this.#parts.claims.byToken.set(token, claim);
    // Other pools give a job the provider that its request named, and none if it named none.
    this.#tell({ offers: [{ runner, token, retries, job, addressed: job.provider !== "", lender, account: null }] });
  }

  #enqueue(report: Report): Promise<void> {
    const { token } = report;
    const call = (this.#calls.get(token) ?? Promise.resolve())
      .then(() => (this.#ended.signal.aborted ? undefined : this.#report(report)))
      .catch((error: Error) => this.#fail(error))
      .then(() => void (this.#calls.get(token) === call && this.#calls.delete(token)));
    this.#calls.set(token, call);
    return call;
  }

  async #report(report: Report): Promise<void> {
    const claim = this.#parts.claims.byToken.get(report.token);
    const reason = claim ? await relayReport(claim, report, this.#parts, this.#ended.signal) : "lost";
    if (reason) this.#close(report.token, reason);
    // A poll that is under way excludes a declined job, which another runner may want, and would outlast a retry's delay.
    if (report.type === "decline" || report.type === "retry")
      for (const poller of this.#pollers.values()) poller.restart();
  }

  #close(token: string, reason: Closure["reason"]): void {
    this.#parts.claims.byToken.delete(token);
    this.#tell({ closures: [{ token, reason }] });
  }

  #fail(error: Error): void {
    if (this.#ended.signal.aborted) return;
    this.close();
    const refused = error instanceof CallError && !isPassing(error);
    this.#receiver.closed(refused ? new SetupError(error.message) : error);
  }

  #tell(message: Partial<PoolMessage>): void {
    if (!this.#ended.signal.aborted) this.#receiver.receive({ ...emptyPoolMessage(), ...message });
  }
}
