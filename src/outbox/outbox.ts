import { LRUCache } from "lru-cache";
import { DAY } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import type { HashedEvent, NostrEvent } from "../nostr/event.js";
import type { NewCopy, Parcel } from "../store/letters.js";
import type { Transaction } from "../store/transaction.js";
import { Endpoints, isEndpoint } from "./endpoints.js";
import { Lane, type LaneParts, LEASE, PRIORITY, type Route } from "./lane.js";
import type { OutboxParts } from "./parts.js";
import { settler } from "./settlement.js";

const RELAY_WIDTH = 256;
/** Each POST in flight takes a connection. */
const WEBHOOK_WIDTH = 16;

/** Events that each destination is to get in order, each once it has accepted the one before. */
export interface Letter<Item extends Parcel = HashedEvent> {
  events: [Item, ...Item[]];
  /** The relays. Webhooks get every letter. */
  destinations: readonly string[];
  priority: keyof typeof PRIORITY;
  /** The job whose result the first event is. */
  job?: string;
  /** How long to keep trying. The default is a day. */
  life?: number;
}

/**
 * Sends what a transaction posted until each destination has it or refuses it for good. Events are stored with their
 * ids and signed on the way out, so that no transaction waits for a signature and a resend is the same event.
 */
export class Outbox {
  readonly #parts: OutboxParts & LaneParts;
  readonly #endpoints: Endpoints;
  /** So that an event is signed once for all its destinations. */
  readonly #signatures = new LRUCache<string, Promise<string>>({ max: 4 * RELAY_WIDTH });
  readonly #lanes = new Map<string, Lane>();
  #closed = false;

  constructor(parts: OutboxParts) {
    this.#parts = { ...parts, settle: settler(parts.store) };
    this.#endpoints = new Endpoints(parts.webhooks ?? [], parts.clock, parts.log);
  }

  /** Nothing is being sent just now. */
  get idle(): boolean {
    return [...this.#lanes.values()].every((lane) => !lane.sending);
  }

  /** Whether the operator named the destination, rather than a stranger. */
  isOwn(destination: string): boolean {
    return isEndpoint(destination) || this.#parts.courier.isOwn(destination);
  }

  /** Takes up whatever an earlier process left unsent. */
  async start(): Promise<void> {
    await this.#parts.store.write((tx) => tx.letters.makeDue(tx.now));
    await this.sweep();
  }

  async post(tx: Transaction, letters: readonly Letter<Parcel>[]): Promise<void> {
    const rooms = new Map<string, number>();
    const copies = [...letters, ...this.#forWebhooks(letters)].flatMap(
      ({ events, destinations, priority, job, life = DAY }) =>
        destinations.map((destination): NewCopy => {
          // A copy that can be sent at once is stored as already leased, which saves reading it back.
          const room = rooms.get(destination) ?? this.#lane(destination).room;
          rooms.set(destination, room - 1);
          return {
            letter: events[0].id,
            destination,
            events,
            priority: PRIORITY[priority],
            dueAt: room > 0 ? tx.now + LEASE : tx.now,
            expiresAt: tx.now + life,
            job,
            copies: destinations.length,
          };
        }),
    );
    if (copies.length === 0) return;
    await tx.letters.add(copies);
    tx.afterCommit(() => {
      for (const copy of copies) {
        const lane = this.#lane(copy.destination);
        copy.dueAt > tx.now ? lane.send(copy) : lane.wake();
      }
    });
  }

  /** Finds the copies that no lane is looking after, and forgets the lanes that have none. */
  async sweep(): Promise<void> {
    for (const [destination, lane] of this.#lanes) if (lane.unused) this.#lanes.delete(destination);
    const due = await this.#parts.store.write((tx) => tx.letters.destinationsDue(tx.now));
    for (const destination of due) this.#lane(destination).wake();
  }

  close(): void {
    this.#closed = true;
    for (const lane of this.#lanes.values()) lane.close();
    this.#endpoints.close();
  }

  /** Each event travels alone, so that one which an endpoint refuses takes no other with it. */
  #forWebhooks(letters: readonly Letter<Parcel>[]): Letter<Parcel>[] {
    const { destinations } = this.#endpoints;
    if (destinations.length === 0) return [];
    return letters.flatMap(({ events }) =>
      events.map((event) => ({ events: [event], destinations, priority: "outcome", life: TIMING.retention })),
    );
  }

  #lane(destination: string): Lane {
    const lane = this.#lanes.get(destination) ?? new Lane(destination, this.#route(destination), this.#parts);
    this.#lanes.set(destination, lane);
    // The store's last commit comes after the close. What it posts goes out at the next start.
    if (this.#closed) lane.close();
    return lane;
  }

  #route(destination: string): Route {
    const own = this.isOwn(destination);
    if (!isEndpoint(destination)) {
      const { courier } = this.#parts;
      // Only webhooks are sent anything but events.
      return {
        own,
        width: RELAY_WIDTH,
        deliver: async (event) => courier.deliver(destination, await this.#signed(event as HashedEvent)),
      };
    }
    const message = async (parcel: Parcel): Promise<unknown> =>
      "job" in parcel ? ["Job", parcel.job] : ["Event", await this.#signed(parcel)];
    return {
      own,
      width: WEBHOOK_WIDTH,
      deliver: async (parcel) => this.#endpoints.deliver(destination, await message(parcel)),
    };
  }

  async #signed(event: HashedEvent | NostrEvent): Promise<NostrEvent> {
    if ("sig" in event) return event;
    const sig = this.#signatures.get(event.id) ?? this.#parts.sign(event);
    this.#signatures.set(event.id, sig);
    return { sig: await sig, ...event };
  }
}
