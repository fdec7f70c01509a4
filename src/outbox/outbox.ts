import { LRUCache } from "lru-cache";
import { DAY } from "../base/clock.js";
import type { HashedEvent, NostrEvent } from "../nostr/event.js";
import type { NewCopy } from "../store/letters.js";
import type { Transaction } from "../store/transaction.js";
import { Lane, type LaneParts, LEASE, PRIORITY } from "./lane.js";
import type { OutboxParts } from "./parts.js";
import { settler } from "./settlement.js";

/** Events that each destination is to get in order, each once it has accepted the one before. */
export interface Letter {
  events: [HashedEvent, ...HashedEvent[]];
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
  readonly #parts: LaneParts;
  readonly #lanes = new Map<string, Lane>();

  constructor({ sign, ...parts }: OutboxParts) {
    const signatures = new LRUCache<string, string>({ max: 4096 });
    const signOnce = (event: HashedEvent): NostrEvent => {
      const sig = signatures.get(event.id) ?? sign(event).sig;
      signatures.set(event.id, sig);
      return { ...event, sig };
    };
    this.#parts = { ...parts, sign: signOnce, settle: settler(parts.store) };
  }

  /** Nothing is being sent just now. */
  get idle(): boolean {
    return [...this.#lanes.values()].every((lane) => !lane.sending);
  }

  /** Takes up whatever an earlier process left unsent. */
  async start(): Promise<void> {
    await this.#parts.store.write((tx) => tx.letters.makeDue(tx.now));
    await this.sweep();
  }

  async post(tx: Transaction, letters: readonly Letter[]): Promise<void> {
    const rooms = new Map<string, number>();
    const copies = letters.flatMap(({ events, destinations, priority, job, life = DAY }) =>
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
    for (const lane of this.#lanes.values()) lane.close();
  }

  #lane(destination: string): Lane {
    const lane = this.#lanes.get(destination) ?? new Lane(destination, this.#parts);
    this.#lanes.set(destination, lane);
    return lane;
  }
}
