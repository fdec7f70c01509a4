import { type Clock, SECOND } from "../../base/clock.js";
import { retry } from "../../base/retry.js";
import { waitAtMost } from "../../base/timeout.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import { resultOfRejection } from "../../relay-client/reasons.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import { NoRelayError, type RelaySet } from "../../relay-client/relay-set.js";
import { StoreClosedError } from "../../store/store.js";
import type { RestoreWait } from "./restore-wait.js";

/** How long a relay that is slow, fails or has lost its connection is waited for. It may be the only one with an answer. */
const TIMEOUT = 40 * SECOND;
/** The shorter wait for a relay that has let that time pass, so that a hung one delays only one look-up. */
const GRACE = SECOND;
/** How long after the first look-up a relay is waited for that has never connected. A dead one delays each start by this. */
const CONNECT_TIMEOUT = 3 * SECOND;
const OUTSIDE_TIMEOUT = 10 * SECOND;
/** So many results of 64 KiB fit into the answer to one query. A wallet makes far fewer invoices in one second. */
const PAGE_SIZE = 500;

export interface RelaySearchDeps {
  relays: RelaySet;
  restoreWait: Pick<RestoreWait, "restored" | "timeLeft" | "waitFor" | "wasDead">;
  clock: Clock;
  signal: AbortSignal;
}

export interface SearchOptions {
  /** A relay that gets the full wait even if it has been failing. */
  source?: string;
  /** Asks again until a relay answers. Otherwise that is done only while no relay is connected. */
  untilAnswered?: boolean;
  /** The relays that gave no answer are added to this set, unless they had long been dead. */
  absent?: Set<RelayLink>;
}

/** A verified event, and the URLs of the operator's relays that have it. */
export interface FoundEvent {
  event: NostrEvent;
  relays: string[];
}

function isFinalRefusal(error: unknown): boolean {
  return (
    error instanceof NoRelayError && error.failures.some(({ reason }) => resultOfRejection(reason).status === "refused")
  );
}

/**
 * Queries the operator's relays where a missed event would cost a second answer or a second bill. It waits for a relay
 * that is slow or briefly away. It waits for a dead one only after a restore.
 */
export class RelaySearch {
  readonly #deps: RelaySearchDeps;
  /** The relays that did not answer their last look-up within `TIMEOUT`. */
  readonly #failing = new Set<string>();
  #connectDeadline: number | undefined;

  constructor(deps: RelaySearchDeps) {
    this.#deps = deps;
  }

  async find(filter: Filter, { source, untilAnswered, absent }: SearchOptions = {}): Promise<FoundEvent[]> {
    const { relays, restoreWait, clock, signal } = this.#deps;
    const unlimited = { limit: Number.POSITIVE_INFINITY, ...filter };
    const askAll = async (): Promise<(NostrEvent[] | undefined)[]> => {
      const replies = await Promise.all(relays.links.map((link) => this.#ask(link, unlimited, link.url === source)));
      signal.throwIfAborted();
      if (replies.some(Boolean) || (relays.connected && !untilAnswered)) return replies;
      throw new NoRelayError("No relay answered.", []);
    };
    const replies = await retry(clock, askAll, { when: (error) => error instanceof NoRelayError, signal }).catch(
      (error: unknown) => {
        throw signal.aborted ? new StoreClosedError() : error;
      },
    );
    const found = new Map<string, FoundEvent>();
    for (const [index, link] of relays.links.entries()) {
      if (!replies[index] && !restoreWait.wasDead(link.url)) absent?.add(link);
      for (const event of replies[index] ?? [])
        found.set(event.id, { event, relays: [...(found.get(event.id)?.relays ?? []), link.url] });
    }
    return [...found.values()];
  }

  /** Asks relays that a customer has named, once, and only after a restore. Each is a connection to a stranger. */
  async findOutside(filter: Filter, urls: string[]): Promise<NostrEvent[]> {
    const { relays, restoreWait, signal } = this.#deps;
    const outside = urls.filter((url) => !relays.has(url));
    if (!restoreWait.restored || outside.length === 0) return [];
    const found = await relays
      .query(filter, { urls: outside, timeout: OUTSIDE_TIMEOUT, signal })
      .catch(() => undefined);
    if (signal.aborted) throw new StoreClosedError();
    return found?.events ?? [];
  }

  /** Returns those of these relays that are ours, and are not connected. */
  disconnected(urls: readonly string[]): RelayLink[] {
    return this.#deps.relays.links.filter((link) => urls.includes(link.url) && !link.connected);
  }

  /** Like `find`, for more events than one answer may hold. Pages go from the newest to the oldest, and may overlap. */
  async *pages(filter: Filter, options?: SearchOptions): AsyncGenerator<FoundEvent[]> {
    for (let page = filter; ; ) {
      const found = await this.find({ ...page, limit: PAGE_SIZE }, options);
      yield found;
      const oldestOfFullPages = this.#deps.relays.urls.flatMap((url) => {
        const dates = found.flatMap(({ event, relays }) => (relays.includes(url) ? event.created_at : []));
        return dates.length < PAGE_SIZE ? [] : Math.min(...dates);
      });
      if (oldestOfFullPages.length === 0) return;
      const until = Math.max(...oldestOfFullPages);
      page = { ...filter, until: until === page.until ? until - 1 : until };
    }
  }

  /** Returns what one relay has, or `undefined` if it has not answered in the time that it is given. */
  async #ask(link: RelayLink, filter: Filter, isSource: boolean): Promise<NostrEvent[] | undefined> {
    const { relays, restoreWait, clock, signal } = this.#deps;
    this.#connectDeadline ??= clock.monotonic() + CONNECT_TIMEOUT;
    if (restoreWait.timeLeft(link.url) > 0) {
      const answer = this.#query(link, filter, true);
      return (await restoreWait.waitFor(link.url, answer)) || link.connected ? answer : undefined;
    }
    if (link.status === "dead" && relays.connected) return undefined;
    const failing = this.#failing.has(link.url);
    const answer = this.#query(link, filter, !failing);
    // The query goes on after the wait, so that a late answer earns the relay the full wait again.
    if (failing && !isSource) return waitAtMost(clock, GRACE, answer, signal);
    if (link.status !== "new") return answer;
    const early = await waitAtMost(clock, Math.max(0, this.#connectDeadline - clock.monotonic()), answer, signal);
    return early ?? (link.status === "new" ? undefined : answer);
  }

  async #query(link: RelayLink, filter: Filter, retries: boolean): Promise<NostrEvent[] | undefined> {
    const { relays, restoreWait, clock, signal } = this.#deps;
    const deadline = clock.monotonic() + TIMEOUT;
    const timeLeft = (): number => Math.max(deadline - clock.monotonic(), restoreWait.timeLeft(link.url));
    const isAwaited = (): boolean => (link.status === "dead" ? restoreWait.timeLeft(link.url) : timeLeft()) > 0;
    const answer = await retry(clock, () => relays.query(filter, { urls: [link.url], timeout: timeLeft() }), {
      when: (error) => retries && !isFinalRefusal(error) && isAwaited(),
      signal,
    }).catch(() => undefined);
    if (answer || link.status === "dead") this.#failing.delete(link.url);
    else this.#failing.add(link.url);
    return answer?.events;
  }
}
