import { SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { parseFields } from "../../base/json.js";
import { PROFILE } from "../../nip90/kinds.js";
import { parseRefundClaim, REFUND_CLAIMS, type RefundClaim } from "../../nip90/refund.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import { NoRelayError, type RelaySet } from "../../relay-client/relay-set.js";
import type { Keyring } from "../routing/keyring.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";

const TIMEOUT = 10 * SECOND;
/** How long to wait for the other relays once one has answered. */
const SLOW_RELAY_GRACE = 3 * SECOND;
/** How many events to ask for, so that a few forged ones cannot hide the real one. */
const CANDIDATES = 20;
const MAX_CLAIMS = 4;

export interface RefundDestinationsDeps {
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

  /** Returns the invoices and Lightning addresses in the claims that the customer has signed for a job, newest first. */
  async claimed(job: string, customer: string): Promise<string[]> {
    // The id of a wrapped ContextVM call is a secret, so the job is named only if other claims may hide its own.
    let events = await this.#signedBy(customer, REFUND_CLAIMS);
    if (events.length >= CANDIDATES / 2) events = await this.#signedBy(customer, { ...REFUND_CLAIMS, "#e": [job] });
    const claims = events.flatMap((event) => parseRefundClaim(event) ?? []).filter((claim) => claim.job === job);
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
      const options = { timeout: TIMEOUT, grace: SLOW_RELAY_GRACE };
      const { events } = await this.#deps.relays.query({ ...filter, authors: [customer], limit: CANDIDATES }, options);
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
