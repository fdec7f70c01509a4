import { SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { parseFields } from "../../base/json.js";
import { isStoredCall } from "../../contextvm/stored-call.js";
import { PROFILE } from "../../nip90/kinds.js";
import { parseRefundClaim, REFUND_CLAIMS, type RefundClaim } from "../../nip90/refund.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import { NoRelayError, type RelaySet } from "../../relay-client/relay-set.js";
import type { Store } from "../../store/store.js";
import type { Keyring } from "../routing/keyring.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";

const TIMEOUT = 10 * SECOND;
/** How long to wait for the other relays once one has answered. */
const SLOW_RELAY_GRACE = 3 * SECOND;
/** How many events to ask for, so that a few forged ones cannot hide the real one. */
const CANDIDATES = 20;
const UNNAMED_CANDIDATES = 500;
const MAX_CLAIMS = 4;

export interface RefundDestinationsDeps {
  store: Store;
  identity: Identity;
  relays: RelaySet;
  keyring: Keyring;
  registry: Pick<RunnerRegistry, "services">;
}

/**
 * Finds out where a customer wants its money. It reads the pool's relays each time and stores nothing, so what a claim
 * says in private exists only in memory. Both methods throw a SetupError if no relay answers.
 */
export class RefundDestinations {
  readonly #deps: RefundDestinationsDeps;

  constructor(deps: RefundDestinationsDeps) {
    this.#deps = deps;
  }

  /**
   * Returns the invoices and Lightning addresses that the customer has claimed a job's refund to: first in its claims
   * for that job, and then in those for all its debts, each newest first.
   */
  async claimed(job: string, customer: string): Promise<string[]> {
    const { identity, store } = this.#deps;
    const names = [job, identity.pubkey];
    // The id of a wrapped ContextVM call is a secret. So a job is named only if other claims may hide its own, and it
    // is known to be no call.
    let events = await this.#signedBy(customer, REFUND_CLAIMS);
    if (events.length >= CANDIDATES / 2) {
      const stored = await store.read((tables) => tables.jobs.find(job));
      const narrowed = stored && !isStoredCall(stored.event) ? { "#e": names } : { limit: UNNAMED_CANDIDATES };
      events = await this.#signedBy(customer, { ...REFUND_CLAIMS, ...narrowed });
    }
    const all = events.flatMap((event) => parseRefundClaim(event) ?? []);
    const claims = names.flatMap((name) => all.filter((claim) => claim.job === name));
    return claims.slice(0, MAX_CLAIMS).flatMap((claim) => this.#read(claim, customer).trim() || []);
  }

  /** Returns the Lightning address in the customer's latest profile. */
  async ofProfile(customer: string): Promise<string | undefined> {
    const profile = (await this.#signedBy(customer, { kinds: [PROFILE] })).find(({ kind }) => kind === PROFILE);
    const { lud16 } = parseFields(profile?.content ?? "");
    return typeof lud16 === "string" && lud16.trim() ? lud16.trim() : undefined;
  }

  async #signedBy(customer: string, filter: Filter): Promise<NostrEvent[]> {
    try {
      const options = { timeout: TIMEOUT, grace: SLOW_RELAY_GRACE, skipDead: true };
      const { events } = await this.#deps.relays.query({ limit: CANDIDATES, ...filter, authors: [customer] }, options);
      return events.filter(({ pubkey }) => pubkey === customer);
    } catch (cause) {
      if (!(cause instanceof NoRelayError)) throw cause;
      throw new SetupError(`The customer's claim and profile cannot be looked up now. ${cause.message}`, { cause });
    }
  }

  /** Returns "" for a claim that cannot be decrypted. */
  #read({ provider, content, encrypted }: RefundClaim, customer: string): string {
    const { keyring, registry } = this.#deps;
    try {
      return encrypted ? keyring.of(registry.services.get(provider)).decrypt(customer, content) : content;
    } catch {
      return "";
    }
  }
}
