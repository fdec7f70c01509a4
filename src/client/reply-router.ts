import { type Cancel, type Clock, HOUR, SECOND, sleep, toSeconds } from "../base/clock.js";
import { FEEDBACK, resultKind } from "../nip90/kinds.js";
import { type NostrEvent, tagValues } from "../nostr/event.js";
import type { RelaySet } from "../relay-client/relay-set.js";
import { platform } from "./platform.js";

/** After a reconnection, replies are fetched from this long before the request, in case the provider's clock is slow. */
const MAX_CLOCK_SKEW = HOUR;
/** The longest that a request waits for a relay to confirm the subscription. */
const SUBSCRIBE_TIMEOUT = 2 * SECOND;
/** How many of a job's latest replies are remembered, to drop their repeats. */
const MAX_SEEN = 10_000;

/** What identifies a job's replies: the id and kind of its request, and the provider's key. */
export interface JobRef {
  id: string;
  kind: number;
  provider: string;
}

interface PendingJob extends JobRef {
  /** In seconds. */
  sentAt: number;
  seen: Set<string>;
  deliver(event: NostrEvent): void;
}

/**
 * Passes each job the replies that its provider signed, each once. Jobs of one kind share a subscription, because
 * relays limit how many a connection may have.
 */
export class ReplyRouter {
  readonly #relays: RelaySet;
  readonly #clock: Clock;
  readonly #subscriptions = new Map<string, Promise<void>>();
  /** By the ids of their requests, oldest first. */
  readonly #pending = new Map<string, PendingJob>();

  constructor(relays: RelaySet, clock: Clock) {
    this.#relays = relays;
    this.#clock = clock;
  }

  /** Subscribes to the replies to requests of this author and kind. Resolves once a relay has the subscription. */
  listen({ pubkey, kind }: NostrEvent): Promise<void> {
    const key = `${pubkey} ${kind}`;
    const subscribed = this.#subscriptions.get(key) ?? this.#subscribe(pubkey, kind);
    this.#subscriptions.set(key, subscribed);
    return subscribed;
  }

  /** Routes the replies to a request that is about to be sent. Call `listen` first. */
  expect(job: JobRef, sentAt: number, deliver: PendingJob["deliver"], known: readonly NostrEvent[] = []): Cancel {
    this.#pending.set(job.id, { ...job, sentAt, deliver, seen: new Set(known.map(({ id }) => id)) });
    return () => this.#pending.delete(job.id);
  }

  /**
   * Routes the replies to a request that was sent at any earlier time, on a subscription of its own. Those in `known`
   * are skipped.
   */
  resume(job: JobRef, deliver: PendingJob["deliver"], known: readonly NostrEvent[] = []): Cancel {
    const forget = this.expect(job, toSeconds(this.#clock.now()), deliver, known);
    const since = Math.max(0, ...known.map(({ created_at }) => created_at));
    const unfollow = this.#relays.follow(
      { kinds: [FEEDBACK, resultKind(job.kind)], authors: [job.provider], "#e": [job.id] },
      { since: () => since, event: (event) => void this.route(event) },
    );
    return () => {
      unfollow();
      forget();
    };
  }

  #subscribe(pubkey: string, kind: number): Promise<void> {
    const live = new AbortController();
    this.#relays.follow(
      { kinds: [FEEDBACK, resultKind(kind)], "#p": [pubkey] },
      { since: () => this.#since(), event: (event) => void this.route(event), caughtUp: () => live.abort() },
    );
    return sleep(this.#clock, SUBSCRIBE_TIMEOUT, live.signal);
  }

  #since(): number {
    const [oldest] = this.#pending.values();
    return oldest ? oldest.sentAt - toSeconds(MAX_CLOCK_SKEW) : toSeconds(this.#clock.now());
  }

  /** Passes an event to its job, unless the job has had it. */
  route(event: NostrEvent): void {
    for (const id of tagValues(event.tags, "e")) {
      const pending = this.#pending.get(id);
      if (pending?.provider !== event.pubkey) continue;
      const { kind, seen, deliver } = pending;
      if (event.kind !== FEEDBACK && event.kind !== resultKind(kind)) continue;
      // An id counts as seen only once it is verified, or a forged copy would hide the real one.
      if (seen.has(event.id) || !platform.verify(event)) return;
      seen.add(event.id);
      if (seen.size > MAX_SEEN) seen.delete(seen.values().next().value ?? "");
      deliver(event);
    }
  }
}
