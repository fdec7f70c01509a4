import { DAY, MINUTE } from "../../base/clock.js";
import { JobError, messageOf } from "../../base/errors.js";
import { member, parseFields } from "../../base/json.js";
import { toPublicKey } from "../../base/keys.js";
import { sanitizeForPrompt } from "../../base/prompt-fence.js";
import { offeredActions } from "../../client/actions.js";
import { ANNOUNCEMENT } from "../../nip90/kinds.js";
import type { AgentContext } from "../engine/action-api.js";
import { CARD_ID } from "./card.js";
import type { ChainRegistry } from "./chain/chain-registry.js";
import type { ChainRegistries } from "./chain-registries.js";
import { type FetchDeps, fetchSmallFile } from "./files.js";
import type { ChainRegistration, FoundAgent } from "./results.js";
import type { AgentRef, NetworkName } from "./schemas.js";

const CARD_TTL = DAY;
const UNREADABLE_CARD_TTL = 10 * MINUTE;
const NOSTR_CARDS_KEY = "cards";
/** How many of a registry's newest agents a search looks at, and how many at once. */
const SEARCH_DEPTH = 200;
const BATCH_SIZE = 10;

type DirectoryDeps = Pick<AgentContext, "store" | "network" | "client" | "log"> & FetchDeps;

/** Finds other agents by their cards, on relays and in the identity registry. Cards are cached. */
export class AgentDirectory {
  readonly #deps: DirectoryDeps;
  readonly #registries: ChainRegistries;

  constructor(deps: DirectoryDeps, registries: ChainRegistries) {
    this.#deps = deps;
    this.#registries = registries;
  }

  /** Interleaves the chain's newest matches with Nostr's best rated, so that neither source crowds out the other. */
  async search(search: { keyword?: string; limit: number; network: NetworkName }): Promise<FoundAgent[]> {
    const { keyword = "", limit, network } = search;
    const matches = ({ name, description, capabilities }: FoundAgent): boolean =>
      [name, description, ...capabilities].some((text) => text.toLowerCase().includes(keyword.toLowerCase()));
    const sources = await Promise.all([this.#onChain(network, matches, limit), this.#onNostr(matches)]);
    const interleaved = Array.from({ length: limit }, (_, rank) => sources.flatMap((found) => found[rank] ?? []));
    return interleaved.flat().slice(0, limit);
  }

  /** The Nostr key at which an agent receives messages. */
  async keyOf(target: AgentRef): Promise<string> {
    if ("pubkey" in target) return target.pubkey;
    const registry = await this.#registries.open();
    const id = "id" in target ? target.id : (await registry.get(target)).id;
    const { pubkey } = await this.#card(registry, id);
    if (!pubkey) throw new JobError(`The card of agent ${id} cannot be read, or names no Nostr key.`);
    return pubkey;
  }

  /** Removes the agent's own card from the cache, after it has changed. */
  async forget(registrations: ChainRegistration[]): Promise<void> {
    const keys = registrations.map(({ agentRegistry, agentId }) => cardKey(agentRegistry, agentId));
    for (const key of [NOSTR_CARDS_KEY, ...keys]) await this.#deps.store.values.take(key);
  }

  async #onNostr(matches: (agent: FoundAgent) => boolean): Promise<FoundAgent[]> {
    const { store, client, log } = this.#deps;
    let found = (await store.values.get<FoundAgent[]>(NOSTR_CARDS_KEY))?.filter(matches) ?? [];
    if (found.length === 0) {
      const all = await this.#announced();
      await store.values.set(NOSTR_CARDS_KEY, all, CARD_TTL);
      found = all.filter(matches);
    }
    const ranked = await client
      .rank(found.map((agent) => ({ provider: agent.id, agent })))
      .catch((error) => log.warn(`The agents are not ranked: ${messageOf(error)}`));
    return ranked?.map(({ agent }) => agent) ?? found;
  }

  /**
   * One entry per key, described by its card or else its newest node, with the actions of all its nodes as
   * capabilities.
   */
  async #announced(): Promise<FoundAgent[]> {
    const { client, network } = this.#deps;
    const cards = await network.query({ kinds: [ANNOUNCEMENT], "#d": [CARD_ID] });
    const agents = new Map<string, FoundAgent>();
    const add = (pubkey: string, card: Record<string, unknown>, offers: string[] = []): void => {
      const agent = agents.get(pubkey) ?? { id: pubkey, owner: pubkey, pubkey, ...summaryOf(card) };
      agents.set(pubkey, { ...agent, ...summaryOf({ ...agent, capabilities: [...agent.capabilities, ...offers] }) });
    };
    for (const { pubkey, content } of cards) add(pubkey, parseFields(content.trim()));
    for (const listing of await client.discover()) {
      add(
        listing.pool,
        { ...listing },
        offeredActions([listing]).map(({ name }) => name),
      );
    }
    return [...agents.values()];
  }

  async #onChain(network: NetworkName, matches: (agent: FoundAgent) => boolean, limit: number): Promise<FoundAgent[]> {
    if (!this.#registries.networks.includes(network)) return [];
    const registry = await this.#registries.open(network);
    const ids = await registry.newest(SEARCH_DEPTH);
    const found: FoundAgent[] = [];
    while (ids.length > 0 && found.length < limit) {
      const cards = await Promise.all(ids.splice(0, BATCH_SIZE).map((id) => this.#card(registry, id)));
      found.push(...cards.filter(matches));
    }
    return found;
  }

  /** Reads the card of an agent on chain. If its file cannot be read the card is blank, and is cached only briefly. */
  async #card(registry: ChainRegistry, id: bigint): Promise<FoundAgent> {
    const { store, log } = this.#deps;
    const key = cardKey(registry.name, id);
    const cached = await store.values.get<FoundAgent>(key);
    if (cached) return cached;
    const { owner, uri } = await registry.get({ id });
    const file = await fetchSmallFile(uri, this.#deps, this.#registries.settings.ipfsGateway).catch((error) =>
      log.warn(`The card of agent ${id} cannot be read: ${messageOf(error)}`),
    );
    const card = parseFields(file?.toString().trim() ?? "");
    const nostr = listOf(card.services).find((service) => textOf(member(service, "name")).toLowerCase() === "nostr");
    const pubkey = toPublicKey(textOf(member(nostr, "endpoint")).replace(/^nostr:/, ""));
    const agent = { id: String(id), owner, pubkey, ...summaryOf(card) };
    await store.values.set(key, agent, file ? CARD_TTL : UNREADABLE_CARD_TTL);
    return agent;
  }
}

function cardKey(registry: string, id: bigint | number): string {
  return `card:${registry}:${id}`;
}

/** The fields that are kept of a stranger's card, cut to length and made safe for a prompt. */
function summaryOf(card: Record<string, unknown>): Pick<FoundAgent, "name" | "description" | "capabilities"> {
  const capabilities = listOf(card.capabilities).flatMap((one) => textOf(one) || []);
  return {
    name: textOf(card.name),
    description: textOf(card.description ?? card.about, 500),
    capabilities: [...new Set(capabilities)].slice(0, 50),
  };
}

function textOf(value: unknown, length = 200): string {
  return typeof value === "string" ? sanitizeForPrompt(value, length) : "";
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
