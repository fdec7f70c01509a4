import { LRUCache } from "lru-cache";
import { type Cancel, type Clock, MINUTE, toSeconds } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import { RpcError } from "../../rpc/rpc-error.js";

const DEFAULT_STORED_EVENTS = 100;
const MAX_STORED_EVENTS = 1000;
const REMEMBERED_IDS = 20_000;
/** How far a subscription reaches back after a reconnect, for events whose authors' clocks are slow. */
const OVERLAP = MINUTE;

export interface EventSubscriptionDeps {
  clock: Clock;
  limits: Limits;
  verify(event: NostrEvent): boolean;
}

/**
 * One subscription of a node. It buffers the matching events, verified and without duplicates, until the node reads
 * them.
 */
export class EventSubscription {
  readonly node: string;
  readonly group: string;
  readAt: number;
  readonly #deps: EventSubscriptionDeps;
  readonly #active = new AbortController();
  readonly #cancels: Cancel[] = [];
  readonly #seen = new LRUCache<string, true>({ maxSize: REMEMBERED_IDS, sizeCalculation: () => 1 });
  readonly #unread: string[] = [];
  #bytes = 0;

  constructor(node: string, group: string, deps: EventSubscriptionDeps) {
    this.node = node;
    this.group = group;
    this.readAt = deps.clock.monotonic();
    this.#deps = deps;
  }

  /** Subscribes on one relay. Resolves once the relay has sent its stored events and the live subscription is open. */
  async follow(link: RelayLink, filter: Filter): Promise<void> {
    let since = Math.max(filter.since ?? 0, toSeconds(this.#deps.clock.now()));
    const live = new Promise<void>((resolve) => {
      const cancel = link.follow(filter, {
        since: () => since,
        event: (event) => void this.#add(event),
        caughtUp(time) {
          since = Math.max(since, toSeconds(time - OVERLAP));
          resolve();
        },
      });
      this.#cancels.push(cancel);
    });
    const limit = Math.min(filter.limit ?? DEFAULT_STORED_EVENTS, MAX_STORED_EVENTS);
    for (const event of (await link.query({ ...filter, limit }, this.#active.signal)).reverse()) this.#add(event);
    await live;
  }

  /** Removes and returns the oldest unread events, as JSON. A limit of 0 returns all of them. */
  read(limit: number): string[] {
    const { clock, limits } = this.#deps;
    if (this.#unread.length === 0 && this.#active.signal.aborted) {
      throw new RpcError(
        "RESOURCE_EXHAUSTED",
        `The subscription stopped when ${limits.unreadEventBytes} bytes of events lay unread. ` +
          "Subscribe again, and read more often or narrow the filters.",
      );
    }
    this.readAt = clock.monotonic();
    const events = this.#unread.splice(0, limit || this.#unread.length);
    for (const event of events) this.#bytes -= Buffer.byteLength(event);
    return events;
  }

  stop(): void {
    this.#active.abort();
    for (const cancel of this.#cancels.splice(0)) cancel();
  }

  #add(event: NostrEvent): void {
    if (this.#active.signal.aborted || this.#seen.has(event.id) || !this.#deps.verify(event)) return;
    this.#seen.set(event.id, true);
    const text = JSON.stringify(event);
    this.#bytes += Buffer.byteLength(text);
    // Stop when the buffer is full. Dropping events and carrying on would leave a gap that the node could not detect.
    if (this.#bytes > this.#deps.limits.unreadEventBytes) this.stop();
    else this.#unread.push(text);
  }
}
