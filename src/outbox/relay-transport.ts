import { isResultKind } from "../nip90/kinds.js";
import type { NostrEvent } from "../nostr/event.js";
import { RelayError } from "../relay-client/page-fetcher.js";
import { ACCEPTED, categorizeReason, resultOfRejection } from "../relay-client/reasons.js";
import type { PublishResult } from "../relay-client/relay-link.js";
import type { RelaySet } from "../relay-client/relay-set.js";

/** The outbox's transport to relays. */
export class RelayTransport {
  readonly #relays: RelaySet;
  readonly #urlOf: (destination: string) => string;

  /** `urlOf` turns a stored destination into a relay's address, for an outbox that stores some of them encrypted. */
  constructor(relays: RelaySet, urlOf = (destination: string): string => destination) {
    this.#relays = relays;
    this.#urlOf = urlOf;
  }

  /**
   * Publishes an event once. If the relay refuses a job's result, it is asked whether it has the result anyway: it may
   * have accepted an earlier copy whose OK was lost, and sending an error instead would give the job two outcomes.
   */
  async deliver(destination: string, event: NostrEvent): Promise<PublishResult> {
    const link = this.#relays.link(this.#urlOf(destination));
    const result = await link.publish(event);
    if (result.status !== "refused" || !isResultKind(event.kind)) return result;
    try {
      return (await link.query({ ids: [event.id] })).length > 0 ? ACCEPTED : result;
    } catch (error) {
      // The refusal is final if the relay will never answer the query, or if every copy was too large for it.
      const queryRefused = error instanceof RelayError && resultOfRejection(error.end.reason).status === "refused";
      return queryRefused || categorizeReason(result.reason) === "too-large" ? result : { ...result, status: "retry" };
    }
  }

  isOwn(destination: string): boolean {
    return this.#relays.has(destination);
  }
}
