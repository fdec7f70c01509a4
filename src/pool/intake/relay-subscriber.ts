import { type Cancel, type Clock, MINUTE, sleep, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { DELETION } from "../../nip90/kinds.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { EventIntake, ReceivedEvent } from "./event-intake.js";

/** How far back a subscription reaches before its cursor. That is also how far a new filter looks back. */
const OVERLAP = 5 * MINUTE;
/** Small enough that one relay's flood leaves turns for the others, and for the work on jobs. */
const BATCH = 32;
const MAX_WAITING = 256;

export interface RelaySubscriberDeps {
  store: Store;
  intake: EventIntake;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/** One relay's requests and cancellations on their way in, and the cursors from which a restart goes on. */
export class RelaySubscriber {
  readonly #link: RelayLink;
  readonly #deps: RelaySubscriberDeps;
  #cursors = new Map<number, number>();
  /** The batch that is still being filled. */
  #batch?: ReceivedEvent[];
  #waiting = 0;
  /** Resolves once all that has been delivered so far is stored. */
  #stored: Promise<void> = Promise.resolve();
  #unfollow?: Cancel;

  constructor(link: RelayLink, deps: RelaySubscriberDeps) {
    this.#link = link;
    this.#deps = deps;
  }

  async loadCursors(): Promise<void> {
    this.#cursors = await this.#deps.store.read((tables) => tables.cursors.forRelay(this.#link.url));
  }

  /** Follows these request kinds in place of the earlier ones, and reads the overlap again. */
  follow(requestKinds: number[]): void {
    const unfollow = this.#unfollow;
    this.#unfollow = requestKinds.length > 0 ? this.#subscribe([DELETION, ...requestKinds]) : undefined;
    unfollow?.();
  }

  #subscribe(kinds: number[]): Cancel {
    const { clock } = this.#deps;
    // A new kind's cursor is stored at once, since the relay may be down for longer than the overlap.
    const uncharted = kinds.filter((kind) => !this.#cursors.has(kind));
    if (uncharted.length > 0) this.#advance(uncharted, clock.now());
    return this.#link.follow(
      { kinds },
      {
        since: () => {
          const oldest = Math.min(...kinds.map((kind) => this.#cursors.get(kind) ?? clock.now()));
          return toSeconds(Math.max(oldest, clock.now() - TIMING.requestTtl) - OVERLAP);
        },
        event: (event, backlog) => this.#receive({ event, backlog }),
        caughtUp: (time) => void this.#stored.then(() => this.#advance(kinds, time)),
      },
    );
  }

  #receive(delivery: ReceivedEvent): Promise<void> | undefined {
    if (!this.#batch || this.#batch.length === BATCH) {
      const batch: ReceivedEvent[] = [];
      this.#batch = batch;
      this.#stored = this.#stored.then(() => this.#take(batch));
    }
    this.#batch.push(delivery);
    return ++this.#waiting >= MAX_WAITING ? this.#stored : undefined;
  }

  async #take(batch: ReceivedEvent[]): Promise<void> {
    const { intake, clock, log } = this.#deps;
    // Whatever else the socket has already read joins the batch, and other work gets its turn.
    await sleep(clock, 0);
    if (this.#batch === batch) this.#batch = undefined;
    await inBackground(intake.ingest(batch), log);
    this.#waiting -= batch.length;
  }

  #advance(kinds: number[], time: number): void {
    const { store, log, signal } = this.#deps;
    // At shutdown a batch may be dropped, and must then be read again.
    if (signal.aborted) return;
    for (const kind of kinds) this.#cursors.set(kind, time);
    void inBackground(
      store.write((tx) => tx.cursors.advance(this.#link.url, kinds, time), "lazy"),
      log,
    );
  }
}
