import { type Cancel, type Clock, MINUTE, repeat, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { FEEDBACK, resultKind } from "../../nip90/kinds.js";
import type { Follower } from "../../relay-client/relay-link.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { ReplyStore } from "./reply-store.js";

/** How far a subscription reaches back, since providers' clocks may be behind ours. */
const OVERLAP = 5 * MINUTE;

export interface ReplySubscriberDeps {
  store: Store;
  replyStore: ReplyStore;
  relays: RelaySet;
  pubkey: string;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/** Subscribes to the replies to the pool's own requests and stores them, for as long as any such request is open. */
export class ReplySubscriber {
  readonly #deps: ReplySubscriberDeps;
  /** The request kinds whose replies are subscribed to, each with the time until which the subscription is kept. */
  readonly #kinds = new Map<number, number>();
  #unsubscribe?: Cancel;

  constructor(deps: ReplySubscriberDeps) {
    this.#deps = deps;
  }

  async start(): Promise<void> {
    const { clock, log, signal } = this.#deps;
    await this.#refreshKinds();
    void repeat(clock, MINUTE, signal, () => inBackground(this.#refreshKinds(), log));
  }

  /** Subscribes to the replies to requests of this kind, for at least another minute. */
  watch(kind: number): void {
    const known = this.#kinds.has(kind);
    this.#kinds.set(kind, this.#deps.clock.monotonic() + MINUTE);
    if (!known) this.#resubscribe();
  }

  /** Watches the kinds of all open requests, including those that other processes sent, and drops the other kinds. */
  async #refreshKinds(): Promise<void> {
    const { store, clock } = this.#deps;
    for (const kind of await store.read((tables) => tables.outgoingRequests.kindsAfter(clock.now()))) this.watch(kind);
    const stale = [...this.#kinds].filter(([, until]) => until < clock.monotonic());
    for (const [kind] of stale) this.#kinds.delete(kind);
    if (stale.length > 0) this.#resubscribe();
  }

  #resubscribe(): void {
    const { relays, pubkey } = this.#deps;
    const previous = this.#unsubscribe;
    const filter = { kinds: [FEEDBACK, ...[...this.#kinds.keys()].map(resultKind)], "#p": [pubkey] };
    this.#unsubscribe = this.#kinds.size > 0 ? relays.follow(filter, () => this.#newFollower()) : undefined;
    previous?.();
  }

  /** Each relay has its own follower, which remembers how far that relay has been read. */
  #newFollower(): Follower {
    let from = this.#deps.clock.now() - TIMING.requestTtl;
    return {
      since: () => toSeconds(from - OVERLAP),
      event: (event) => this.#deps.replyStore.addFromRelay(event),
      caughtUp: (time) => {
        from = time;
      },
    };
  }
}
