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

/** Tells the relays what each node offers. An announcement that is not repeated expires. */
export class NodeAnnouncer {
  readonly #deps: NodeAnnouncerDeps;

  constructor(deps: NodeAnnouncerDeps) {
    this.#deps = deps;
  }

  /** `actions` are by their ids. They join those that the node's other processes have announced lately. */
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
