import { TIMING } from "../../base/limits.js";
import { announcementEvent, type NodeProfile } from "../../nip90/announcement.js";
import type { EventTemplate } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { Outbox } from "../../outbox/outbox.js";
import type { Store } from "../../store/store.js";
import type { Transaction } from "../../store/transaction.js";
import type { ActionTemplate } from "../../template/template.js";
import type { PoolFiles } from "../files/pool-files.js";

export interface NodeAnnouncerDeps {
  store: Store;
  outbox: Outbox;
  urls: readonly string[];
  identity: Identity;
  files: Pick<PoolFiles, "announcements">;
  /** Called once an announcement is stored. */
  onAnnounced(): void;
}

/**
 * Publishes each node's announcement (NIP-89), which lists its actions. An announcement expires unless it is repeated.
 */
export class NodeAnnouncer {
  readonly #deps: NodeAnnouncerDeps;

  constructor(deps: NodeAnnouncerDeps) {
    this.#deps = deps;
  }

  /**
   * Announces a node. `actions`, keyed by id, are merged with those that the node's other processes announced recently.
   */
  announce(node: string, given: NodeProfile | undefined, actions: Map<string, ActionTemplate>): Promise<void> {
    const { store, files } = this.#deps;
    return store.write(async (tx) => {
      const profile = given ?? (await tx.nodes.profileOf(node)) ?? { name: "", description: "", picture: "" };
      const date = await tx.nodes.announce(node, profile, tx.now);
      await tx.nodes.saveActions(node, actions, tx.now);
      tx.afterCommit(this.#deps.onAnnounced);
      const event = announcementEvent(node, profile, await tx.nodes.actionsOf(node), date);
      // Where to upload comes first, so that a customer who has seen an action can call it.
      await this.#publish(tx, [...files.announcements(date), event]);
    });
  }

  /** Announces that a node has stopped, unless one of its processes has a lease, on any pool process. */
  announceIfOffline(node: string): Promise<void> {
    return this.#deps.store.write(async (tx) => {
      // Reading the profile locks the node's row, so a process that joins now is announced after this.
      const profile = await tx.nodes.profileOf(node);
      if (!profile || (await tx.workers.hasLease(node, tx.now))) return;
      // Dated just after the last announcement, so that it expires with it and does not look newer than a live node's.
      const date = await tx.nodes.announce(node, profile, 0, true);
      tx.afterCommit(this.#deps.onAnnounced);
      await this.#publish(tx, [announcementEvent(node, profile, await tx.nodes.actionsOf(node), date, "offline")]);
    });
  }

  #publish(tx: Transaction, events: EventTemplate[]): Promise<void> {
    const { outbox, urls, identity } = this.#deps;
    return outbox.enqueue(
      tx,
      events.map((one) => ({
        events: [identity.hash(one)],
        destinations: urls,
        priority: "followUp",
        ttl: TIMING.absence,
      })),
    );
  }
}
