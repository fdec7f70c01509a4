import { LRUCache } from "lru-cache";
import { type Clock, MINUTE } from "../base/clock.js";
import { parseFields } from "../base/json.js";
import { announcementFilters } from "../nip90/announcement.js";
import { ANNOUNCEMENT, DELETION, HEARTBEAT, PROFILE } from "../nip90/kinds.js";
import { currentListings, type ListedAction, type Listing } from "../nip90/listing.js";
import { addressOf, isWithdrawn, statusOf, withoutRetiredNodes } from "../nip90/liveness.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import { type OfferedAction, offeredActions, withoutReplicas } from "./actions.js";
import { providerKey } from "./keys.js";
import type { DiscoverOptions } from "./options.js";
import { batches } from "./reputations.js";

/** How long a provider's announcements are reused for its plain requests. */
const CACHE_TTL = 5 * MINUTE;
const MAX_CACHED = 256;

type Query = (filter: Filter, signal?: AbortSignal) => Promise<NostrEvent[]>;

/** Reads what providers announce from the relays. */
export class Directory {
  readonly #query: Query;
  readonly #clock: Clock;
  readonly #cache = new LRUCache<string, { listings: Listing[]; until: number }>({ max: MAX_CACHED });

  constructor(query: Query, clock: Clock) {
    this.#query = query;
    this.#clock = clock;
  }

  /** Returns one listing for each set of replicas, with its status. Withdrawn ones are left out. */
  async discover(options: DiscoverOptions): Promise<Listing[]> {
    const listings = await this.#listings(options);
    const authors = new Set(listings.map(({ pool }) => pool));
    const filters = [
      ...batches(authors).map((some) => ({ kinds: [HEARTBEAT], authors: some })),
      ...batches(new Set(listings.map(addressOf))).map((some) => ({ kinds: [DELETION], "#a": some })),
    ];
    const events: NostrEvent[] = [];
    // Some relays serve only job events. The listings are still of use without these.
    for (const filter of filters) events.push(...(await this.#query(filter, options.signal).catch(() => [])));
    const nodes = [...listings, ...(await this.#missingHosts(listings, options).catch(() => []))];
    options.signal?.throwIfAborted();
    const now = this.#clock.now();
    return withoutReplicas(listings.filter((listing) => !isWithdrawn(listing, events))).map((listing) => ({
      ...listing,
      status: hasStopped(listing, nodes) ? "offline" : statusOf(listing, events, now),
    }));
  }

  async actions(options: DiscoverOptions): Promise<OfferedAction[]> {
    const listings = await this.#listings(options);
    const actions = offeredActions([...listings, ...(options.providers ? await this.#hosted(listings, options) : [])]);
    return actions.filter(({ meta }) => options.kinds?.includes(Number(meta.kind)) ?? true);
  }

  /** Returns one provider's listings. Having none is not cached, since the provider may be starting. */
  async listingsOf(provider: string, signal?: AbortSignal): Promise<Listing[]> {
    const cached = this.#cache.get(provider);
    if (cached && cached.until > this.#clock.monotonic()) return cached.listings;
    const listings = await this.#listings({ providers: [provider], signal });
    if (listings.length > 0) this.#cache.set(provider, { listings, until: this.#clock.monotonic() + CACHE_TTL });
    return listings;
  }

  /** Returns the Lightning address in a provider's announcement, or else the one in its profile. */
  async lightningAddressOf(provider: string, signal: AbortSignal): Promise<string | undefined> {
    const announced = (await this.listingsOf(provider, signal)).find(({ lud16 }) => lud16)?.lud16;
    if (announced) return announced;
    const [profile] = await this.#query({ kinds: [PROFILE], authors: [provider] }, signal);
    const { lud16 } = parseFields(profile?.content ?? "");
    return typeof lud16 === "string" && lud16 ? lud16 : undefined;
  }

  /** Returns the newest first, but those that have stopped last, so that they never stand in for a running replica. */
  async #listings({ kinds, providers, signal }: DiscoverOptions): Promise<Listing[]> {
    const filter = {
      kinds: [ANNOUNCEMENT],
      ...(kinds && { "#k": kinds.map(String) }),
      ...(providers && { authors: providers.map((key) => providerKey(key)) }),
    };
    const found = await Promise.all(announcementFilters(filter).map((one) => this.#query(one, signal)));
    const listings = withoutRetiredNodes(currentListings(found.flat(), this.#clock.now()));
    return listings.sort((a, b) => Number(a.status === "offline") - Number(b.status === "offline"));
  }

  /**
   * A listed runner has a key of its own, but its action is in its pool's announcement. Returns such listings with
   * their actions filled in, unless their pool is among the listings and so offers the same actions.
   */
  async #hosted(listings: Listing[], options: DiscoverOptions): Promise<Listing[]> {
    const nodes = await this.#missingHosts(listings, options);
    return listings
      .filter(({ host }) => host)
      .map((runner) => ({ ...runner, actions: nodes.flatMap((node) => actionOf(runner, node) ?? []).slice(0, 1) }));
  }

  /** Fetches the listings of the pools that listed runners name, unless they are among these. */
  async #missingHosts(listings: Listing[], { signal }: DiscoverOptions): Promise<Listing[]> {
    const known = new Set(listings.map(({ pool }) => pool));
    const hosts = new Set(listings.flatMap(({ host }) => (host && !known.has(host) ? host : [])));
    return hosts.size > 0 ? this.#listings({ providers: [...hosts], signal }) : [];
  }
}

/** Returns a listed runner's action, if this node of its pool offers it. */
function actionOf(runner: Listing, node: Listing): ListedAction | undefined {
  if (node.pool !== runner.host) return undefined;
  return node.actions.find(({ meta }) => runner.id === `${runner.pool}.${meta.id}`);
}

/** Whether all the nodes that run a listed runner have stopped. Its own heartbeat shows that only much later. */
function hasStopped(runner: Listing, nodes: readonly Listing[]): boolean {
  const hosts = nodes.filter((node) => actionOf(runner, node));
  return hosts.length > 0 && hosts.every(({ status }) => status === "offline");
}
