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
    const result = await this.#relays.link(this.#urlOf(destination)).publish(event);
    if (result.status !== "refused" || result.blocked || !isResultKind(event.kind)) return result;
    const held = await this.holds(destination, event.id);
    if (held) return ACCEPTED;
    // A relay that finds the event too large cannot have accepted an earlier copy.
    return held === false || categorizeReason(result.reason) === "too-large"
      ? result
      : { status: "retry", reason: result.reason };
  }

  /** Asks a relay whether it has an event. One that will never answer the question counts as not having it. */
  async holds(destination: string, id: string): Promise<boolean | undefined> {
    try {
      return (await this.#relays.link(this.#urlOf(destination)).query({ ids: [id] })).length > 0;
    } catch (error) {
      return error instanceof RelayError && resultOfRejection(error.end.reason).status === "refused"
        ? false
        : undefined;
    }
  }

  isOwn(destination: string): boolean {
    return this.#relays.has(destination);
  }
}
