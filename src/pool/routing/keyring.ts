import type { Identity } from "../../nostr/identity.js";

/**
 * The keys that a pool answers under: its own, and one for each service, derived from the pool's key and the service's
 * id.
 */
export class Keyring {
  readonly pool: Identity;
  readonly #byService = new Map<string, Identity>();
  readonly #byPubkey = new Map<string, Identity>();

  constructor(pool: Identity) {
    this.pool = pool;
  }

  /** Returns a service's key, or the pool's own if no service is given. */
  of(service?: string): Identity {
    if (service === undefined) return this.pool;
    const identity = this.#byService.get(service) ?? this.pool.child(`service ${service}`);
    this.#byService.set(service, identity);
    this.#byPubkey.set(identity.pubkey, identity);
    return identity;
  }

  /** Returns the service key with this public key if `of` has derived it, and otherwise the pool's key. */
  withPubkey(pubkey: string): Identity {
    return this.#byPubkey.get(pubkey) ?? this.pool;
  }
}
