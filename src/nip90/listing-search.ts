import { SetupError } from "../base/errors.js";
import { publicKey } from "../base/settings/formats.js";
import type { Filter } from "../nostr/event.js";
import type { ListedAction, Listing } from "./listing.js";

const MAX_LIST_LENGTH = 256;

/** The filters for discovering nodes and actions. A result must match one item of each list that is not empty. */
export interface SearchRequest {
  filterByKinds?: number[];
  /** Ranges such as `5000-5999`. Together with `filterByKinds` they count as one list. */
  filterByKindRanges?: string[];
  filterByPools?: string[];
  filterByNodes?: string[];
  filterByTags?: string[];
}

/** A validated search among listings. */
export class ListingSearch {
  /** The part of the search that a relay can do. */
  readonly filter: Filter;
  readonly #ranges: [number, number][];
  readonly #pools: string[];
  readonly #nodes: string[];
  readonly #tags: unknown[];

  /** Throws a `SetupError` that names the invalid filter. */
  constructor(request: SearchRequest) {
    for (const [name, list = []] of Object.entries(request)) {
      if (list.length > MAX_LIST_LENGTH)
        throw new SetupError(`${name} may have ${MAX_LIST_LENGTH} items, not ${list.length}.`);
    }
    const { filterByKinds: kinds = [], filterByKindRanges: ranges = [] } = request;
    this.#ranges = [...kinds.map((kind): [number, number] => [kind, kind]), ...ranges.map(rangeOf)];
    this.#pools = (request.filterByPools ?? []).map(poolOf);
    this.#nodes = (request.filterByNodes ?? []).map((node) => publicKey.parse(node) ?? node);
    this.#tags = request.filterByTags ?? [];
    this.filter = {
      ...(this.#pools.length > 0 && { authors: this.#pools }),
      ...(kinds.length > 0 && ranges.length === 0 && { "#k": kinds.map(String) }),
    };
  }

  nodes(listings: Listing[]): Listing[] {
    return listings.filter(
      ({ id, pool, kinds }) =>
        passes(this.#pools, (wanted) => wanted === pool) &&
        passes(this.#nodes, (wanted) => wanted === id || `${pool}.${wanted}` === id) &&
        this.#matchesKinds(kinds),
    );
  }

  actions(listings: Listing[]): ListedAction[] {
    return this.nodes(listings).flatMap(({ actions, kinds }) =>
      actions.filter(
        ({ meta: { kind, tags } }) =>
          this.#matchesKinds(typeof kind === "number" || typeof kind === "string" ? [Number(kind)] : kinds) &&
          passes(this.#tags, (wanted) => Array.isArray(tags) && tags.includes(wanted)),
      ),
    );
  }

  #matchesKinds(kinds: number[]): boolean {
    return passes(this.#ranges, ([least, most]) => kinds.some((kind) => kind >= least && kind <= most));
  }
}

function passes<Item>(list: Item[], matches: (item: Item) => boolean): boolean {
  return list.length === 0 || list.some(matches);
}

function rangeOf(text: string): [number, number] {
  const [, least, most = least] = /^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$/.exec(text) ?? [];
  if (Number(least) <= Number(most)) return [Number(least), Number(most)];
  throw new SetupError(`A kind range is written as in 5000-5999, the lower kind first; not ${JSON.stringify(text)}.`);
}

function poolOf(text: string): string {
  const pool = publicKey.parse(text);
  if (!pool) throw new SetupError(`Each item of filterByPools must be ${publicKey.allowed}.`);
  return pool;
}
