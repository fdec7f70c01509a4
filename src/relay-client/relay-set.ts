import { type Cancel, MINUTE, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { retry } from "../base/retry.js";
import { type Filter, type NostrEvent, newestFirst } from "../nostr/event.js";
import { RelayError } from "./page-fetcher.js";
import { type Follower, type LinkOptions, RelayLink } from "./relay-link.js";

const MAX_EXTERNAL_LINKS = 256;
const EXTERNAL_IDLE_TIMEOUT = MINUTE;
const PUBLISH_ATTEMPTS = 5;

export interface RelaySetOptions extends LinkOptions {
  /** Checks an event's id and signature. It is passed in because Node and browsers use different implementations. */
  verify(event: NostrEvent): boolean;
  /**
   * How to connect to relays outside the set, such as those that a customer names. Give a guarded dial, and a silent
   * logger if the addresses may be secret. Without it, only the set's own relays can be used.
   */
  external?: Pick<LinkOptions, "dial" | "log">;
}

/** Which relays to ask and how long to wait. By default, the set's own, until each has answered or failed. */
export interface AskOptions {
  urls?: readonly string[];
  /** The longest wait in all, in milliseconds. */
  timeout?: number;
  /** The longest wait for the other relays once one has answered. With 0, the first answer ends the wait. */
  grace?: number;
  /** Once a relay has answered, does not wait for those that are dead. They are still asked. */
  skipDead?: boolean;
  /** Ends the wait. The call then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface PublishOptions extends AskOptions {
  /** How many times to try each relay while its failure is temporary. The default is 5. */
  attempts?: number;
}

/** A relay that failed, or had not answered when the wait ended. */
export interface RelayFailure {
  url: string;
  reason: string;
}

/** No relay of a set answered a query or accepted an event. */
export class NoRelayError extends Error {
  override readonly name = "NoRelayError";
  readonly failures: readonly RelayFailure[];

  constructor(summary: string, failures: readonly RelayFailure[]) {
    super([summary, ...failures.map(({ url, reason }) => `${url}: ${reason}.`)].join(" "));
    this.failures = failures;
  }
}

/** Several relays used as one. Each has its own `RelayLink`, which connects on first use. */
export class RelaySet {
  readonly urls: readonly string[];
  readonly links: readonly RelayLink[];
  readonly #options: RelaySetOptions;
  readonly #own: ReadonlyMap<string, RelayLink>;
  /** The least recently used comes first. */
  readonly #external = new Map<string, { link: RelayLink; usedAt: number }>();

  /** The addresses must be in the form that `relayUrl` returns. */
  constructor(urls: readonly string[], options: RelaySetOptions) {
    this.#options = options;
    this.#own = new Map(urls.map((url) => [url, new RelayLink(url, options)]));
    this.urls = [...this.#own.keys()];
    this.links = [...this.#own.values()];
  }

  /** Whether any of the set's own relays is connected. */
  get connected(): boolean {
    return this.links.some((link) => link.connected);
  }

  /** Whether this is one of the set's own relays. */
  has(url: string): boolean {
    return this.#own.has(url);
  }

  /** The link to one relay, in the set or outside it. */
  link(url: string): RelayLink {
    return this.#own.get(url) ?? this.#externalLink(url);
  }

  /**
   * Runs a task on each relay at once, and returns the answers in the order in which they came. A task that rejects
   * counts as that relay's failure. The tasks' signal aborts when the wait ends.
   */
  async ask<Answer>(
    task: (link: RelayLink, signal: AbortSignal) => Promise<Answer>,
    { urls = this.urls, timeout, grace, skipDead, signal }: AskOptions = {},
  ): Promise<{ answers: Answer[]; failures: RelayFailure[] }> {
    signal?.throwIfAborted();
    const links = urls.map((url) => this.link(url));
    const answers: Answer[] = [];
    const failures = new Map(urls.map((url) => [url, "it was slower than the others"]));
    const pending = new Set(links);
    const ended = new AbortController();
    const cleanUps: Cancel[] = [];
    await new Promise<void>((resolve) => {
      const end = (): void => resolve();
      const endAfter = (delay: number): unknown => cleanUps.push(this.#options.clock.after(delay, end));
      const run = async (link: RelayLink): Promise<void> => {
        if (timeout !== undefined) failures.set(link.url, `no answer within ${timeout / SECOND} s`);
        try {
          answers.push(await task(link, ended.signal));
          failures.delete(link.url);
          if (grace === 0) end();
          else if (grace !== undefined && answers.length === 1 && !ended.signal.aborted) endAfter(grace);
        } catch (error) {
          failures.set(link.url, error instanceof RelayError ? error.end.reason : messageOf(error).replace(/\.$/, ""));
        }
        pending.delete(link);
        if (skipDead && answers.length > 0 && [...pending].every(({ status }) => status === "dead")) end();
      };
      signal?.addEventListener("abort", end);
      cleanUps.push(() => signal?.removeEventListener("abort", end));
      if (timeout !== undefined) endAfter(timeout);
      void Promise.all(links.map(run)).then(end);
    });
    for (const cleanUp of cleanUps) cleanUp();
    ended.abort();
    signal?.throwIfAborted();
    return { answers: [...answers], failures: [...failures].map(([url, reason]) => ({ url, reason })) };
  }

  /** The stored events that match: verified, each once, newest first. Throws a NoRelayError if no relay answers. */
  async query(filter: Filter, options?: AskOptions): Promise<{ events: NostrEvent[]; failures: RelayFailure[] }> {
    const { answers, failures } = await this.ask((link, signal) => link.query(filter, signal), options);
    if (answers.length === 0) throw new NoRelayError("No relay answered.", failures);
    const found = new Map<string, NostrEvent>();
    for (const event of answers.flat()) {
      if (!found.has(event.id) && this.#options.verify(event)) found.set(event.id, event);
    }
    return { events: [...found.values()].sort(newestFirst), failures };
  }

  /**
   * Sends an event to each relay, with retries, and throws a NoRelayError unless one accepts it. The retries go on
   * after the call has returned, until `options.signal` aborts.
   */
  async publish(event: NostrEvent, { attempts = PUBLISH_ATTEMPTS, ...options }: PublishOptions = {}): Promise<void> {
    const send = (link: RelayLink): Promise<void> => {
      let temporary = false;
      const attempt = async (): Promise<void> => {
        const result = await link.publish(event);
        temporary = result.status === "retry" && !link.closed;
        if (result.status !== "accepted") throw new Error(result.reason);
      };
      const when = (_: unknown, failures: number): boolean => temporary && failures < attempts;
      return retry(this.#options.clock, attempt, { when, signal: options.signal });
    };
    const { answers, failures } = await this.ask(send, options);
    if (answers.length === 0) throw new NoRelayError("No relay took the event.", failures);
  }

  /**
   * Subscribes on each of the set's own relays, as `RelayLink.follow` does: events are not verified, and may repeat.
   * Pass a function if each relay needs a follower of its own, for example to keep its own cursor.
   */
  follow(filter: Filter, follower: Follower | ((url: string) => Follower)): Cancel {
    const cancels = this.links.map((link) =>
      link.follow(filter, typeof follower === "function" ? follower(link.url) : follower),
    );
    return () => {
      for (const cancel of cancels) cancel();
    };
  }

  /** Closes the links to outside relays that have not been used for a minute. */
  closeIdle(): void {
    const before = this.#options.clock.monotonic() - EXTERNAL_IDLE_TIMEOUT;
    for (const [url, { usedAt }] of this.#external) if (usedAt < before) this.#closeExternal(url);
  }

  close(): void {
    for (const link of this.links) link.close();
    for (const url of this.#external.keys()) this.#closeExternal(url);
  }

  #externalLink(url: string): RelayLink {
    const { external, clock } = this.#options;
    if (!external) throw new Error(`${url} is not one of these relays: ${this.urls.join(", ")}.`);
    const link = this.#external.get(url)?.link ?? new RelayLink(url, { ...this.#options, ...external });
    this.#external.delete(url);
    this.#external.set(url, { link, usedAt: clock.monotonic() });
    const [oldest = url] = this.#external.keys();
    if (this.#external.size > MAX_EXTERNAL_LINKS) this.#closeExternal(oldest);
    return link;
  }

  #closeExternal(url: string): void {
    this.#external.get(url)?.link.close();
    this.#external.delete(url);
  }
}
