import { LRUCache } from "lru-cache";
import { type Clock, HOUR } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import type { ParsedRequest } from "../../nip90/request.js";
import type { Identity } from "../../nostr/identity.js";
import { withNamedRelays } from "../../relay-client/named-relays.js";
import { encryptRelayUrl } from "./relay-url-cipher.js";

export interface ReplyRelaysDeps {
  /** The operator's relays. */
  urls: readonly string[];
  identity: Identity;
  limits: Limits;
  clock: Clock;
}

/** Decides which relays get the replies to a request: the operator's, and those in its `relays` tag. */
export class ReplyRelays {
  readonly #deps: ReplyRelaysDeps;
  /** The outside relays that each customer has named, by hour and customer. */
  readonly #named = new LRUCache<string, Set<string>>({ max: 2000, memoMethod: () => new Set() });

  constructor(deps: ReplyRelaysDeps) {
    this.#deps = deps;
  }

  /**
   * Returns the outbox destinations for a request's replies. A customer may name only so many different relays an hour,
   * or its connections would evict other customers'. The addresses in an encrypted request are secret, and are
   * returned encrypted.
   */
  destinationsOf({ event, job }: ParsedRequest): readonly string[] {
    const { urls, identity, limits, clock } = this.#deps;
    if (job.relays.length === 0) return urls;
    const known = this.#named.memo(`${Math.floor(clock.monotonic() / HOUR)} ${event.pubkey}`);
    return withNamedRelays(urls, job.relays, limits.relaysPerRequest).flatMap((url) => {
      if (urls.includes(url)) return url;
      if (!known.has(url) && known.size >= limits.relaysPerCustomerHour) return [];
      known.add(url);
      return job.encrypted ? encryptRelayUrl(identity, url) : url;
    });
  }
}
