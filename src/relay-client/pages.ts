import type { Cancel } from "../base/clock.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import { type Connection, LINK_CLOSED } from "./connection.js";
import { meaningOf } from "./reasons.js";
import type { Ending, Subscriptions } from "./subscriptions.js";

const MAX_AT_ONCE = 4;
/** A page is cut short at this many characters, as it might be by a relay's own cap. */
const MAX_PAGE_LENGTH = 16 * 2 ** 20;

export class RelayError extends Error {
  override readonly name = "RelayError";
  readonly ending: Ending;

  constructor(url: string, ending: Ending) {
    super(`Could not read from ${url}: ${ending.reason}.`);
    this.ending = ending;
  }
}

export interface Page {
  events: NostrEvent[];
  /** Whether we stopped reading before the EOSE. */
  cut: boolean;
}

interface Order {
  filter: Filter;
  resolve(page: Page): void;
  reject(error: unknown): void;
  cancel?: Cancel;
}

/** Fetches what one REQ brings before its EOSE, a few at a time, so as to stay under a relay's cap on subscriptions. */
export class Pages {
  readonly #connection: Connection;
  readonly #subscriptions: Subscriptions;
  readonly #queued = new Set<Order>();
  readonly #running = new Set<Order>();
  #atOnce = MAX_AT_ONCE;

  constructor(connection: Connection, subscriptions: Subscriptions) {
    this.#connection = connection;
    this.#subscriptions = subscriptions;
  }

  fetch(filter: Filter, signal?: AbortSignal): Promise<Page> {
    let abort: () => void;
    return new Promise<Page>((resolve, reject) => {
      const order = { filter, resolve, reject };
      abort = () => {
        reject(signal?.reason);
        this.#finish(order);
      };
      signal?.throwIfAborted();
      if (this.#connection.isClosed) throw new RelayError(this.#connection.url, { cause: "lost", reason: LINK_CLOSED });
      signal?.addEventListener("abort", abort);
      this.#queued.add(order);
      this.#startNext();
    }).finally(() => signal?.removeEventListener("abort", abort));
  }

  #startNext(): void {
    for (const order of this.#queued) {
      if (this.#running.size >= this.#atOnce) return;
      this.#queued.delete(order);
      this.#running.add(order);
      this.#start(order);
    }
  }

  #start(order: Order): void {
    const events: NostrEvent[] = [];
    let total = 0;
    const alone = this.#atOnce === 1;
    const complete = (cut: boolean): void => {
      order.resolve({ events, cut });
      this.#finish(order);
    };
    order.cancel = this.#subscriptions.subscribe(order.filter, {
      event: (event, length) => {
        events.push(event);
        total += length;
        if (total > MAX_PAGE_LENGTH) complete(true);
      },
      eose: () => complete(false),
      ended: (ending) => {
        if (!alone && meaningOf(ending.reason) === "crowded") this.#retryAlone(order);
        else this.#fail(order, ending);
      },
    });
  }

  #retryAlone(order: Order): void {
    this.#atOnce = 1;
    this.#running.delete(order);
    this.#queued.add(order);
    this.#startNext();
  }

  #fail(order: Order, ending: Ending): void {
    const error = new RelayError(this.#connection.url, ending);
    // Whatever waits its turn would only wait for the same failure.
    if (ending.cause === "lost") {
      for (const queued of this.#queued) queued.reject(error);
      this.#queued.clear();
      this.#atOnce = MAX_AT_ONCE;
    }
    order.reject(error);
    this.#finish(order);
  }

  #finish(order: Order): void {
    order.cancel?.();
    this.#queued.delete(order);
    this.#running.delete(order);
    this.#startNext();
  }
}
