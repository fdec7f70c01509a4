import type { Logger } from "../../base/logger.js";
import { cancellationEvent } from "../../nip90/cancellation.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { Outbox } from "../../outbox/outbox.js";
import { inBackground } from "../../store/in-background.js";
import type { OutgoingRequest } from "../../store/tables/outgoing-request-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { EventIntake } from "../intake/event-intake.js";
import type { JobBatch } from "../jobs/job-batch.js";

export interface RequestPublisherDeps {
  identity: Identity;
  outbox: Outbox;
  intake: EventIntake;
  urls: readonly string[];
  log: Logger;
}

/** Publishes the pool's own requests and their cancellations. */
export class RequestPublisher {
  readonly #deps: RequestPublisherDeps;

  constructor(deps: RequestPublisherDeps) {
    this.#deps = deps;
  }

  /** Queues the event in the outbox for the pool's relays, to be retried until the time `until`. */
  publish(tx: Transaction, event: NostrEvent, until: number): Promise<void> {
    const { outbox, urls } = this.#deps;
    return outbox.enqueue(tx, [{ events: [event], destinations: urls, priority: "outcome", ttl: until - tx.now }]);
  }

  /** Publishes the event and also hands it to the pool's own intake, so that its nodes need not wait for a relay. */
  async send(tx: Transaction, event: NostrEvent, until: number): Promise<void> {
    const { intake, log } = this.#deps;
    await this.publish(tx, event, until);
    tx.afterCommit(() => void inBackground(intake.ingest([{ event, backlog: false, verified: true }]), log));
  }

  /** Marks an open request as cancelled, and sends a NIP-09 deletion for it. */
  async cancel(tx: Transaction, request: OutgoingRequest): Promise<void> {
    const { event, expiresAt, cancelled } = request;
    if (cancelled || expiresAt <= tx.now) return;
    await tx.outgoingRequests.update({ ...request, cancelled: true });
    const deletion = this.#deps.identity.sign(cancellationEvent(event, tx.now));
    await this.send(tx, deletion, expiresAt);
    tx.notify("replied", { request: event.id });
  }

  /** A commit hook: cancels the sub-jobs of each job in the batch that ended without a result. */
  async cancelOrphans({ tx, touched }: JobBatch): Promise<void> {
    const parents = touched.filter(
      ({ before, record: { state } }) => before && state.name === "finished" && state.outcome !== "result",
    );
    if (parents.length === 0) return;
    for (const request of await tx.outgoingRequests.childrenOf(parents.map(({ event }) => event.id)))
      await this.cancel(tx, request);
  }
}
