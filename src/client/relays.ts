import { backoff } from "../base/backoff.js";
import { type Clock, SECOND, sleep } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import { type Follower, type LinkOptions, RelayLink } from "../relay-client/relay-link.js";
import { CallError } from "./call-error.js";
import { platform } from "./platform.js";

/** How long a slow relay may hold up what the others are ready for. */
const STRAGGLER = 2 * SECOND;
const ATTEMPTS = 5;

/** The customer's relays as one, which works while any of them does. */
export class Relays {
  readonly urls: readonly string[];
  readonly #links: RelayLink[];
  readonly #clock: Clock;

  constructor(urls: readonly string[], options: LinkOptions) {
    this.urls = urls;
    this.#links = urls.map((url) => new RelayLink(url, options));
    this.#clock = options.clock;
  }

  /** The genuine stored events that match. */
  async query(filter: Filter, signal?: AbortSignal): Promise<NostrEvent[]> {
    const found = new Map<string, NostrEvent>();
    const done = new AbortController();
    const abort = (): void => done.abort();
    signal?.addEventListener("abort", abort);
    const queries = this.#links.map(async (link) => {
      for (const event of await link.query(filter, done.signal)) {
        if (!found.has(event.id) && platform.verify(event)) found.set(event.id, event);
      }
    });
    try {
      await this.#most(queries, "No relay answered.");
      return [...found.values()];
    } finally {
      abort();
      signal?.removeEventListener("abort", abort);
      signal?.throwIfAborted();
    }
  }

  /** Follows until the relays are closed. Resolves once one has taken the subscription, or has had time to. */
  follow(filter: Filter, follower: Omit<Follower, "caughtUp">): Promise<void> {
    const live = new AbortController();
    for (const link of this.#links) link.follow(filter, { ...follower, caughtUp: () => live.abort() });
    return sleep(this.#clock, STRAGGLER, live.signal);
  }

  /** Resolves as soon as one relay has the event. The others are tried further, until the signal aborts. */
  async publish(event: NostrEvent, signal: AbortSignal): Promise<void> {
    await first(
      this.#links.map((link) => this.#deliver(link, event, signal)),
      "No relay took the request.",
    );
  }

  /** Resolves once all relays have the event, or one has and the others have had time. */
  broadcast(event: NostrEvent, signal: AbortSignal): Promise<void> {
    return this.#most(
      this.#links.map((link) => this.#deliver(link, event, signal)),
      "No relay took the event.",
    );
  }

  close(): void {
    for (const link of this.#links) link.close();
  }

  async #most(tasks: Promise<void>[], failure: string): Promise<void> {
    await first(tasks, failure);
    const settled = new AbortController();
    void Promise.allSettled(tasks).then(() => settled.abort());
    await sleep(this.#clock, STRAGGLER, settled.signal);
  }

  async #deliver(link: RelayLink, event: NostrEvent, signal: AbortSignal): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      signal.throwIfAborted();
      const receipt = await link.publish(event);
      if (receipt.status === "accepted") return;
      if (receipt.status === "refused" || attempt === ATTEMPTS) throw new Error(`${link.url}: ${receipt.reason}.`);
      await sleep(this.#clock, backoff(attempt), signal);
    }
  }
}

function first(tasks: Promise<void>[], failure: string): Promise<void> {
  return Promise.any(tasks).catch((cause: AggregateError) => {
    throw new CallError("unreachable", [failure, ...cause.errors.map(messageOf)].join(" "), { cause });
  });
}
