import { type Filter, type HashedEvent, isHex32, tagValue, tagValues } from "../../nostr/event.js";
import { COMMENT, REPOSITORY } from "../core/kinds.js";
import type { AgentSettings } from "../core/options.js";
import type { AgentNetwork } from "./agent-network.js";

/** What is needed to look up git repositories (NIP-34), and to tell which of them the agent watches. */
interface RepositoryDeps {
  pubkey: string;
  settings: Pick<AgentSettings, "repositories">;
  network: Pick<AgentNetwork, "query" | "find">;
}

/** The filter for the announcement of the repository at an address, `30617:<owner>:<id>`. */
export function announcementAt(address: string): Filter & { authors: [string]; "#d": [string] } {
  const [, owner = "", ...id] = address.split(":");
  return { kinds: [REPOSITORY], authors: [owner], "#d": [id.join(":")] };
}

/** The maintainers that an announcement lists, with its author first. */
export function maintainersIn({ pubkey, tags }: HashedEvent): string[] {
  return [pubkey, ...tags.flatMap(([name, ...keys]) => (name === "maintainers" ? keys.filter(isHex32) : []))];
}

/** A repository's owner, and the maintainers in the owner's latest announcement. */
export async function maintainersOf(address: string, { network }: RepositoryDeps): Promise<string[]> {
  const filter = announcementAt(address);
  const [announcement] = await network.query(filter);
  return announcement ? maintainersIn(announcement) : filter.authors;
}

/** Whether the agent watches a repository: it watches its own, and those that the operator named. */
export function isWatched(address: string, { settings, pubkey }: RepositoryDeps): boolean {
  return settings.repositories.includes(address) || address.startsWith(`${REPOSITORY}:${pubkey}:`);
}

/** The repository that a patch, an issue or a comment belongs to. If it names several, a watched one is preferred. */
export async function repositoryOf(event: HashedEvent, deps: RepositoryDeps): Promise<string | undefined> {
  const isComment = event.kind === COMMENT;
  const rootId = isComment && tagValue(event.tags, "E");
  const root = isHex32(rootId) ? await deps.network.find(rootId) : undefined;
  const named = [...tagValues(event.tags, isComment ? "A" : "a"), ...tagValues(root?.tags ?? [], "a")];
  const addresses = named.filter((address) => /^30617:[0-9a-f]{64}:/.test(address));
  return addresses.find((address) => isWatched(address, deps)) ?? addresses[0];
}
