import { type Cancel, type Clock, HOUR, toSeconds } from "../base/clock.js";
import { FEEDBACK, resultKind } from "../nip90/kinds.js";
import { type NostrEvent, tagValues } from "../nostr/event.js";
import { platform } from "./platform.js";
import type { Relays } from "./relays.js";

/** How far a provider's clock may lag ours, and what it sent while a relay was away still be fetched. */
const SKEW = HOUR;

interface PendingRequest {
  request: NostrEvent;
  provider: string;
  seen: Set<string>;
  deliver(event: NostrEvent): void;
}

/** Brings each request the genuine replies of its provider, once. Jobs share subscriptions, which relays ration. */
export class ReplyRouter {
  readonly #relays: Relays;
  readonly #clock: Clock;
  readonly #subscriptions = new Map<string, Promise<void>>();
  /** By the ids of their requests, oldest first. */
  readonly #pending = new Map<string, PendingRequest>();

  constructor(relays: Relays, clock: Clock) {
    this.#relays = relays;
    this.#clock = clock;
  }

  /** Resolves when replies to a request like this one will be heard as they come. */
  listen({ pubkey, kind }: NostrEvent): Promise<void> {
    const key = `${pubkey} ${kind}`;
    const live =
      this.#subscriptions.get(key) ??
      this.#relays.follow(
        { kinds: [FEEDBACK, resultKind(kind)], "#p": [pubkey] },
        { since: () => this.#since(), event: (event) => void this.#route(event) },
      );
    this.#subscriptions.set(key, live);
    return live;
  }

  expect(request: NostrEvent, provider: string, deliver: PendingRequest["deliver"]): Cancel {
    this.#pending.set(request.id, { request, provider, deliver, seen: new Set() });
    return () => this.#pending.delete(request.id);
  }

  #since(): number {
    const [oldest] = this.#pending.values();
    return oldest ? oldest.request.created_at - toSeconds(SKEW) : toSeconds(this.#clock.now());
  }

  #route(event: NostrEvent): void {
    for (const id of tagValues(event.tags, "e")) {
      const pending = this.#pending.get(id);
      if (pending?.provider !== event.pubkey) continue;
      const { request, seen, deliver } = pending;
      if (event.kind !== FEEDBACK && event.kind !== resultKind(request.kind)) continue;
      // An id counts as seen only once it is verified, or a forged copy would hide the real one.
      if (seen.has(event.id) || !platform.verify(event)) return;
      seen.add(event.id);
      deliver(event);
    }
  }
}
