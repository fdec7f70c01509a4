import { toSeconds } from "../../base/clock.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { EventDraft } from "./agent-network.js";

/** Changes the agent's replaceable events without losing what is in them. */
export class ReplaceableEvents {
  readonly #runtime: AgentRuntime;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(runtime: AgentRuntime) {
    this.#runtime = runtime;
  }

  /** Publishes what `change` makes of the current version, unless that is the version itself. One runs at a time. */
  update(filter: Filter, change: (current: NostrEvent | undefined) => EventDraft): Promise<NostrEvent> {
    const revised = this.#turn.then(async () => {
      const { network, store, clock } = this.#runtime;
      const key = `version:${JSON.stringify(filter)}`;
      // The last version may still be in the outbox.
      const [held, sent] = [await network.current(filter), await store.values.get<NostrEvent>(key)];
      const current = sent && sent.created_at > (held?.created_at ?? 0) ? sent : held;
      const draft = change(current);
      if (draft === current) return current;
      const created_at = Math.max(toSeconds(clock.now()), (current?.created_at ?? 0) + 1);
      const event = await network.publish({ ...draft, created_at });
      await store.values.set(key, event);
      return event;
    });
    this.#turn = revised.catch(() => {});
    return revised;
  }
}
