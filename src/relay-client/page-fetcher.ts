import type { Cancel } from "../base/clock.js";
import { MIB } from "../base/limits.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import { categorizeReason } from "./reasons.js";
import { LINK_CLOSED, type RelayConnection } from "./relay-connection.js";
import type { SubscriptionEnd, SubscriptionTable } from "./subscription-table.js";

const MAX_CONCURRENCY = 4;
/** A page is truncated at this many characters, and then handled like one that the relay truncated. */
const MAX_PAGE_LENGTH = 16 * MIB;

/** A read from a relay failed. `end` says why. */
export class RelayError extends Error {
  override readonly name = "RelayError";
  readonly end: SubscriptionEnd;

  constructor(url: string, end: SubscriptionEnd) {
    super(`Could not read from ${url}: ${end.reason}.`);
    this.end = end;
  }
}

export interface EventPage {
  events: NostrEvent[];
  /** Whether we stopped reading before the EOSE. */
  cut: boolean;
}

interface PageRequest {
  filter: Filter;
  resolve(page: EventPage): void;
  reject(error: unknown): void;
  cancel?: Cancel;
}

/**
 * Fetches pages: the events that one REQ returns before its EOSE. Only a few run at once, because relays limit the
 * subscriptions of a connection.
 */
export class PageFetcher {
  readonly #connection: RelayConnection;
  readonly #subscriptions: SubscriptionTable;
  readonly #queued = new Set<PageRequest>();
  readonly #running = new Set<PageRequest>();
  #concurrency = MAX_CONCURRENCY;

  constructor(connection: RelayConnection, subscriptions: SubscriptionTable) {
    this.#connection = connection;
    this.#subscriptions = subscriptions;
  }

  fetch(filter: Filter, signal?: AbortSignal): Promise<EventPage> {
    let abort: () => void;
    return new Promise<EventPage>((resolve, reject) => {
      const request = { filter, resolve, reject };
      abort = () => {
        reject(signal?.reason);
        this.#finish(request);
      };
      signal?.throwIfAborted();
      if (this.#connection.isClosed) throw new RelayError(this.#connection.url, { cause: "lost", reason: LINK_CLOSED });
      signal?.addEventListener("abort", abort);
      this.#queued.add(request);
      this.#startNext();
    }).finally(() => signal?.removeEventListener("abort", abort));
  }

  #startNext(): void {
    for (const request of this.#queued) {
      if (this.#running.size >= this.#concurrency) return;
      this.#queued.delete(request);
      this.#running.add(request);
      this.#start(request);
    }
  }

  #start(request: PageRequest): void {
    const events: NostrEvent[] = [];
    let total = 0;
    const alone = this.#concurrency === 1;
    const complete = (cut: boolean): void => {
      request.resolve({ events, cut });
      this.#finish(request);
    };
    request.cancel = this.#subscriptions.subscribe(request.filter, {
      event: (event, length) => {
        events.push(event);
        total += length;
        if (total > MAX_PAGE_LENGTH) complete(true);
      },
      eose: () => complete(false),
      ended: (end) => {
        if (!alone && categorizeReason(end.reason) === "crowded") this.#retryAlone(request);
        else this.#fail(request, end);
      },
    });
  }

  #retryAlone(request: PageRequest): void {
    this.#concurrency = 1;
    this.#running.delete(request);
    this.#queued.add(request);
    this.#startNext();
  }

  #fail(request: PageRequest, end: SubscriptionEnd): void {
    const error = new RelayError(this.#connection.url, end);
    // The connection is gone, so the queued requests would fail in the same way.
    if (end.cause === "lost") {
      for (const queued of this.#queued) queued.reject(error);
      this.#queued.clear();
      this.#concurrency = MAX_CONCURRENCY;
    }
    request.reject(error);
    this.#finish(request);
  }

  #finish(request: PageRequest): void {
    request.cancel?.();
    this.#queued.delete(request);
    this.#running.delete(request);
    this.#startNext();
  }
}
