import { isRecord } from "../../base/json.js";
import { actionsOf, type OfferedAction } from "../../client/actions.js";
import type { Listing } from "../../nip90/listing.js";
import { ListingSearch, type SearchRequest } from "../../nip90/listing-search.js";
import type { Connector, RpcOptions } from "../../rpc/connector.js";

export type ActionFilter = SearchRequest;

/** The pool's calls for actions leave out who offers each, without which it cannot be addressed. So this asks for nodes. */
export async function discoverActions(
  connector: Connector,
  scope: "nearby" | "anywhere",
  filter: ActionFilter,
  options: RpcOptions,
): Promise<OfferedAction[]> {
  const search = new ListingSearch(filter);
  const { nodes } = await connector[scope === "nearby" ? "discoverNearbyNodes" : "discoverNodes"](filter, options);
  return nodes.flatMap(listingsIn).flatMap((listing) => actionsOf({ ...listing, actions: search.actions([listing]) }));
}

/** Another pool passes on whatever strangers have announced. */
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
