import { LRUCache } from "lru-cache";
import { DAY } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import type { HashedEvent, NostrEvent } from "../nostr/event.js";
import type { NewOutboxRow, OutboxItem } from "../store/tables/outbox-table.js";
import type { Transaction } from "../store/transaction.js";
import {
  DestinationQueue,
  type DestinationQueueDeps,
  type DestinationRoute,
  PRIORITY,
  SEND_LEASE,
} from "./destination-queue.js";
import type { OutboxDeps } from "./parts.js";
import { sendResultSaver } from "./send-result.js";
import { isWebhook, WebhookEndpoints } from "./webhook-endpoints.js";

const RELAY_CONCURRENCY = 256;
/** Each POST in flight takes a connection. */
const WEBHOOK_CONCURRENCY = 16;

/** Events that each destination is to get in order, each once it has accepted the one before. */
export interface OutboxMessage<Item extends OutboxItem = HashedEvent> {
  events: [Item, ...Item[]];
  /** The relays. Webhooks get every letter. */
  destinations: readonly string[];
  priority: keyof typeof PRIORITY;
  /** The job whose result the first event is. */
  job?: string;
  /** How long to keep trying. The default is a day. */
  ttl?: number;
}

/**
 * Sends what a transaction posted until each destination has it or refuses it for good. Events are stored with their
 * ids and signed on the way out, so that no transaction waits for a signature and a resend is the same event.
 */
export class Outbox {
  readonly #deps: OutboxDeps & DestinationQueueDeps;
  readonly #endpoints: WebhookEndpoints;
  /** So that an event is signed once for all its destinations. */
  readonly #signatures = new LRUCache<string, Promise<string>>({ max: 4 * RELAY_CONCURRENCY });
  readonly #queues = new Map<string, DestinationQueue>();
  #closed = false;

  constructor(deps: OutboxDeps) {
    this.#deps = { ...deps, saveResult: sendResultSaver(deps.store) };
    this.#endpoints = new WebhookEndpoints(deps.webhooks ?? [], deps.clock, deps.log);
  }

  /** Nothing is being sent just now. */
  get idle(): boolean {
    return [...this.#queues.values()].every((queue) => !queue.sending);
  }

  /** Whether the operator named the destination, rather than a stranger. */
  isOwn(destination: string): boolean {
    return isWebhook(destination) || this.#deps.transport.isOwn(destination);
  }

  /** Takes up whatever an earlier process left unsent. */
  async start(): Promise<void> {
    await this.#deps.store.write((tx) => tx.outbox.releaseLeases(tx.now));
    await this.sweep();
  }

  async enqueue(tx: Transaction, messages: readonly OutboxMessage<OutboxItem>[]): Promise<void> {
    const rooms = new Map<string, number>();
    const copies = [...messages, ...this.#forWebhooks(messages)].flatMap(
      ({ events, destinations, priority, job, ttl = DAY }) =>
        destinations.map((destination): NewOutboxRow => {
          // A copy that can be sent at once is stored as already leased, which saves reading it back.
          const room = rooms.get(destination) ?? this.#queue(destination).capacity;
          rooms.set(destination, room - 1);
          return {
            letter: events[0].id,
            destination,
            events,
            priority: PRIORITY[priority],
            dueAt: room > 0 ? tx.now + SEND_LEASE : tx.now,
            expiresAt: tx.now + ttl,
            job,
            copies: destinations.length,
          };
        }),
    );
    if (copies.length === 0) return;
    await tx.outbox.add(copies);
    tx.afterCommit(() => {
      for (const copy of copies) {
        const queue = this.#queue(copy.destination);
        copy.dueAt > tx.now ? queue.send(copy) : queue.wake();
      }
    });
  }

  /** Finds the copies that no lane is looking after, and forgets the lanes that have none. */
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

  /** Each event travels alone, so that one which an endpoint refuses takes no other with it. */
  #forWebhooks(messages: readonly OutboxMessage<OutboxItem>[]): OutboxMessage<OutboxItem>[] {
    const { destinations } = this.#endpoints;
    if (destinations.length === 0) return [];
    return messages.flatMap(({ events }) =>
      events.map((event) => ({ events: [event], destinations, priority: "outcome", life: TIMING.retention })),
    );
  }

  #queue(destination: string): DestinationQueue {
    const queue =
      this.#queues.get(destination) ?? new DestinationQueue(destination, this.#route(destination), this.#deps);
    this.#queues.set(destination, queue);
    // The store's last commit comes after the close. What it posts goes out at the next start.
    if (this.#closed) queue.close();
    return queue;
  }

  #route(destination: string): DestinationRoute {
    const own = this.isOwn(destination);
    if (!isWebhook(destination)) {
      const { transport } = this.#deps;
      // Only webhooks are sent anything but events.
      return {
        own,
        concurrency: RELAY_CONCURRENCY,
        deliver: async (event) => transport.deliver(destination, await this.#signed(event as HashedEvent)),
      };
    }
    const message = async (item: OutboxItem): Promise<unknown> =>
      "job" in item ? ["Job", item.job] : ["Event", await this.#signed(item)];
    return {
      own,
      concurrency: WEBHOOK_CONCURRENCY,
      deliver: async (item) => this.#endpoints.deliver(destination, await message(item)),
    };
  }

  async #signed(event: HashedEvent | NostrEvent): Promise<NostrEvent> {
    if ("sig" in event) return event;
    const sig = this.#signatures.get(event.id) ?? this.#deps.sign(event);
    this.#signatures.set(event.id, sig);
    return { sig: await sig, ...event };
  }
}
