import { type Cancel, type Clock, MINUTE, offsetOf, sleep, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { Mutex } from "../../base/mutex.js";
import { DELETION } from "../../nip90/kinds.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { CustomerClock } from "./customer-clock.js";
import type { EventIntake, ReceivedEvent } from "./event-intake.js";

/** A subscription starts this long before its cursor, so a new runner also sees the requests of this period. */
const OVERLAP = 5 * MINUTE;
/** Small enough that a flood from one relay does not starve other relays, or the running jobs. */
const BATCH_SIZE = 32;
/** With this many events not yet stored, the subscription is paused. */
const MAX_WAITING = 256;

export interface RelaySubscriberDeps {
  store: Store;
  intake: EventIntake;
  customerClock: CustomerClock;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/**
 * Subscribes to requests and deletions on one relay, and passes them to `EventIntake` in batches. It stores a cursor
 * for each kind, so that a restarted pool reads what it missed.
 */
export class RelaySubscriber {
  readonly #link: RelayLink;
  readonly #deps: RelaySubscriberDeps;
  #cursors = new Map<number, number>();
  /** The batch that is still being filled. */
  #batch?: ReceivedEvent[];
  #waiting = 0;
  readonly #mutex = new Mutex();
  /** Resolves once every event received so far is stored. */
  #stored: Promise<void> = Promise.resolve();
  #requestKinds: number[] = [];
  #unfollow?: Cancel;

  constructor(link: RelayLink, deps: RelaySubscriberDeps) {
    this.#link = link;
    this.#deps = deps;
  }

  async loadCursors(): Promise<void> {
    this.#cursors = await this.#deps.store.read((tables) => tables.cursors.forRelay(this.#link.url));
  }

  /**
   * Replaces the subscription with one for these request kinds. Recent events are read again. An empty list ends it.
   */
  follow(requestKinds: number[]): void {
    this.#requestKinds = requestKinds;
    const unfollow = this.#unfollow;
    this.#unfollow = requestKinds.length > 0 ? this.#subscribe([DELETION, ...requestKinds]) : undefined;
    unfollow?.();
  }

  /** Reads again every request that may still be open. After the clock has been wrong, the cursors cannot be trusted. */
  reread(): void {
    if (this.#requestKinds.length === 0) return;
    const unfollow = this.#read(
      [DELETION, ...this.#requestKinds],
      () => 0,
      () => unfollow(),
    );
  }

  #subscribe(kinds: number[]): Cancel {
    const { clock } = this.#deps;
    // A new kind's cursor is stored at once, since the relay may be down for longer than the overlap.
    const newKinds = kinds.filter((kind) => !this.#cursors.has(kind));
    if (newKinds.length > 0) this.#advance(newKinds, clock.now());
    const oldestCursor = (): number => {
      const now = clock.now();
      const cursors = kinds.map((kind) => this.#cursors.get(kind) ?? now);
      // A cursor in the future was set by a clock that was wrong, so it says nothing.
      return Math.max(...cursors) > now + OVERLAP ? 0 : Math.min(...cursors);
    };
    return this.#read(kinds, oldestCursor, (time) => void this.#stored.then(() => this.#advance(kinds, time)));
  }

  /** Follows these kinds from the time that `from` returns, but from no earlier than a request may still be open. */
  #read(kinds: number[], from: () => number, caughtUp: (time: number) => void): Cancel {
    const { clock, customerClock } = this.#deps;
    let clockOffset: number | undefined;
    return this.#link.follow(
      { kinds },
      {
        since: () => {
          clockOffset = offsetOf(clock);
          return toSeconds(Math.max(from(), clock.now() - TIMING.requestTtl) - customerClock.lead - OVERLAP);
        },
        lead: () => customerClock.lead,
        event: (event, backlog) => this.#receive({ event, backlog, clockOffset, relay: this.#link.url }),
        caughtUp,
      },
    );
  }

  #receive(received: ReceivedEvent): Promise<void> | undefined {
    if (!this.#batch || this.#batch.length === BATCH_SIZE) {
      const batch: ReceivedEvent[] = [];
      this.#batch = batch;
      this.#stored = this.#mutex.run(() => this.#ingest(batch));
    }
    this.#batch.push(received);
    return ++this.#waiting >= MAX_WAITING ? this.#stored : undefined;
  }

  async #ingest(batch: ReceivedEvent[]): Promise<void> {
    const { intake, clock, log } = this.#deps;
    // Yield first, so that events that the socket has already read join the batch, and other work can run.
    await sleep(clock, 0);
    if (this.#batch === batch) this.#batch = undefined;
    await inBackground(intake.ingest(batch), log);
    this.#waiting -= batch.length;
  }

  #advance(kinds: number[], time: number): void {
    const { store, log, signal } = this.#deps;
    // During shutdown a batch may be dropped, and the next start must read it again.
    if (signal.aborted) return;
    for (const kind of kinds) this.#cursors.set(kind, time);
    void inBackground(
      store.write((tx) => tx.cursors.advance(this.#link.url, kinds, time), "lazy"),
      log,
    );
  }
}
