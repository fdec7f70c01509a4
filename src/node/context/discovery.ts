import { type Clock, SECOND } from "../../base/clock.js";
import { isRecord } from "../../base/json.js";
import { type OfferedAction, offeredActions, pickAction } from "../../client/actions.js";
import type { Listing } from "../../nip90/listing.js";
import { ListingSearch, type SearchRequest } from "../../nip90/listing-search.js";
import type { Connector, RpcOptions } from "../../rpc/connector.js";

const recentlyFound = new WeakMap<Connector, { byName: Map<string, OfferedAction>; until: number }>();

/**
 * Finds actions through the pool. It asks for nodes, not actions, because the pool's calls for actions leave out the
 * provider, which a request needs as its address.
 */
export async function discoverActions(
  connector: Connector,
  scope: "nearby" | "anywhere",
  filter: SearchRequest,
  options: RpcOptions,
): Promise<OfferedAction[]> {
  const search = new ListingSearch(filter);
  const { nodes } = await connector[scope === "nearby" ? "discoverNearbyNodes" : "discoverNodes"](filter, options);
  return offeredActions(
    nodes.flatMap(listingsIn).map((listing) => ({ ...listing, actions: search.actions([listing]) })),
  );
}

/** Returns the action of this name among those that `discover` finds on the pool. A name is looked up once a second. */
export async function findNearbyAction(
  name: string,
  connector: Connector,
  clock: Clock,
  discover: () => Promise<OfferedAction[]>,
): Promise<OfferedAction> {
  let recent = recentlyFound.get(connector);
  if (!recent || recent.until <= clock.monotonic()) recent = { byName: new Map(), until: clock.monotonic() + SECOND };
  recentlyFound.set(connector, recent);
  const action = recent.byName.get(name) ?? pickAction(await discover(), name);
  recent.byName.set(name, action);
  return action;
}

/** Parses one listing, and drops what is malformed. A foreign pool passes on strangers' announcements unchecked. */
function listingsIn(text: string): Listing[] {
  try {
    const listing: Listing = JSON.parse(text);
    const actions = listing.actions.filter(
      (action) => isRecord(action) && typeof action.template === "string" && isRecord(action.meta),
    );
    return [{ ...listing, actions, kinds: listing.kinds.map(Number) }];
  } catch {
    return [];
  }
}
