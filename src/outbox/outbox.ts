import { LRUCache } from "lru-cache";
import { DAY } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import type { HashedEvent, NostrEvent } from "../nostr/event.js";
import { eventJson } from "../nostr/event-json.js";
import type { NewOutboxRow, OutboxItem } from "../store/tables/outbox-table.js";
import type { Transaction } from "../store/transaction.js";
import {
  DestinationQueue,
  type DestinationQueueDeps,
  type DestinationRoute,
  PRIORITY,
  SEND_LEASE,
} from "./destination-queue.js";
import { LargeItems, MAX_INLINE_BYTES } from "./large-items.js";
import type { OutboxDeps } from "./outbox-deps.js";
import { sendResultSaver } from "./send-result.js";
import { isWebhook, WebhookEndpoints } from "./webhook-endpoints.js";

const RELAY_CONCURRENCY = 256;
/** Lower than for a relay, because each POST in flight takes a connection. */
const WEBHOOK_CONCURRENCY = 16;

/** Events to send. Each destination gets them in order, each after it has accepted the one before. */
export interface OutboxMessage<Item extends OutboxItem = HashedEvent> {
  events: [Item, ...Item[]];
  /** The URLs of the relays. The webhooks get every message as well. */
  destinations: readonly string[];
  priority: keyof typeof PRIORITY;
  /** Set if the first event is a job's final result. It is delivered once one of `customerRelays` has accepted it. */
  result?: { job: string; duration: number; billed: boolean; customerRelays: readonly string[] };
  /** Each of these destinations is first asked for the event with this id, and is skipped if it has it. */
  unlessHeld?: { id: string; destinations: readonly string[] };
  /** How long to keep trying, in milliseconds. The default is a day. */
  ttl?: number;
}

/**
 * A transactional outbox: messages are stored in the same transaction as the change that they announce, and are then
 * sent until each destination has accepted them or refused them permanently.
 *
 * Events are stored with their ids and signed only when they are sent. So no transaction waits for a signature, and a
 * resend is the same event.
 */
export class Outbox {
  readonly #deps: OutboxDeps & DestinationQueueDeps;
  readonly #endpoints: WebhookEndpoints;
  /** Recent signatures by event id, so that an event is signed once for all its destinations. */
  readonly #signatures = new LRUCache<string, Promise<string>>({ max: 4 * RELAY_CONCURRENCY });
  readonly #queues = new Map<string, DestinationQueue>();
  #closed = false;

  constructor(deps: OutboxDeps) {
    this.#deps = { ...deps, saveResult: sendResultSaver(deps), largeItems: new LargeItems(deps.store, deps.clock) };
    this.#endpoints = new WebhookEndpoints(deps.webhooks ?? [], deps.clock, deps.log);
  }

  /** Whether nothing is being sent right now. */
  get idle(): boolean {
    return [...this.#queues.values()].every((queue) => !queue.sending);
  }

  /** Whether the operator configured the destination, as opposed to a stranger naming it. */
  isOwn(destination: string): boolean {
    return isWebhook(destination) || this.#deps.transport.isOwn(destination);
  }

  /** Resumes sending whatever an earlier process left unsent. */
  async start(): Promise<void> {
    await this.#deps.store.write((tx) => tx.outbox.releaseLeases(tx.now));
    await this.sweep();
  }

  /** Stores the messages in the transaction. Sending starts when it commits. */
  async enqueue(tx: Transaction, messages: readonly OutboxMessage<OutboxItem>[]): Promise<void> {
    const capacities = new Map<string, number>();
    const largeItems = new Map<string, { id: string; json: string; item: OutboxItem }>();
    const rows = [...messages, ...this.#forWebhooks(messages)].flatMap((message) => {
      const { destinations, priority, result, unlessHeld, ttl = DAY } = message;
      if (destinations.length === 0) return [];
      const { id } = message.events[0];
      const { events, json, large } = serialize(message.events);
      if (large) largeItems.set(id, { id, json: large, item: message.events[0] });
      return destinations.map((destination): NewOutboxRow => {
        // A row that can be sent at once is stored as already leased, which saves reading it back.
        const capacity = capacities.get(destination) ?? this.#queue(destination).capacity;
        capacities.set(destination, capacity - 1);
        const awaited = result?.customerRelays.includes(destination) ? result : undefined;
        return {
          letter: id,
          destination,
          events,
          json,
          priority: PRIORITY[priority],
          dueAt: capacity > 0 ? tx.now + SEND_LEASE : tx.now,
          expiresAt: tx.now + ttl,
          failures: 0,
          job: awaited?.job,
          copies: result?.customerRelays.length ?? 0,
          duration: awaited?.duration,
          billed: awaited?.billed ? 1 : 0,
          unlessHeld: unlessHeld?.destinations.includes(destination) ? unlessHeld.id : undefined,
        };
      });
    });
    if (rows.length === 0) return;
    await tx.outbox.add(rows);
    await tx.outbox.addItems([...largeItems.values()]);
    tx.afterCommit(() => {
      for (const { item, json } of largeItems.values()) this.#deps.largeItems.remember(item, json.length);
      for (const row of rows) {
        const queue = this.#queue(row.destination);
        row.dueAt > tx.now ? queue.send(row) : queue.wake();
      }
    });
  }

