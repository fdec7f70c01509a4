import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type Cancel, type Clock, SECOND, sleep, toSeconds } from "../../base/clock.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { RateLimiter } from "../../base/rate-limiter.js";
import { RecentSet } from "../../base/recent-set.js";
import { unwrap } from "../../contextvm/envelope.js";
import { EPHEMERAL_GIFT_WRAP, GIFT_WRAP, MESSAGE } from "../../contextvm/messages.js";
import { addresseesOf } from "../../nip90/request.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { inBackground } from "../../store/in-background.js";
import type { ReplyRelays } from "../routing/reply-relays.js";

/** The reader yields to the event loop after this many unencrypted messages, and after each gift wrap. */
const BATCH_SIZE = 32;
/** With this many messages not yet handled, a subscription is paused. */
const MAX_WAITING = 256;

/** A verified message to the pool. */
export interface ReceivedMessage {
  /** If the message was wrapped, this is the inner event. */
  event: NostrEvent;
  /** The kind of gift wrap that it came in, if any. */
  wrap?: number;
  relay: string;
}

export interface MessageReaderDeps {
  relays: RelaySet;
  replyRelays: ReplyRelays;
  identity: Identity;
  limits: Limits;
  clock: Clock;
  log: Logger;
  verify(event: NostrEvent): boolean;
}

/** Reads the ContextVM messages to the pool from its relays, unwraps and verifies them, and passes each on once. */
export class MessageReader {
  readonly #deps: MessageReaderDeps;
  readonly #handle: (message: ReceivedMessage) => Promise<void>;
  /** An id is added only after verification, so that a forged copy cannot hide the real event. */
  readonly #verified = new RecentSet(10_000);
  /** The inner event's id by a hash of its wrap, so that another relay's copy is not unwrapped again. */
  readonly #unwrapped = new LRUCache<string, string>({ max: 10_000 });
  /** A wrap does not say who sent it, so this counts by relay: a flood on one leaves the others their share. */
  readonly #unwraps: RateLimiter;

  constructor(deps: MessageReaderDeps, handle: (message: ReceivedMessage) => Promise<void>) {
    this.#deps = deps;
    this.#handle = handle;
    this.#unwraps = new RateLimiter(deps.clock, Math.ceil(deps.limits.unwrapsPerMinute / deps.relays.urls.length));
  }

  /** Each kind has its own subscription: some relays refuse one for gift wraps, and a flood of those must wait alone. */
  follow(): Cancel {
    const cancels = this.#deps.relays.links.flatMap((link) =>
      [MESSAGE, EPHEMERAL_GIFT_WRAP, GIFT_WRAP].map((kind) => this.#subscribe(link, kind)),
    );
    return () => {
      for (const cancel of cancels) cancel();
    };
  }

  #subscribe(link: RelayLink, kind: number): Cancel {
    const { identity, clock, log } = this.#deps;
    let [count, waiting] = [0, 0];
    const onEvent = (event: NostrEvent, backlog: boolean): Promise<void> | undefined => {
      // A stored wrap may be a call that we answered before a restore, and its client has stopped waiting anyway.
      if (backlog) return undefined;
      const message = kind === MESSAGE ? this.#check(event, link.url) : this.#unwrap(event, link.url);
      if (message) {
        waiting++;
        const handled = inBackground(this.#handle(message), log).then(() => void waiting--);
        if (waiting >= MAX_WAITING) return handled;
      }
      return kind !== MESSAGE || ++count % BATCH_SIZE === 0 ? sleep(clock, 0) : undefined;
    };
    return link.follow(
      { kinds: [kind], "#p": [identity.pubkey] },
      { since: () => toSeconds(clock.now()), event: onEvent },
    );
  }

  /** The wrap's own signature is by a throwaway key and proves nothing, so only the inner one is checked. */
  #unwrap(wrap: NostrEvent, relay: string): ReceivedMessage | undefined {
    const { identity, limits, replyRelays } = this.#deps;
    if (wrap.content.length > limits.requestBytes) return undefined;
    const digest = hash("sha256", wrap.pubkey + wrap.content);
    const known = this.#unwrapped.get(digest);
    if (known) replyRelays.noteSource(known, relay);
    const inner = !known && this.#unwraps.spend(relay) && unwrap(wrap, identity);
    const message = inner ? this.#check(inner, relay, wrap.kind) : undefined;
    if (message) this.#unwrapped.set(digest, message.event.id);
    return message;
  }

  #check(event: NostrEvent, relay: string, wrap?: number): ReceivedMessage | undefined {
    const { identity, replyRelays, clock, verify } = this.#deps;
    if (this.#verified.has(event.id)) {
      replyRelays.noteSource(event.id, relay);
      return undefined;
    }
    const forUs = event.kind === MESSAGE && addresseesOf(event).includes(identity.pubkey);
    const timely = Math.abs(event.created_at * SECOND - clock.now()) <= TIMING.clockSkew;
    // A node can have the pool sign an event, and the pool's own requests pass the allow-list.
    if (!forUs || !timely || event.pubkey === identity.pubkey || !verify(event)) return undefined;
    this.#verified.add(event.id);
    return { event, wrap, relay };
  }
}
