import { TIMING } from "../../base/limits.js";
import { announcementEvent, type NodeProfile } from "../../nip90/announcement.js";
import type { Identity } from "../../nostr/identity.js";
import type { Outbox } from "../../outbox/outbox.js";
import type { Store } from "../../store/store.js";
import type { ActionTemplate } from "../../template/template.js";

export interface NodeAnnouncerDeps {
  store: Store;
  outbox: Outbox;
  urls: readonly string[];
  identity: Identity;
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
    const { store, outbox, urls, identity } = this.#deps;
    return store.write(async (tx) => {
      const profile = given ?? (await tx.nodes.profileOf(node)) ?? { name: "", description: "", picture: "" };
      const date = await tx.nodes.announce(node, profile, tx.now);
      await tx.nodes.saveActions(node, actions, tx.now);
      const event = identity.hash(announcementEvent(node, profile, await tx.nodes.actionsOf(node), date));
      await outbox.enqueue(tx, [{ events: [event], destinations: urls, priority: "followUp", ttl: TIMING.absence }]);
    });
  }
}
