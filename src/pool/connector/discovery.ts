import { tryStringify } from "../../base/json.js";
import { TIMING } from "../../base/limits.js";
import { announcementEvent } from "../../nip90/announcement.js";
import { type Listing, parseListing } from "../../nip90/listing.js";
import { ListingSearch, type SearchRequest } from "../../nip90/listing-search.js";
import type { Identity } from "../../nostr/identity.js";
import type { CallName, ConnectorHandlers } from "../../rpc/connector.js";
import type { Store } from "../../store/store.js";
import { ListingDirectory, type ListingDirectoryDeps } from "./listing-directory.js";

/** An upper bound on the protobuf overhead of one string in a list. */
const ITEM_BYTES = 8;

export interface DiscoveryHandlerDeps extends ListingDirectoryDeps {
  store: Store;
  identity: Identity;
}

/**
 * The calls that find pools, nodes and actions. The "nearby" calls search this pool only, and the others its relays.
 */
export function discoveryHandlers(
  deps: DiscoveryHandlerDeps,
): Pick<ConnectorHandlers, Extract<CallName, `discover${string}`>> {
  const { store, identity, clock, limits } = deps;
  const directory = new ListingDirectory(deps);
  const onRelays = ({ filter }: ListingSearch): Promise<Listing[]> => directory.listings(filter);

  /**
   * Lists this pool's nodes. Each is parsed from its announcement, so that an action has the same id as on the relays.
   */
  async function nearby(): Promise<Listing[]> {
    const nodes = await store.read((tables) => tables.nodes.announcedSince(clock.now() - TIMING.absence));
    return nodes.flatMap(({ id, profile, actions, announcedAt }) => {
      const event = identity.hash(announcementEvent(id, profile, actions, announcedAt));
      return parseListing({ ...event, sig: "" }) ?? [];
    });
  }

  async function find(what: "nodes" | "actions", request: SearchRequest, source: typeof onRelays): Promise<string[]> {
    const search = new ListingSearch(request);
    return serializeWithin(search[what](await source(search)), limits.rpcMessageBytes);
  }

  return {
    discoverPools: async () => ({ pools: [...new Set((await directory.listings({})).map(({ pool }) => pool))] }),
    discoverNodes: async (request) => ({ nodes: await find("nodes", request, onRelays) }),
    discoverActions: async (request) => ({ actions: await find("actions", request, onRelays) }),
    discoverNearbyNodes: async (request) => ({ nodes: await find("nodes", request, nearby) }),
    discoverNearbyActions: async (request) => ({ actions: await find("actions", request, nearby) }),
  };
}

/** Returns the distinct items as JSON, as many as fit in `maxBytes`. */
function serializeWithin(items: object[], maxBytes: number): string[] {
  const texts = new Set<string>();
  let bytes = 0;
  for (const item of items) {
    const text = tryStringify(item);
    if (!text || texts.has(text)) continue;
    bytes += Buffer.byteLength(text) + ITEM_BYTES;
    if (bytes > maxBytes) break;
    texts.add(text);
  }
  return [...texts];
}
