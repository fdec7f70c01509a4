import { isRecord } from "../../base/json.js";
import { type OfferedAction, offeredActions } from "../../client/actions.js";
import type { Listing } from "../../nip90/listing.js";
import { ListingSearch, type SearchRequest } from "../../nip90/listing-search.js";
import type { Connector, RpcOptions } from "../../rpc/connector.js";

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
