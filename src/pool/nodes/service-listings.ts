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
import { isPublishable } from "../../relay-client/url.js";
import type { Store } from "../../store/store.js";
import type { Transaction } from "../../store/transaction.js";
import type { PoolFiles } from "../files/pool-files.js";
import type { Keyring } from "../routing/keyring.js";

/** Often enough that a listing never expires, and rarely enough for relays with rate limits. */
const RELIST_INTERVAL = TIMING.absence / 2;

export interface ServiceListingsDeps {
  store: Store;
  outbox: Outbox;
  keyring: Keyring;
  urls: readonly string[];
  files: Pick<PoolFiles, "servers" | "announcements">;
}

/** Publishes each service's listing and heartbeats under its own key, while a node that runs it is connected. */
export class ServiceListings {
  readonly #deps: ServiceListingsDeps;

  constructor(deps: ServiceListingsDeps) {
    this.#deps = deps;
  }

  /**
   * Publishes whichever of the listing and the heartbeat is due. Every node process with the service calls this
   * periodically.
   */
  async renew({ profile, ...listed }: ListedService): Promise<void> {
    const { store, keyring, files } = this.#deps;
    const urls = this.#deps.urls.filter(isPublishable);
    // Customers find the service's action in the announcements of the pool that it names.
    const service = { ...listed, profile: { ...profile, pool: keyring.pool.pubkey } };
    const listing = hash("sha256", JSON.stringify([service, urls, files.servers]));
    await store.write(async (tx) => {
      const last = await tx.services.lock(service.id);
      const next = { ...last };
      if (last.listing !== listing || tx.now - last.listedAt >= RELIST_INTERVAL) {
        // The new listing must have a later date: of two with the same date, a relay may keep the old one.
        Object.assign(next, { listing, listedAt: Math.max(tx.now, last.listedAt + SECOND) });
        const events = [...files.announcements(next.listedAt), ...listingEvents(service, urls, next.listedAt)];
        await this.#publish(tx, service.id, events, TIMING.absence);
      }
      if (tx.now - last.beatAt >= SERVICE_HEARTBEAT_INTERVAL - MINUTE) {
        next.beatAt = tx.now;
        await this.#publish(tx, service.id, [heartbeatEvent(service.id, tx.now)], SERVICE_HEARTBEAT_INTERVAL);
      }
      await tx.services.save(service.id, next);
    });
  }

  /** Publishes a deletion for each service whose heartbeats have stopped, because some relays ignore expirations. */
  async withdrawStale(tx: Transaction): Promise<void> {
    for (const id of await tx.services.deleteStale(tx.now - SERVICE_HEARTBEAT_TTL)) {
      // Backdated, so that it cannot delete the listing of a node that joins in this same second.
      await this.#publish(
        tx,
        id,
        [withdrawalEvent(id, this.#deps.keyring.of(id).pubkey, tx.now - SECOND)],
        TIMING.absence,
      );
    }
  }

  #publish(tx: Transaction, id: string, events: EventTemplate[], ttl: number): Promise<void> {
    const { outbox, keyring, urls } = this.#deps;
    const signed = events.map((event) => keyring.of(id).sign(event));
    return outbox.enqueue(
      tx,
      signed.map((event) => ({ events: [event], destinations: urls, priority: "followUp", ttl })),
    );
  }
}
