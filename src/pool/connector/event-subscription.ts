import { type Cancel, type Clock, MINUTE, SECOND, sleep, toSeconds } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import { RecentSet } from "../../base/recent-set.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import { RpcError } from "../../rpc/rpc-error.js";

const DEFAULT_STORED_EVENTS = 100;
const MAX_STORED_EVENTS = 1000;
const REMEMBERED_IDS = 20_000;
/** How far a subscription reaches back after a reconnect, for events whose authors' clocks are slow. */
const OVERLAP = MINUTE;
/** How long a burst of events waits for a node to make room in its buffer. */
const DRAIN_TIMEOUT = 5 * SECOND;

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
  readonly #seen = new RecentSet(REMEMBERED_IDS);
  readonly #unread: string[] = [];
  readonly #ownNode: boolean;
  #bytes = 0;
  /** Set from when the buffer is half full until the node has emptied it. */
  #draining?: { emptied: AbortController; wait: Promise<void> };

  /** `ownNode` is set for a node that reads without pause, and wants to know the relay of each event. */
  constructor(node: string, group: string, ownNode: boolean, deps: EventSubscriptionDeps) {
    this.node = node;
    this.group = group;
    this.readAt = deps.clock.monotonic();
    this.#ownNode = ownNode;
    this.#deps = deps;
  }

  /** Subscribes on one relay. Resolves once the relay has sent its stored events and the live subscription is open. */
  async follow(link: RelayLink, filter: Filter): Promise<void> {
    let since = Math.max(filter.since ?? 0, toSeconds(this.#deps.clock.now()));
    const live = new Promise<void>((resolve) => {
      const cancel = link.follow(filter, {
        since: () => since,
        event: (event) => {
          this.#add(event, link.url);
          return this.#waitForRoom();
        },
        caughtUp(time) {
          since = Math.max(since, toSeconds(time - OVERLAP));
          resolve();
        },
      });
      this.#cancels.push(cancel);
    });
    const limit = Math.min(filter.limit ?? DEFAULT_STORED_EVENTS, MAX_STORED_EVENTS);
    for (const event of (await link.query({ ...filter, limit }, this.#active.signal)).reverse())
      this.#add(event, link.url);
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
    if (this.#unread.length === 0) {
      this.#draining?.emptied.abort();
      this.#draining = undefined;
    }
    return events;
  }

  stop(): void {
    this.#active.abort();
    this.#draining?.emptied.abort();
    for (const cancel of this.#cancels.splice(0)) cancel();
  }

  /**
   * Backpressure: holds up a burst while the node catches up. A node that does not catch up in time is not waited for
   * again, since other nodes' subscriptions share the connection.
   */
  #waitForRoom(): Promise<void> | undefined {
    const { clock, limits } = this.#deps;
    if (!this.#ownNode || this.#bytes < limits.unreadEventBytes / 2) return undefined;
    if (!this.#draining) {
      const emptied = new AbortController();
      this.#draining = { emptied, wait: sleep(clock, DRAIN_TIMEOUT, emptied.signal) };
    }
    return this.#draining.wait;
  }

  #add(event: NostrEvent, url: string): void {
    if (this.#active.signal.aborted || this.#seen.has(event.id) || !this.#deps.verify(event)) return;
    this.#seen.add(event.id);
    // The query of a relay's URL may hold a secret.
    const text = JSON.stringify(this.#ownNode ? { relay: url.split("?")[0], ...event } : event);
    this.#bytes += Buffer.byteLength(text);
    // Stop when the buffer is full. Dropping events and carrying on would leave a gap that the node could not detect.
    if (this.#bytes > this.#deps.limits.unreadEventBytes) this.stop();
    else this.#unread.push(text);
  }
}
