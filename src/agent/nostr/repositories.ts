import { type Filter, type HashedEvent, isHex32, tagValue, tagValues } from "../../nostr/event.js";
import type { AgentRuntime } from "../agent-runtime.js";
import { COMMENT, REPOSITORY } from "../core/kinds.js";

/** The filter for the announcement at an address. */
export function announcementAt(address: string): Filter & { authors: [string]; "#d": [string] } {
  const [, owner = "", ...id] = address.split(":");
  return { kinds: [REPOSITORY], authors: [owner], "#d": [id.join(":")] };
}

export function maintainersIn({ pubkey, tags }: HashedEvent): string[] {
  return [pubkey, ...tags.flatMap(([name, ...keys]) => (name === "maintainers" ? keys.filter(isHex32) : []))];
}

/** Its owner, and those whom the owner's latest announcement lists. */
export async function maintainersOf(address: string, { network }: AgentRuntime): Promise<string[]> {
  const filter = announcementAt(address);
  const [announcement] = await network.query(filter);
  return announcement ? maintainersIn(announcement) : filter.authors;
}

/** The operator named it, or it is the agent's own. */
export function isWatched(address: string, { settings, pubkey }: AgentRuntime): boolean {
  return settings.repositories.includes(address) || address.startsWith(`${REPOSITORY}:${pubkey}:`);
}

/** The repository that a patch or an issue is for, or that a comment's root is or is for. A watched one goes first. */
export async function repositoryOf(event: HashedEvent, runtime: AgentRuntime): Promise<string | undefined> {
  const isComment = event.kind === COMMENT;
  const rootId = isComment && tagValue(event.tags, "E");
  const root = isHex32(rootId) ? await runtime.network.find(rootId) : undefined;
  const named = [...tagValues(event.tags, isComment ? "A" : "a"), ...tagValues(root?.tags ?? [], "a")];
  const addresses = named.filter((address) => /^30617:[0-9a-f]{64}:/.test(address));
  return addresses.find((address) => isWatched(address, runtime)) ?? addresses[0];
}
