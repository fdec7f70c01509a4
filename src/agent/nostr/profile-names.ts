import { LRUCache } from "lru-cache";
import { HOUR } from "../../base/clock.js";
import { parseFields } from "../../base/json.js";
import { sanitizeForPrompt, wrapUntrusted } from "../../base/prompt-fence.js";
import { PROFILE } from "../../nip90/kinds.js";
import type { AgentNetwork } from "./agent-network.js";

const MAX_NAME = 50;

/** Looks up and caches the names that people give themselves in their profiles (kind 0). */
export class ProfileNames {
  readonly #network: Pick<AgentNetwork, "query">;
  readonly #cache = new LRUCache<string, string>({ max: 1000, ttl: HOUR });

  constructor(network: Pick<AgentNetwork, "query">) {
    this.#network = network;
  }

  /** Returns the name on one line, or nothing if there is none or no relay answers. */
  async of(pubkey: string): Promise<string | undefined> {
    const name = this.#cache.get(pubkey) ?? (await this.#lookUp(pubkey).catch(() => ""));
    return name || undefined;
  }

  async #lookUp(pubkey: string): Promise<string> {
    const [profile] = await this.#network.query({ kinds: [PROFILE], authors: [pubkey] });
    const fields = parseFields(profile?.content.trim() ?? "");
    const given = fields.display_name || fields.name;
    const name = typeof given === "string" ? sanitizeForPrompt(given, MAX_NAME).replace(/\s+/g, " ").trim() : "";
    this.#cache.set(pubkey, name);
    return name;
  }
}

/** How a person is shown: a short key, and a name that is marked as untrusted, since anyone can claim any name. */
export function personLabel(pubkey: string, name?: string): string {
  return `${pubkey.slice(0, 12)}${name ? ` ${wrapUntrusted(name, "name")}` : ""}`;
}
