import { backoff } from "../base/backoff.js";
import { type Cancel, MINUTE, SECOND } from "../base/clock.js";
import type { PublishResult } from "../relay-client/relay-link.js";
import { inBackground } from "../store/in-background.js";
import type { OutboxItem, OutboxRow } from "../store/tables/outbox-table.js";
import type { OutboxDeps } from "./parts.js";
import type { SaveSendResult, SendResult } from "./send-result.js";

/** Lower goes first, so that a relay that takes few events gets the results. */
export const PRIORITY = { outcome: 0, followUp: 1, progress: 2 } as const;
/** How long a copy is left to the process that is sending it. */
export const SEND_LEASE = 30 * SECOND;
const WINDOW_AFTER_FAILURE = 8;
/** Anyone can name a dead relay, so a stranger's is tried ever more rarely. */
const MAX_FOREIGN_RELAY_PAUSE = 10 * MINUTE;

export type DestinationQueueDeps = Pick<OutboxDeps, "store" | "clock" | "log"> & { saveResult: SaveSendResult };

/** The way to one destination. */
export interface DestinationRoute {
  /** Whether the operator named it, rather than a stranger. */
  own: boolean;
  /** How many copies it may have in flight while all goes well. */
  concurrency: number;
  deliver(parcel: OutboxItem): Promise<PublishResult>;
}

/** The sending to one destination. Each has its own pace, so that a slow one holds up no other. */
export class DestinationQueue {
  readonly #destination: string;
  readonly #route: DestinationRoute;
  readonly #deps: DestinationQueueDeps;
  readonly #inFlight = new Set<string>();
  /** The store may have copies that are due. */
  #hasBacklog = false;
  #pulling = false;
  #failures = 0;
  /** How many copies may be in flight. It shrinks at a failure, and grows back with each success. */
  #window: number;
  #pause?: Cancel;
  #closed = false;

  constructor(destination: string, route: DestinationRoute, deps: DestinationQueueDeps) {
    this.#destination = destination;
    this.#route = route;
    this.#window = route.concurrency;
    this.#deps = deps;
  }

  /** How many new copies can be sent at once, without overtaking any that wait. */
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

  /** Sends a copy that is leased to this process. */
  send(copy: OutboxRow): void {
    if (this.#closed || this.#inFlight.has(copy.letter)) return;
    this.#inFlight.add(copy.letter);
    void inBackground(this.#sendAndSave(copy), this.#deps.log);
  }

  /** Says that the store has copies for this lane. */
  wake(): void {
    this.#hasBacklog = true;
    this.#pull();
  }

  close(): void {
    this.#closed = true;
    this.#pause?.();
  }

  async #sendAndSave(copy: OutboxRow): Promise<void> {
    const result = await this.#attempt(copy).finally(() => this.#inFlight.delete(copy.letter));
    // Forgetting that a copy was sent costs only a resend, so that write can wait for another's commit.
    const stored = this.#deps.saveResult(result, result.type === "sent" ? "lazy" : "now");
    if (result.type === "postponed") this.#hasBacklog = true;
    this.#pull();
    await stored;
  }

  async #attempt(copy: OutboxRow): Promise<SendResult> {
    const { own, concurrency, deliver } = this.#route;
    for (const [index, event] of copy.events.entries()) {
      const rest = index === 0 ? copy : { ...copy, events: copy.events.slice(index), priority: PRIORITY.followUp };
      // A relay that is rationing its events gets the other results before this one's sequel.
      if (index > 0 && this.#window < concurrency && this.#hasBacklog) return { type: "postponed", copy: rest };
      const receipt = await deliver(event);
      if (receipt.status === "retry") {
        this.#slowDown();
        return { type: "postponed", copy: rest };
      }
      if (receipt.status === "refused") {
        if (own) {
          this.#deps.log.warn(
            { to: this.#destination, event: event.id, reason: receipt.reason },
            "An event was refused for good.",
          );
        }
        return event.id === copy.letter ? { type: "refused", copy, reason: receipt.reason } : { type: "sent", copy };
      }
      this.#failures = 0;
      this.#window = Math.min(concurrency, this.#window + 1);
    }
    return { type: "sent", copy };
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

  #pull(): void {
    const limit = this.#free;
    if (!this.#hasBacklog || this.#pulling || limit <= 0) return;
    this.#hasBacklog = false;
    this.#pulling = true;
    const pull = async (): Promise<void> => {
      const copies = await this.#deps.store
        .write((tx) => tx.outbox.lease(this.#destination, tx.now, tx.now + SEND_LEASE, limit))
        .finally(() => {
          this.#pulling = false;
        });
      this.#hasBacklog ||= copies.length === limit;
      for (const copy of copies) this.send(copy);
      this.#pull();
    };
    void inBackground(pull(), this.#deps.log);
  }
}
