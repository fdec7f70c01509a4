import { type Cancel, SECOND } from "../base/clock.js";
import type { RelayConnection } from "./relay-connection.js";
import type { SubscriptionTable } from "./subscription-table.js";

const INTERVAL = 30 * SECOND;
const NO_SUCH_ID = "0".repeat(64);

/**
 * Detects a dead connection by querying for an event that does not exist. A WebSocket ping is not enough: browsers
 * cannot send one, and a relay's socket library answers it even when the relay itself hangs.
 */
export class LivenessProbe {
  readonly #connection: RelayConnection;
  readonly #subscriptions: SubscriptionTable;
  readonly #answered: (askedAt: number) => void;
  #cancelWait: Cancel | undefined;
  #asking = false;

  constructor(connection: RelayConnection, subscriptions: SubscriptionTable, answered: (askedAt: number) => void) {
    this.#connection = connection;
    this.#subscriptions = subscriptions;
    this.#answered = answered;
  }

  schedule(): void {
    this.#cancelWait = this.#connection.clock.after(INTERVAL, () => this.ask());
  }

  stop(): void {
    this.#cancelWait?.();
  }

  ask(): void {
    if (this.#asking || !this.#connection.isOpen) return;
    this.stop();
    this.#asking = true;
    const { messageCount, clock } = this.#connection;
    const askedAt = clock.monotonic();
    const finish = (answered: boolean): void => {
      cancel();
      this.#asking = false;
      if (this.#connection.isOpen) this.schedule();
      if (answered) this.#answered(askedAt);
    };
    const cancel = this.#subscriptions.subscribe(
      { ids: [NO_SUCH_ID], limit: 1 },
      {
        eose: () => finish(true),
        ended: ({ cause, reason }) => {
          finish(cause === "refused");
          if (cause === "silent" && this.#connection.messageCount === messageCount)
            this.#connection.drop(new Error(reason));
        },
      },
    );
  }
}
