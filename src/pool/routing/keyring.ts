import type { Identity } from "../../nostr/identity.js";

/** The keys that a pool answers under: its own, and one for each service, which follows from that and its id. */
export class Keyring {
  readonly pool: Identity;
  readonly #byService = new Map<string, Identity>();
  readonly #byPubkey = new Map<string, Identity>();

  constructor(pool: Identity) {
    this.pool = pool;
  }

  /** With no service, the pool's. */
  of(service?: string): Identity {
    if (service === undefined) return this.pool;
    const identity = this.#byService.get(service) ?? this.pool.child(`service ${service}`);
    this.#byService.set(service, identity);
    this.#byPubkey.set(identity.pubkey, identity);
    return identity;
  }

  /** The key that `of` gave with this public key. */
  withPubkey(pubkey: string): Identity {
    return this.#byPubkey.get(pubkey) ?? this.pool;
  }
}
