import { SECOND, toSeconds } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import { APP_DATA } from "../../nip90/kinds.js";
import { tagValue } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { Outbox } from "../../outbox/outbox.js";
import { NoRelayError, type RelaySet } from "../../relay-client/relay-set.js";
import type { Transaction } from "../../store/transaction.js";

/** It waits even for a dead relay: that one may be just back, with the only copy of a note. */
const WAIT = { timeout: 10 * SECOND, grace: SECOND };

export interface RefundNotesDeps {
  relays: RelaySet;
  outbox: Pick<Outbox, "enqueue">;
  identity: Identity;
}

/**
 * Keeps a copy of each payment's latest refund on the pool's relays, because a restored database has forgotten the
 * refunds since its backup. A note is encrypted for the pool itself, and names neither the job nor the payment.
 */
export class RefundNotes<Note> {
  readonly #deps: RefundNotesDeps;

  constructor(deps: RefundNotesDeps) {
    this.#deps = deps;
  }

  /** Queues a note for each of the payments in the outbox. */
  save(tx: Transaction, payments: string[], note: Note): Promise<void> {
    const { relays, outbox, identity } = this.#deps;
    const messages = payments.map((payment) => {
      const content = identity.encrypt(identity.pubkey, JSON.stringify(note), "nip44");
      const tags = [
        ["d", this.#nameOf(payment)],
        ["expiration", String(toSeconds(tx.now + TIMING.autoRefund))],
      ];
      return identity.sign({ kind: APP_DATA, created_at: toSeconds(tx.now), tags, content });
    });
    return outbox.enqueue(
      tx,
      messages.map((event) => ({ events: [event], destinations: relays.urls, priority: "outcome" })),
    );
  }

  /** Returns the latest note of each payment that has one. Throws a SetupError if no relay answers. */
  async find(payments: string[]): Promise<Map<string, Note>> {
    const { relays, identity } = this.#deps;
    const { pubkey } = identity;
    const filter = { kinds: [APP_DATA], authors: [pubkey], "#d": payments.map((payment) => this.#nameOf(payment)) };
    const { events } = await relays.query(filter, WAIT).catch((cause: unknown) => {
      if (!(cause instanceof NoRelayError)) throw cause;
      throw new SetupError(`Earlier refunds cannot be looked up now. ${cause.message}`, { cause });
    });
    const notes = new Map<string, Note>();
    for (const payment of payments) {
      const name = this.#nameOf(payment);
      const event = events.find((one) => one.pubkey === pubkey && tagValue(one.tags, "d") === name);
      if (event) notes.set(payment, JSON.parse(identity.decrypt(pubkey, event.content)));
    }
    return notes;
  }

  #nameOf(payment: string): string {
    return this.#deps.identity.derive(`refund ${payment}`).toString("hex");
  }
}
