import { hash } from "node:crypto";
import { MINUTE, SECOND } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import {
  heartbeatEvent,
  type ListedService,
  listingEvents,
  SERVICE_HEARTBEAT_INTERVAL,
  SERVICE_HEARTBEAT_TTL,
  withdrawalEvent,
} from "../../nip90/service.js";
import type { EventTemplate } from "../../nostr/event.js";
import type { Outbox } from "../../outbox/outbox.js";
import type { Store } from "../../store/store.js";
import type { Transaction } from "../../store/transaction.js";
import type { Keyring } from "../routing/keyring.js";

/** Well within an announcement's life, and seldom enough for a relay that rations events. */
const RELIST = TIMING.absence / 2;

export interface ServiceListingsDeps {
  store: Store;
  outbox: Outbox;
  keyring: Keyring;
  urls: readonly string[];
}

/** Advertises each service under its own key, for as long as one of its replicas is there. */
export class ServiceListings {
  readonly #deps: ServiceListingsDeps;

  constructor(deps: ServiceListingsDeps) {
    this.#deps = deps;
  }

  /** Each replica calls this when it joins, and then every `SERVICE_BEAT`. Only what is due is published. */
  async renew(service: ListedService): Promise<void> {
    const { store, urls } = this.#deps;
    const listing = hash("sha256", JSON.stringify([service, urls]));
    await store.write(async (tx) => {
      const last = await tx.services.lock(service.id);
      const next = { ...last };
      if (last.listing !== listing || tx.now - last.listedAt >= RELIST) {
        // Of two that have the same date, a relay may keep the earlier.
        Object.assign(next, { listing, listedAt: Math.max(tx.now, last.listedAt + SECOND) });
        await this.#publish(tx, service.id, listingEvents(service, urls, next.listedAt), TIMING.absence);
      }
      if (tx.now - last.beatAt >= SERVICE_HEARTBEAT_INTERVAL - MINUTE) {
        next.beatAt = tx.now;
        await this.#publish(tx, service.id, [heartbeatEvent(service.id, tx.now)], SERVICE_HEARTBEAT_INTERVAL);
      }
      await tx.services.save(service.id, next);
    });
  }

  /** For the relays that keep an announcement past its expiration. */
  async withdrawStale(tx: Transaction): Promise<void> {
    for (const id of await tx.services.deleteStale(tx.now - SERVICE_HEARTBEAT_TTL)) {
      // Dated back, so that it cannot delete the announcement of a replica that joins this very second.
      await this.#publish(
        tx,
        id,
        [withdrawalEvent(id, this.#deps.keyring.of(id).pubkey, tx.now - SECOND)],
        TIMING.absence,
      );
    }
  }

  #publish(tx: Transaction, id: string, events: EventTemplate[], life: number): Promise<void> {
    const { outbox, keyring, urls } = this.#deps;
    const signed = events.map((event) => keyring.of(id).sign(event));
    return outbox.enqueue(
      tx,
      signed.map((event) => ({ events: [event], destinations: urls, priority: "followUp", life })),
    );
  }
}
