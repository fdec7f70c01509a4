import { DAY, MINUTE } from "../../base/clock.js";
import { JobError, messageOf } from "../../base/errors.js";
import { member, parseFields } from "../../base/json.js";
import { toPublicKey } from "../../base/keys.js";
import { sanitizeForPrompt } from "../../base/prompt-fence.js";
import { actionsOf } from "../../client/actions.js";
import { ANNOUNCEMENT } from "../../nip90/kinds.js";
import type { AgentRuntime } from "../agent-runtime.js";
import { CARD_ID, type ChainRegistration } from "./card.js";
import type { ChainRegistry } from "./chain/chain-registry.js";
import type { ChainRegistries } from "./chain-registries.js";
import { fetchSmallFile } from "./files.js";
import type { AgentRef, NetworkName } from "./schemas.js";

const CARD_TTL = DAY;
const RETRY_PAUSE = 10 * MINUTE;
const NOSTR_CARDS = "cards";
/** How many of a registry's newest agents a search looks at, and how many at once. */
const DEPTH = 200;
const BATCH = 10;

export interface FoundAgent {
  /** A Nostr key, or an ERC-8004 id. */
  id: string;
  /** The same key, or the address that holds the id. */
  owner: string;
  /** Where it takes messages. For an agent on chain this is its card's claim, and no proof. */
  pubkey?: string;
  name: string;
  description: string;
  capabilities: string[];
}

/** Other agents' cards, from relays and from the identity registry. */
export class AgentDirectory {
  readonly #runtime: AgentRuntime;
  readonly #registries: ChainRegistries;

  constructor(runtime: AgentRuntime, registries: ChainRegistries) {
    this.#runtime = runtime;
    this.#registries = registries;
  }

  /** The chain's newest and Nostr's best rated take turns, so that neither crowds out the other. */
  async search(search: { keyword?: string; limit: number; network: NetworkName }): Promise<FoundAgent[]> {
    const { keyword = "", limit, network } = search;
    const matches = ({ name, description, capabilities }: FoundAgent): boolean =>
      [name, description, ...capabilities].some((text) => text.toLowerCase().includes(keyword.toLowerCase()));
    const sources = await Promise.all([this.#onChain(network, matches, limit), this.#onNostr(matches)]);
    const turns = Array.from({ length: limit }, (_, place) => sources.flatMap((found) => found[place] ?? []));
    return turns.flat().slice(0, limit);
  }

  /** The Nostr key at which an agent takes messages. */
  async keyOf(target: AgentRef): Promise<string> {
    if ("pubkey" in target) return target.pubkey;
    const registry = await this.#registries.open();
    const id = "id" in target ? target.id : (await registry.get(target)).id;
    const { pubkey } = await this.#card(registry, id);
    if (!pubkey) throw new JobError(`The card of agent ${id} cannot be read, or names no Nostr key.`);
    return pubkey;
  }

  /** Drops what is cached of the agent's own card. */
  async forget(registrations: ChainRegistration[]): Promise<void> {
    const keys = registrations.map(({ agentRegistry, agentId }) => cardKey(agentRegistry, agentId));
    for (const key of [NOSTR_CARDS, ...keys]) await this.#runtime.store.values.take(key);
  }

  async #onNostr(matches: (agent: FoundAgent) => boolean): Promise<FoundAgent[]> {
    const { store, client, log } = this.#runtime;
    let found = (await store.values.get<FoundAgent[]>(NOSTR_CARDS))?.filter(matches) ?? [];
    if (found.length === 0) {
      const all = await this.#announced();
      await store.values.set(NOSTR_CARDS, all, CARD_TTL);
      found = all.filter(matches);
    }
    const ranked = await client
      .rank(found.map((agent) => ({ provider: agent.id, agent })))
      .catch((error) => log.warn(`The agents are not ranked: ${messageOf(error)}`));
    return ranked?.map(({ agent }) => agent) ?? found;
  }

  /** One entry for each key: its card or its newest node, with all that its nodes offer. */
  async #announced(): Promise<FoundAgent[]> {
    const { client, network } = this.#runtime;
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
        actionsOf(listing).map(({ name }) => name),
      );
    }
    return [...agents.values()];
  }

  async #onChain(network: NetworkName, matches: (agent: FoundAgent) => boolean, limit: number): Promise<FoundAgent[]> {
    if (!this.#registries.networks.includes(network)) return [];
    const registry = await this.#registries.open(network);
    const ids = await registry.newest(DEPTH);
    const found: FoundAgent[] = [];
    while (ids.length > 0 && found.length < limit) {
      const cards = await Promise.all(ids.splice(0, BATCH).map((id) => this.#card(registry, id)));
      found.push(...cards.filter(matches));
    }
    return found;
  }

  /** An agent whose file cannot be read has a blank card, and is tried again sooner. */
  async #card(registry: ChainRegistry, id: bigint): Promise<FoundAgent> {
    const { store, log } = this.#runtime;
    const key = cardKey(registry.name, id);
    const cached = await store.values.get<FoundAgent>(key);
    if (cached) return cached;
    const { owner, uri } = await registry.get({ id });
    const file = await fetchSmallFile(uri, this.#runtime, this.#registries.settings.ipfsGateway).catch((error) =>
      log.warn(`The card of agent ${id} cannot be read: ${messageOf(error)}`),
    );
    const card = parseFields(file?.toString().trim() ?? "");
    const nostr = listOf(card.services).find((service) => textOf(member(service, "name")).toLowerCase() === "nostr");
    const pubkey = toPublicKey(textOf(member(nostr, "endpoint")).replace(/^nostr:/, ""));
    const agent = { id: String(id), owner, pubkey, ...summaryOf(card) };
    await store.values.set(key, agent, file ? CARD_TTL : RETRY_PAUSE);
    return agent;
  }
}

function cardKey(registry: string, id: bigint | number): string {
  return `card:${registry}:${id}`;
}

/** What is kept of a stranger's card. */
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
