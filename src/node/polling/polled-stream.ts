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

/** Another pool would publish the real reason in clear. */
const SECRET_FAILURE = "The job failed.";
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
  readonly #restart = (): void => {
    for (const poller of this.#pollers.values()) poller.restart();
  };

  constructor(receiver: StreamReceiver<PoolMessage>, parts: PollerParts) {
    this.#receiver = receiver;
    this.#parts = parts;
    setMaxListeners(0, this.#ended.signal, this.#leaving.signal);
    parts.lineage.on("grown", this.#restart);
  }

  /** Calls back once the pool has accepted the claims, or the node has been told that they are lost. */
  send({ hello, reports, wants, leaving }: NodeMessage, sent?: () => void): void {
    if (leaving) this.#leaving.abort();
    if (hello) this.#join(hello).catch((error: Error) => this.#fail(error));
    for (const want of wants) this.#pollers.get(want.runner)?.want(want);
    const calls = reports.map((report) => this.#enqueue(report));
    void Promise.all(calls.filter((_, index) => reports[index]?.type === "claim")).then(sent);
    // This answers the node's heartbeat. A pool that has gone shows in the calls that fail.
    this.#parts.clock.after(0, () => this.#tell({}));
  }

  close(): void {
    this.#ended.abort();
    this.#leaving.abort();
    this.#parts.lineage.off("grown", this.#restart);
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
      .catch((error: Error) => (isPassing(error) ? this.#fail(error) : this.#close(token, "lost")))
      .then(() => void (this.#calls.get(token) === call && this.#calls.delete(token)));
    this.#calls.set(token, call);
    return call;
  }

  async #report({ type, token, jobId, text, delay }: Report): Promise<void> {
    const { connector, claims, clock } = this.#parts;
    const options = { signal: this.#ended.signal };
    const claim = claims.byToken.get(token);
    if (!claim) return this.#close(token, "lost");
    const { encrypted, expiration } = claim.job;
    switch (type) {
      case "claim":
        if (expiration <= clock.now()) return this.#close(token, "expired");
        if (!claim.accepted) await connector.acceptJob({ jobId }, options);
        claim.accepted = true;
        return;
      case "progress":
      case "partial":
        if (!encrypted) await connector.logForJob({ jobId, log: text }, options);
        return;
      case "complete":
        await connector.completeJob({ jobId, output: text }, options);
        break;
      case "fail":
        await connector.cancelJob({ jobId, reason: encrypted ? SECRET_FAILURE : text }, options);
        break;
      case "bill":
        await connector.cancelJob({ jobId, reason: "This provider cannot take a payment through its pool." }, options);
        return this.#close(token, "lost");
      case "retry":
        claims.retries.set({ ...claim, retries: claim.retries + 1 }, clock.now() + delay);
        this.#restart();
        break;
      case "decline":
        claims.decline(claim);
    }
    this.#close(token, "settled");
  }

  #close(token: string, reason: Closure["reason"]): void {
    const { claims } = this.#parts;
    const claim = claims.byToken.get(token);
    claims.byToken.delete(token);
    this.#tell({ closures: [{ token, reason }] });
    // A poll that is under way excludes the job, which another of this node's runners may want.
    if (claim && !claim.accepted && reason === "settled") this.#restart();
  }

  #fail(error: Error): void {
    if (this.#ended.signal.aborted) return;
    // A job whose acceptance is in doubt must not run, or it might be answered twice.
    for (const [token, { accepted }] of this.#parts.claims.byToken) if (!accepted) this.#close(token, "lost");
    this.close();
    const refused = error instanceof CallError && !isPassing(error);
    this.#receiver.closed(refused ? new SetupError(error.message) : error);
  }

  #tell(message: Partial<PoolMessage>): void {
    if (!this.#ended.signal.aborted) this.#receiver.receive({ ...emptyPoolMessage(), ...message });
  }
}
