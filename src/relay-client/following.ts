import { isEphemeralKind } from "nostr-tools/kinds";
import { backoff } from "../base/backoff.js";
import { type Cancel, sleep } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import { Backlog, type Source } from "./backlog.js";
import type { Connection } from "./connection.js";
import { type Page, type Pages, RelayError } from "./pages.js";
import { meaningOf } from "./reasons.js";
import type { Subscriptions } from "./subscriptions.js";

export interface Follower {
  /** From when stored events are wanted, in seconds. Asked each time the subscription is made. */
  since(): number;
  /**
   * The event is not verified, and may have been delivered before. Until a returned promise settles, the link reads
   * nothing from the relay. After a throw or a rejection, everything from `since()` on is delivered again.
   */
  event(event: NostrEvent, backlog: boolean): Promise<void> | undefined;
  /** Everything that the relay had received by this time, in milliseconds on our clock, has been delivered. */
  caughtUp?(time: number): void;
}

export interface Reading {
  connection: Connection;
  subscriptions: Subscriptions;
  pages: Pages;
  gap: Source["gap"];
}

/** Keeps one follower supplied: a live subscription, then the backlog, and both again whenever either fails. */
export class Following {
  readonly #filter: Filter;
  readonly #follower: Follower;
  readonly #reading: Reading;
  /** Aborting it ends the current subscription with its backlog, or the wait for the next. */
  #round = new AbortController();
  #release: Cancel | undefined;
  #caughtUpTo: number | undefined;
  #failures = 0;
  #warned = false;

  constructor({ since: _since, limit: _limit, ...filter }: Filter, follower: Follower, reading: Reading) {
    this.#filter = filter;
    this.#follower = follower;
    this.#reading = reading;
    this.#subscribe();
  }

  /** The relay has answered a question asked at this time, so all that it sent before has arrived. */
  provedAlive(time: number): void {
    if (this.#caughtUpTo === undefined || time < this.#caughtUpTo) return;
    this.#failures = 0;
    this.#warned = false;
    this.#guard(() => this.#follower.caughtUp?.(time));
  }

  stop(): void {
    this.#round.abort();
    this.#caughtUpTo = undefined;
    this.#release?.();
  }

  #subscribe(): void {
    const { signal } = this.#round;
    let live = false;
    // Only an EOSE shows that the relay took the subscription, and some send none for a limit of 0.
    const cancel = this.#reading.subscriptions.subscribe(
      { ...this.#filter, limit: 1 },
      {
        // What is stored comes with the backlog.
        event: (event) => (live || isEphemeralKind(event.kind)) && this.#deliver(event, false),
        eose: () => {
          live = true;
          this.#catchUp(signal).catch((error) => signal.aborted || this.#fail(error));
        },
        ended: (ending) => this.#fail(new RelayError(this.#reading.connection.url, ending)),
      },
    );
    signal.addEventListener("abort", cancel);
  }

  async #catchUp(signal: AbortSignal): Promise<void> {
    const { connection, gap } = this.#reading;
    const { inbox, clock } = connection;
    const startedAt = clock.now();
    const since = Math.max(0, Math.floor(this.#follower.since()));
    const backlog = new Backlog({ fetch: (filter) => this.#fetch(filter, signal), gap });
    for await (const events of backlog.read({ ...this.#filter, since })) {
      for (const event of events) {
        while (inbox.held) await inbox.held;
        signal.throwIfAborted();
        this.#deliver(event, true);
      }
      while (inbox.held) await inbox.held;
    }
    signal.throwIfAborted();
    this.#caughtUpTo = startedAt;
    this.#follower.caughtUp?.(startedAt);
  }

  /** Waits out a rate limit. To start the backlog again would only meet the limit at the same page. */
  async #fetch(filter: Filter, signal: AbortSignal): Promise<Page> {
    for (let failures = 1; ; failures++) {
      try {
        return await this.#reading.pages.fetch(filter, signal);
      } catch (error) {
        if (!(error instanceof RelayError) || meaningOf(error.ending.reason) !== "rate-limited") throw error;
        await sleep(this.#reading.connection.clock, backoff(failures), signal);
      }
    }
  }

  #deliver(event: NostrEvent, backlog: boolean): void {
    const { signal } = this.#round;
    this.#guard(() => {
      const busy = this.#follower.event(event, backlog);
      if (!busy) return;
      const release = this.#reading.connection.inbox.hold();
      this.#release = release;
      if (signal.aborted) release();
      busy.then(release, (error) => {
        if (!signal.aborted) this.#fail(error);
        release();
      });
    });
  }

  #guard(callFollower: () => void): void {
    const { signal } = this.#round;
    try {
      callFollower();
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    const { url, clock, log } = this.#reading.connection;
    this.#round.abort();
    this.#round = new AbortController();
    this.#caughtUpTo = undefined;
    // The connection reports its own failures, and has its own back-off.
    if (error instanceof RelayError && error.ending.cause === "lost") {
      this.#subscribe();
      return;
    }
    const what =
      error instanceof RelayError ? error.message : `Could not take events from ${url}: ${messageOf(error)}.`;
    if (!this.#warned) log.warn({ filter: this.#filter }, `${what} The subscription is made again until it holds.`);
    this.#warned = true;
    const cancel = clock.after(backoff(++this.#failures), () => this.#subscribe());
    this.#round.signal.addEventListener("abort", cancel);
  }
}
