import { type Clock, toSeconds } from "../../base/clock.js";
import { Mutex } from "../../base/mutex.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import type { KeyValueStore } from "../store/key-value-store.js";
import type { AgentNetwork, EventDraft } from "./agent-network.js";

export interface ReplaceableEventsDeps {
  network: Pick<AgentNetwork, "current" | "publish">;
  values: KeyValueStore;
  clock: Clock;
}

/** Read-modify-write for the agent's replaceable events, such as its follow list, so that no update is lost. */
export class ReplaceableEvents {
  readonly #deps: ReplaceableEventsDeps;
  readonly #mutex = new Mutex();

  constructor(deps: ReplaceableEventsDeps) {
    this.#deps = deps;
  }

  /** Publishes the version that `change` returns. If it returns the current version, nothing is published. */
  update(filter: Filter, change: (current: NostrEvent | undefined) => EventDraft): Promise<NostrEvent> {
    const { network, values, clock } = this.#deps;
    return this.#mutex.run(async () => {
      const key = `version:${JSON.stringify(filter)}`;
      // The agent's latest version may still be in the outbox, and so be newer than the relays' copy.
      const [onRelays, lastSent] = [await network.current(filter), await values.get<NostrEvent>(key)];
      const current = lastSent && lastSent.created_at > (onRelays?.created_at ?? 0) ? lastSent : onRelays;
      const draft = change(current);
      if (draft === current) return current;
      const created_at = Math.max(toSeconds(clock.now()), (current?.created_at ?? 0) + 1);
      const event = await network.publish({ ...draft, created_at });
      await values.set(key, event);
      return event;
    });
  }
}