  /**
   * Wakes the queue of every destination that has rows due, such as those of a dead process, and drops unused queues.
   */
  async sweep(): Promise<void> {
    for (const [destination, queue] of this.#queues) if (queue.unused) this.#queues.delete(destination);
    const due = await this.#deps.store.write((tx) => tx.outbox.destinationsDue(tx.now));
    for (const destination of due) this.#queue(destination).wake();
  }

  close(): void {
    this.#closed = true;
    for (const queue of this.#queues.values()) queue.close();
    this.#endpoints.close();
  }

  /** Each event is a message of its own, so that a webhook that refuses one still gets the others. */
  #forWebhooks(messages: readonly OutboxMessage<OutboxItem>[]): OutboxMessage<OutboxItem>[] {
    const { destinations } = this.#endpoints;
    if (destinations.length === 0) return [];
    return messages.flatMap(({ events }) =>
      events.map(
        (event): OutboxMessage<OutboxItem> => ({
          events: [event],
          destinations,
          priority: "outcome",
          ttl: TIMING.retention,
        }),
      ),
    );
  }

  #queue(destination: string): DestinationQueue {
    const queue =
      this.#queues.get(destination) ?? new DestinationQueue(destination, this.#route(destination), this.#deps);
    this.#queues.set(destination, queue);
    // The store's last commit comes after the outbox has closed. Its messages are sent at the next start.
    if (this.#closed) queue.close();
    return queue;
  }

  #route(destination: string): DestinationRoute {
    const own = this.isOwn(destination);
    if (!isWebhook(destination)) {
      const { transport } = this.#deps;
      // The cast is safe, because only webhooks are sent anything other than events.
      return {
        own,
        concurrency: RELAY_CONCURRENCY,
        deliver: async (event) => transport.deliver(destination, await this.#signed(event as HashedEvent)),
        holds: (id) => transport.holds(destination, id),
      };
    }
    const message = async (item: OutboxItem): Promise<unknown> =>
      "job" in item ? ["Job", item.job] : ["Event", await this.#signed(item)];
    return {
      own,
      concurrency: WEBHOOK_CONCURRENCY,
      deliver: async (item) => this.#endpoints.deliver(destination, await message(item)),
      holds: async () => false,
    };
  }

  async #signed(event: HashedEvent | NostrEvent): Promise<NostrEvent> {
    if ("sig" in event) return event;
    const sig = this.#signatures.get(event.id) ?? this.#deps.sign(event);
    this.#signatures.set(event.id, sig);
    return { sig: await sig, ...event };
  }
}

function itemJson(item: OutboxItem): string {
  return "job" in item ? JSON.stringify(item) : eventJson(item);
}

/** Returns a message's events as its rows hold them. If the first is large, `large` is its JSON, and they refer to it. */
function serialize(
  events: OutboxMessage<OutboxItem>["events"],
): Pick<NewOutboxRow, "events" | "json"> & { large?: string } {
  const [first, ...rest] = events;
  const firstJson = itemJson(first);
  if (firstJson.length <= MAX_INLINE_BYTES) {
    return { events, json: `[${[firstJson, ...rest.map(itemJson)]}]` };
  }
  const referring = [{ id: first.id, bytes: firstJson.length }, ...rest];
  return { events: referring, json: JSON.stringify(referring), large: firstJson };
}
