import { actionsOf, type OfferedAction } from "../client/actions.js";
import type { Listing } from "../nip90/listing.js";
import type { CallOptions, Connector } from "../rpc/connector.js";

/** An action must pass each list that is given, by matching one of its entries. */
export interface ActionFilter {
  filterByKinds?: number[];
  /** Such as `5000-5999`. */
  filterByKindRanges?: string[];
  filterByTags?: string[];
  filterByNodes?: string[];
  filterByPools?: string[];
}

/** The pool's calls for actions leave out who offers each, without which it cannot be addressed. So this asks for nodes. */
export async function discoverActions(
  connector: Connector,
  scope: "nearby" | "anywhere",
  filter: ActionFilter,
  options: CallOptions,
): Promise<OfferedAction[]> {
  const { filterByKinds: kinds = [], filterByKindRanges = [], filterByTags: wanted = [] } = filter;
  const { nodes } = await connector[scope === "nearby" ? "discoverNearbyNodes" : "discoverNodes"](filter, options);
  const ranges = [...kinds.map((kind) => [kind]), ...filterByKindRanges.map((range) => range.split("-").map(Number))];
  return nodes
    .flatMap((node) => actionsOf({ actions: [], ...JSON.parse(node) } as Listing))
    .filter(
      ({ meta: { kind } }) =>
        ranges.length === 0 || ranges.some(([low = 0, high = low]) => Number(kind) >= low && Number(kind) <= high),
    )
    .filter(
      ({ meta: { tags } }) => wanted.length === 0 || wanted.some((tag) => Array.isArray(tags) && tags.includes(tag)),
    );
}
