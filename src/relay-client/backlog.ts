import type { Filter, NostrEvent } from "../nostr/event.js";

const PAGE_LIMIT = 500;
const HIGHEST_LIMIT = 5000;

export interface Source {
  /** One REQ's worth of events that match the filter. */
  fetch(filter: Filter): Promise<NostrEvent[]>;
  /** This second may hold more events than the relay would give. */
  gap(second: number): void;
}

/**
 * Walks back through a relay's stored events, whose cap is unknown: only an empty page ends the walk.
 *
 * Each page starts at the middle of the one before. Were it to start at the end, one back-dated event, forged or
 * published while the page was being sent, would make the walk skip all that lies between.
 */
export class Backlog {
  readonly #source: Source;
  /** Whole events, and not their ids, so that a forged copy cannot hide the real one. */
  readonly #seen = new Map<string, number>();
  /** The size of the largest page so far. A smaller one was not cut short. */
  #largest = 0;
  /** The sizes of pages that are known to have been cut short. */
  readonly #caps = new Set<number>();
  /** Seconds that filled a page by themselves, with that page's size. */
  readonly #crowded = new Map<number, number>();

  constructor(source: Source) {
    this.#source = source;
  }

  /** Yields each event once, in batches, newest first. The filter's `limit` is at most the size of a page. */
  async *read(filter: Filter): AsyncGenerator<NostrEvent[]> {
    const limit = Math.min(filter.limit ?? PAGE_LIMIT, PAGE_LIMIT);
    let { until } = filter;
    let previousSize = 0;
    // Relays take an `until` of 0 for none at all.
    while (until === undefined || until >= Math.max(filter.since ?? 0, 1)) {
      const page = await this.#fetch({ ...filter, until, limit });
      const times = page.map((event) => event.created_at).sort((a, b) => b - a);
      const middle = times[times.length >> 1];
      if (middle === undefined) break;
      const fresh = this.#unseen(page);
      if (fresh.length > 0) this.#caps.add(previousSize);
      previousSize = page.length;
      yield fresh;
      if (fresh.length > 0 && middle !== until) until = middle;
      else {
        const second = middle === until ? middle : Math.min(...times);
        const share = times.filter((time) => time === second).length;
        if (share > this.#largest / 2) yield* this.#readSecond({ ...filter, limit: HIGHEST_LIMIT }, second);
        until = second - 1;
      }
      for (const [key, time] of this.#seen) if (time > until) this.#seen.delete(key);
    }
    // Where nothing proves a cap, a round number betrays one.
    for (const [second, size] of this.#crowded) if (this.#caps.has(size) || size % 10 === 0) this.#source.gap(second);
  }

  /** `until` cannot cut a second in two. A higher limit may get all of it, and narrower filters may. */
  async *#readSecond(filter: Filter, second: number): AsyncGenerator<NostrEvent[]> {
    const page = await this.#fetch({ ...filter, since: second, until: second });
    yield this.#unseen(page);
    if (page.length < this.#largest) return;
    const halves = split(filter);
    if (halves.length === 0) this.#crowded.set(second, page.length);
    for (const half of halves) yield* this.#readSecond(half, second);
  }

  async #fetch(filter: Filter): Promise<NostrEvent[]> {
    const page = await this.#source.fetch(filter);
    this.#largest = Math.max(this.#largest, page.length);
    return page;
  }

  #unseen(page: NostrEvent[]): NostrEvent[] {
    return page.filter((event) => {
      const key = JSON.stringify(event);
      return !this.#seen.has(key) && this.#seen.set(key, event.created_at);
    });
  }
}

/** Two filters that together match what this one does, or none if it has no list to halve. */
function split(filter: Filter): Filter[] {
  for (const [field, values] of Object.entries(filter)) {
    if (!Array.isArray(values) || values.length < 2) continue;
    const middle = values.length >> 1;
    return [values.slice(0, middle), values.slice(middle)].map((half) => ({ ...filter, [field]: half }));
  }
  return [];
}
