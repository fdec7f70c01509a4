import { randomUUID } from "node:crypto";
import { type Cancel, MINUTE, SECOND } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import { type Filter, isHex32 } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import { EventSubscription, type EventSubscriptionDeps } from "./event-subscription.js";
import { RELAY_WAIT } from "./relay-wait.js";

const UNREAD_TTL = 5 * MINUTE;
const SWEEP_INTERVAL = 5 * SECOND;

export interface EventSubscriptionsDeps extends EventSubscriptionDeps {
  /** Returns new connections to the pool's relays, separate from those that carry jobs. */
  openRelays(): RelaySet;
  log: Logger;
  store: Store;
  signal: AbortSignal;
}

/** The nodes' subscriptions to raw Nostr events. They are kept in this process's memory only. */
export class EventSubscriptions {
  readonly #deps: EventSubscriptionsDeps;
  /**
   * Separate connections: relays limit the subscriptions per connection, and these must not displace those for jobs.
   */
  readonly #relays: RelaySet;
  readonly #all = new Map<string, EventSubscription>();
  #cancelSweep?: Cancel;

  constructor(deps: EventSubscriptionsDeps) {
    this.#deps = deps;
    this.#relays = deps.openRelays();
    deps.signal.addEventListener("abort", () => {
      this.#cancelSweep?.();
      this.#remove(() => true);
      this.#relays.close();
    });
  }

  /**
   * Opens a subscription and returns its id. With `needsStored`, it fails unless a relay sends its stored events in
   * time.
   */
  async open(
    node: string,
    group: string,
    filters: Filter[],
    { needsStored = false, ownNode = false } = {},
  ): Promise<string> {
    const { limits } = this.#deps;
    if ([...this.#all.values()].filter((one) => one.node === node).length >= limits.subscriptionsPerNode) {
      throw new RpcError(
        "RESOURCE_EXHAUSTED",
        `A node may have ${limits.subscriptionsPerNode} subscriptions. End one.`,
      );
    }
    if (this.#all.size >= limits.subscriptions) {
      throw new RpcError("RESOURCE_EXHAUSTED", `The pool holds its limit of ${limits.subscriptions} subscriptions.`);
    }
    const id = randomUUID();
    const subscription = new EventSubscription(node, group, ownNode, this.#deps);
    this.#all.set(id, subscription);
    this.#sweepLater();
    const { answers } = await this.#relays.ask(
      (link) => Promise.all(filters.map((filter) => subscription.follow(link, filter))),
      RELAY_WAIT,
    );
    if (answers.length > 0 || !needsStored) return id;
    this.close(node, group, id);
    // Not UNAVAILABLE, at which the node would drop its healthy connection to the pool.
    throw new RpcError("DEADLINE_EXCEEDED", "None of the pool's relays has answered. Try again.");
  }

  read(node: string, group: string, id: string, limit: number): string[] {
    const subscription = this.#all.get(id);
    if (subscription?.node === node && subscription.group === group) return subscription.read(limit);
    throw new RpcError(
      "NOT_FOUND",
      "This node has no such subscription in that group. One ends with its job, with the pool's process, " +
        `or after ${UNREAD_TTL / MINUTE} minutes unread. Subscribe again.`,
    );
  }

  /** Closes one subscription, or the whole group if `id` is empty. Returns whether any was open. */
  close(node: string, group: string, id: string): boolean {
    return this.#remove((one, key) => one.node === node && one.group === group && (!id || id === key));
  }

  #remove(matches: (subscription: EventSubscription, id: string) => boolean): boolean {
    const before = this.#all.size;
    for (const [id, subscription] of this.#all) {
      if (!matches(subscription, id)) continue;
      subscription.stop();
      this.#all.delete(id);
    }
    return this.#all.size < before;
  }

  #sweepLater(): void {
    const { clock, log, signal } = this.#deps;
    if (this.#all.size === 0 || signal.aborted) return;
    this.#cancelSweep ??= clock.after(SWEEP_INTERVAL, async () => {
      await inBackground(this.#sweep(), log);
      this.#cancelSweep = undefined;
      this.#sweepLater();
    });
  }

  /** Closes subscriptions that nobody reads, and those whose group is the id of a finished job. */
  async #sweep(): Promise<void> {
    const { clock, store } = this.#deps;
    this.#remove(({ readAt }) => clock.monotonic() - readAt >= UNREAD_TTL);
    for (const id of new Set([...this.#all.values()].map(({ group }) => group).filter(isHex32))) {
      const job = await store.read((tables) => tables.jobs.find(id));
      if (job?.record.state.name === "finished") this.#remove(({ group }) => group === id);
    }
  }
}
