import type { Filter, NostrEvent } from "../nostr/event.js";
import type { EventPage } from "./page-fetcher.js";

const PAGE_LIMIT = 500;
const HIGHEST_LIMIT = 5000;

export interface BacklogSource {
  /** Sends one REQ, and returns the events that arrive before its EOSE. */
  fetch(filter: Filter): Promise<EventPage>;
  /** Reports seconds, newest first, that may hold more events than the relay returns at once. */
  gap(seconds: number[]): void;
}

/**
 * Pages backwards through a relay's stored events. The relay's maximum page size is unknown, so only an empty page
 * shows that there are no more.
 *
 * Each page starts at the median time of the previous one. If it started at the oldest time, a single back-dated event
 * (forged, or published while the page was being sent) would make the reader skip everything in between.
 */
export class BacklogReader {
  readonly #source: BacklogSource;
  /**
   * Events already yielded, with their times. The key is the whole event, so a forged copy cannot hide the real one.
   */
  readonly #seen = new Map<string, number>();
  /** The size of the largest page so far. A page of at most half that size is assumed to be complete. */
  #largest = 0;
  /** The sizes of pages that are known to have been cut short. */
  readonly #caps = new Set<number>();
  /** Seconds that may have filled a page by themselves, with that page's size. */
  readonly #crowded: [second: number, size: number][] = [];

  constructor(source: BacklogSource) {
    this.#source = source;
  }

  /** Yields each event once, in batches, newest first. The filter's `limit` is at most the size of a page. */
  async *read(filter: Filter): AsyncGenerator<NostrEvent[]> {
    const limit = Math.min(filter.limit ?? PAGE_LIMIT, PAGE_LIMIT);
    let { until } = filter;
    let previousSize = 0;
    // Relays take an `until` of 0 for none at all.
    while (until === undefined || until >= Math.max(filter.since ?? 0, 1)) {
      const { events: page } = await this.#fetch({ ...filter, until, limit });
      const times = page.map((event) => event.created_at).sort((a, b) => b - a);
      const middle = times[times.length >> 1];
      if (middle === undefined) break;
      const fresh = this.#unseen(page);
      if (fresh.length > 0) this.#caps.add(previousSize);
      previousSize = page.length;
      yield fresh;
      if (fresh.length > 0 && middle !== until) until = middle;
      else {
        const second = middle === until ? middle : times.reduce((a, b) => Math.min(a, b));
        const share = times.filter((time) => time === second).length;
        if (share > page.length / 2) yield* this.#readSecond({ ...filter, limit: HIGHEST_LIMIT }, second);
        until = second - 1;
      }
      for (const [key, time] of this.#seen) if (time > until) this.#seen.delete(key);
    }
    // Without proof of a limit, a largest page whose size is a multiple of ten suggests one.
    if (this.#largest % 10 === 0) this.#caps.add(this.#largest);
    const seconds = this.#crowded.flatMap(([second, size]) => (this.#caps.has(size) ? [second] : []));
    if (seconds.length > 0) this.#source.gap(seconds);
  }

  /**
   * Reads a second that may hold more events than one page. `until` cannot divide a second, so this asks with a higher
   * limit, and then with narrower filters.
   */
  async *#readSecond(filter: Filter, second: number): AsyncGenerator<NostrEvent[]> {
    const { events, cut } = await this.#fetch({ ...filter, since: second, until: second });
    yield this.#unseen(events);
    if (cut) this.#caps.add(events.length);
    else if (events.length <= this.#largest / 2) return;
    const halves = split(filter);
    if (halves.length === 0) this.#crowded.push([second, events.length]);
    for (const half of halves) yield* this.#readSecond(half, second);
  }

  async #fetch(filter: Filter): Promise<EventPage> {
    const page = await this.#source.fetch(filter);
    this.#largest = Math.max(this.#largest, page.events.length);
    return page;
  }

  #unseen(page: NostrEvent[]): NostrEvent[] {
    return page.filter((event) => {
      const key = JSON.stringify(event);
      return !this.#seen.has(key) && this.#seen.set(key, event.created_at);
    });
  }
}

/** Splits a filter into two that together match the same events. Returns none if it has no list to halve. */
function split(filter: Filter): Filter[] {
  for (const [field, values] of Object.entries(filter)) {
    if (!Array.isArray(values) || values.length < 2) continue;
    const middle = values.length >> 1;
    return [values.slice(0, middle), values.slice(middle)].map((half) => ({ ...filter, [field]: half }));
  }
  return [];
}
