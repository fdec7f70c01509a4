import { backoff } from "../base/backoff.js";
import { type Cancel, MINUTE, SECOND } from "../base/clock.js";
import type { PublishResult } from "../relay-client/relay-link.js";
import { inBackground } from "../store/in-background.js";
import type { OutboxItem, OutboxRow } from "../store/tables/outbox-table.js";
import type { OutboxDeps } from "./outbox-deps.js";
import type { SaveSendResult, SendResult } from "./send-result.js";

/**
 * Lower numbers are sent first, so that a relay that limits our rate gets the results before anything else. `followUp`
 * is for the later events of a message, and for announcements.
 */
export const PRIORITY = { outcome: 0, followUp: 1, progress: 2 } as const;
/** How long other processes leave a row to the process that is sending it. */
export const SEND_LEASE = 30 * SECOND;
const WINDOW_AFTER_FAILURE = 8;
/** Anyone can name a dead relay, so the back-off grows much longer for a relay that is not the operator's. */
const MAX_FOREIGN_RELAY_PAUSE = 10 * MINUTE;

export type DestinationQueueDeps = Pick<OutboxDeps, "store" | "clock" | "log"> & { saveResult: SaveSendResult };

/** How to send to one destination. */
export interface DestinationRoute {
  /** Whether the operator configured it, as opposed to a stranger naming it. */
  own: boolean;
  /** How many rows may be in flight while nothing fails. */
  concurrency: number;
  deliver(item: OutboxItem): Promise<PublishResult>;
}

/**
 * Sends the outbox rows of one destination. Each has its own window and back-off, so that a slow destination delays no
 * other.
 */
export class DestinationQueue {
  readonly #destination: string;
  readonly #route: DestinationRoute;
  readonly #deps: DestinationQueueDeps;
  readonly #inFlight = new Set<string>();
  /** Whether the store may have due rows that this queue has not leased yet. */
  #hasBacklog = false;
  #pulling = false;
  #failures = 0;
  /**
   * How many rows may be in flight. As in TCP's congestion control, it shrinks at a failure and grows with each
   * success.
   */
  #window: number;
  #pause?: Cancel;
  #closed = false;

  constructor(destination: string, route: DestinationRoute, deps: DestinationQueueDeps) {
    this.#destination = destination;
    this.#route = route;
    this.#window = route.concurrency;
    this.#deps = deps;
  }

  /** How many new rows can be sent right away, without overtaking any that wait in the store. */
  get capacity(): number {
    return this.#hasBacklog || this.#pulling ? 0 : this.#free;
  }

  get sending(): boolean {
    return this.#inFlight.size > 0 || this.#pulling;
  }

  get unused(): boolean {
    return !this.sending && !this.#pause && !this.#hasBacklog;
  }

  get #free(): number {
    return this.#pause || this.#closed ? 0 : this.#window - this.#inFlight.size;
  }

  /** Sends a row that is leased to this process. */
  send(row: OutboxRow): void {
    if (this.#closed || this.#inFlight.has(row.letter)) return;
    this.#inFlight.add(row.letter);
    void inBackground(this.#sendAndSave(row), this.#deps.log);
  }

  /** Tells the queue that the store has due rows for it. */
  wake(): void {
    this.#hasBacklog = true;
    this.#pull();
  }

  close(): void {
    this.#closed = true;
    this.#pause?.();
  }

  async #sendAndSave(row: OutboxRow): Promise<void> {
    const result = await this.#attempt(row).finally(() => this.#inFlight.delete(row.letter));
    // If a successful send is not recorded, the only cost is a resend. So that write can wait for the next commit.
    const stored = this.#deps.saveResult(result, result.type === "sent" ? "lazy" : "now");
    if (result.type === "postponed") this.#hasBacklog = true;
    this.#pull();
    await stored;
  }

  async #attempt(row: OutboxRow): Promise<SendResult> {
    const { own, concurrency, deliver } = this.#route;
    for (const [index, event] of row.events.entries()) {
      const rest = index === 0 ? row : { ...row, events: row.events.slice(index), priority: PRIORITY.followUp };
      // A relay that limits our rate gets the waiting results first, and this message's later events afterwards.
      if (index > 0 && this.#window < concurrency && this.#hasBacklog) return { type: "postponed", row: rest };
      const reply = await deliver(event);
      if (reply.status === "retry") {
        this.#slowDown();
        return { type: "postponed", row: rest };
      }
      if (reply.status === "refused") {
        if (own) {
          this.#deps.log.warn(
            { to: this.#destination, event: event.id, reason: reply.reason },
            "An event was refused permanently.",
          );
        }
        return event.id === row.letter ? { type: "refused", row, reason: reply.reason } : { type: "sent", row };
      }
      this.#failures = 0;
      this.#window = Math.min(concurrency, this.#window + 1);
    }
    return { type: "sent", row };
  }

  #slowDown(): void {
    this.#window = WINDOW_AFTER_FAILURE;
    if (this.#pause || this.#closed) return;
    const longest = this.#route.own ? undefined : MAX_FOREIGN_RELAY_PAUSE;
    this.#pause = this.#deps.clock.after(backoff(++this.#failures, undefined, longest), () => {
      this.#pause = undefined;
      this.#pull();
    });
  }

  /** Leases as many due rows as the window allows and sends them, until the store has no more. */
  #pull(): void {
    const limit = this.#free;
    if (!this.#hasBacklog || this.#pulling || limit <= 0) return;
    this.#hasBacklog = false;
    this.#pulling = true;
    const pull = async (): Promise<void> => {
      const rows = await this.#deps.store
        .write((tx) => tx.outbox.lease(this.#destination, tx.now, tx.now + SEND_LEASE, limit))
        .finally(() => {
          this.#pulling = false;
        });
      this.#hasBacklog ||= rows.length === limit;
      for (const row of rows) this.send(row);
      this.#pull();
    };
    void inBackground(pull(), this.#deps.log);
  }
}
