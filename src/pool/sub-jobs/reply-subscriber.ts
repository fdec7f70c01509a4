import { type Cancel, type Clock, MINUTE, repeat, toSeconds } from "../../base/clock.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { FEEDBACK, resultKind } from "../../nip90/kinds.js";
import { parseRefundClaim } from "../../nip90/refund.js";
import { isHex32, type NostrEvent, tagValue } from "../../nostr/event.js";
import type { Follower } from "../../relay-client/relay-link.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { LockedRequest } from "../../store/tables/outgoing-request-table.js";

/** How far a subscription reaches back, since providers' clocks may be behind ours. */
const OVERLAP = 5 * MINUTE;
const DECISIVE_STATUS = /^(success|error|payment-required)$/;

export interface ReplySubscriberDeps {
  store: Store;
  relays: RelaySet;
  pubkey: string;
  limits: Limits;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
  verify(event: NostrEvent): boolean;
}

/** Subscribes to the replies to the pool's own requests and stores them, for as long as any such request is open. */
export class ReplySubscriber {
  readonly #deps: ReplySubscriberDeps;
  /** The request kinds whose replies are subscribed to, each with the time until which the subscription is kept. */
  readonly #kinds = new Map<number, number>();
  #unsubscribe?: Cancel;

  constructor(deps: ReplySubscriberDeps) {
    this.#deps = deps;
  }

  async start(): Promise<void> {
    const { clock, log, signal } = this.#deps;
    await this.#refreshKinds();
    void repeat(clock, MINUTE, signal, () => inBackground(this.#refreshKinds(), log));
  }

  /** Subscribes to the replies to requests of this kind, for at least another minute. */
  watch(kind: number): void {
    const known = this.#kinds.has(kind);
    this.#kinds.set(kind, this.#deps.clock.monotonic() + MINUTE);
    if (!known) this.#resubscribe();
  }

  /** Watches the kinds of all open requests, including those that other processes sent, and drops the other kinds. */
  async #refreshKinds(): Promise<void> {
    const { store, clock } = this.#deps;
    for (const kind of await store.read((tables) => tables.outgoingRequests.kindsAfter(clock.now()))) this.watch(kind);
    const stale = [...this.#kinds].filter(([, until]) => until < clock.monotonic());
    for (const [kind] of stale) this.#kinds.delete(kind);
    if (stale.length > 0) this.#resubscribe();
  }

  #resubscribe(): void {
    const { relays, pubkey } = this.#deps;
    const previous = this.#unsubscribe;
    const filter = { kinds: [FEEDBACK, ...[...this.#kinds.keys()].map(resultKind)], "#p": [pubkey] };
    this.#unsubscribe = this.#kinds.size > 0 ? relays.follow(filter, () => this.#newFollower()) : undefined;
    previous?.();
  }

  /** Each relay has its own follower, which remembers how far that relay has been read. */
  #newFollower(): Follower {
    let from = this.#deps.clock.now() - TIMING.requestTtl;
    return {
      since: () => toSeconds(from - OVERLAP),
      event: (event) => this.#storeReply(event),
      caughtUp: (time) => {
        from = time;
      },
    };
  }

  async #storeReply(reply: NostrEvent): Promise<void> {
    const { store, verify } = this.#deps;
    const id = tagValue(reply.tags, "e");
    // The pool's own claim to a refund from itself matches the filter too.
    if (!isHex32(id) || parseRefundClaim(reply)) return;
    await store.write(async (tx) => {
      const locked = await tx.outgoingRequests.lock(id);
      if (!locked || !this.#accepts(locked, reply) || !verify(reply)) return;
      const added = await tx.outgoingRequests.addReply(locked, reply);
      // Plain progress feedback wakes nobody: a woken reader parses all replies again, which would be quadratic.
      if (added && (!isProgressFeedback(reply) || tagValue(reply.tags, "amount"))) tx.notify("replied", { order: id });
    });
  }

  /**
   * Returns whether to store a reply. Progress feedback may use only half of the limits, so that it cannot crowd out
   * the result.
   */
  #accepts({ request, replies, bytes }: LockedRequest, reply: NostrEvent): boolean {
    const { limits } = this.#deps;
    if ((request.provider ?? reply.pubkey) !== reply.pubkey) return false;
    if (reply.kind !== FEEDBACK && reply.kind !== resultKind(request.event.kind)) return false;
    const share = isProgressFeedback(reply) ? 0.5 : 1;
    return (
      replies < limits.repliesPerOrder * share &&
      bytes + Buffer.byteLength(JSON.stringify(reply)) <= limits.replyBytesPerOrder * share
    );
  }
}

function isProgressFeedback({ kind, tags }: NostrEvent): boolean {
  return kind === FEEDBACK && !DECISIVE_STATUS.test(tagValue(tags, "status") ?? "");
}
