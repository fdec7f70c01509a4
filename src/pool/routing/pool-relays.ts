import { LRUCache } from "lru-cache";
import { type Clock, HOUR, MINUTE } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import { type Logger, silentLogger } from "../../base/logger.js";
import { isResultKind } from "../../nip90/kinds.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { OutboxTransport } from "../../outbox/outbox-deps.js";
import { RelayError } from "../../relay-client/page-fetcher.js";
import { ACCEPTED, categorizeReason, resultOfRejection } from "../../relay-client/reasons.js";
import { type PublishResult, RelayLink } from "../../relay-client/relay-link.js";
import type { Dial } from "../../relay-client/socket.js";
import { relayUrl } from "../../relay-client/url.js";
import { decryptRelayUrl } from "./relay-url-cipher.js";

const MAX_STRANGER_LINKS = 256;
const STRANGER_IDLE = MINUTE;

export interface PoolRelaysDeps {
  /** The operator's relays, in the form that `relayUrl` gives. */
  urls: readonly string[];
  dial: Dial;
  /** Dials through the address guard. */
  dialStranger: Dial;
  limits: Limits;
  identity: Identity;
  clock: Clock;
  log: Logger;
}

/** The pool's links: one to each of the operator's relays, and a bounded number to those that customers name. */
export class PoolRelays implements OutboxTransport {
  readonly own: ReadonlyMap<string, RelayLink>;
  readonly #deps: PoolRelaysDeps;
  readonly #strangers = new LRUCache<string, { link: RelayLink; usedAt: number }>({
    max: MAX_STRANGER_LINKS,
    dispose: ({ link }) => link.close(),
  });

  /** The relays that each customer has named in an hour. */
  readonly #named = new LRUCache<string, Set<string>>({ max: 2000, memoMethod: () => new Set() });

  constructor(deps: PoolRelaysDeps) {
    this.#deps = deps;
    this.own = new Map(deps.urls.map((url) => [url, this.#connect(url, deps.dial, deps.log)]));
  }

  /** Our relays, and the usable ones of those that a customer named. A request that names too many gets none. */
  destinations(named: readonly string[]): readonly string[] {
    const { urls, limits } = this.#deps;
    if (named.length === 0 || named.length > limits.relaysPerRequest) return urls;
    return [...new Set([...urls, ...named.flatMap((text) => relayUrl(text) ?? [])])];
  }

  /** The same, less those past the customer's allowance: ever new relays would crowd out other customers' links. */
  destinationsFor(customer: string, named: readonly string[]): readonly string[] {
    const { urls, limits, clock } = this.#deps;
    if (named.length === 0) return urls;
    const known = this.#named.memo(`${Math.floor(clock.now() / HOUR)} ${customer}`);
    return this.destinations(named).filter(
      (url) => this.isOwn(url) || known.has(url) || (known.size < limits.relaysPerCustomerHour && known.add(url)),
    );
  }

  link(url: string): RelayLink {
    const own = this.own.get(url);
    if (own) return own;
    // The address may come from an encrypted request, so it stays out of the log.
    const entry = this.#strangers.get(url) ?? {
      link: this.#connect(url, this.#deps.dialStranger, silentLogger),
      usedAt: 0,
    };
    entry.usedAt = this.#deps.clock.now();
    this.#strangers.set(url, entry);
    return entry.link;
  }

  async deliver(destination: string, event: NostrEvent): Promise<PublishResult> {
    const link = this.link(decryptRelayUrl(this.#deps.identity, destination));
    const receipt = await link.publish(event);
    if (receipt.status !== "refused" || !isResultKind(event.kind)) return receipt;
    // The relay may have taken an earlier copy, whose OK was lost. An error in its place would be a second outcome.
    try {
      return (await link.query({ ids: [event.id] })).length > 0 ? ACCEPTED : receipt;
    } catch (error) {
      // No earlier copy was smaller, and a relay that refuses the question for good will never tell.
      const unknowable = error instanceof RelayError && resultOfRejection(error.end.reason).status === "refused";
      return unknowable || categorizeReason(receipt.reason) === "too-large" ? receipt : { ...receipt, status: "retry" };
    }
  }

  isOwn(url: string): boolean {
    return this.own.has(url);
  }

  closeIdle(): void {
    const before = this.#deps.clock.now() - STRANGER_IDLE;
    for (const [url, { usedAt }] of [...this.#strangers]) if (usedAt < before) this.#strangers.delete(url);
  }

  close(): void {
    for (const link of this.own.values()) link.close();
    this.#strangers.clear();
  }

  #connect(url: string, dial: Dial, log: Logger): RelayLink {
    const { clock, identity } = this.#deps;
    return new RelayLink(url, { dial, clock, log, sign: (draft) => identity.sign(draft) });
  }
}
