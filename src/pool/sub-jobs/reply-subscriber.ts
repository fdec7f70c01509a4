import { type Cancel, type Clock, MINUTE, repeat, toSeconds } from "../../base/clock.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { FEEDBACK, resultKind } from "../../nip90/kinds.js";
import { isHex32, type NostrEvent, tagValue } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { LockedRequest } from "../../store/tables/outgoing-request-table.js";

/** Providers' clocks may be behind ours. */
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

/** Follows and stores the answers to the pool's own requests, for as long as one of those is open. */
export class ReplySubscriber {
  readonly #deps: ReplySubscriberDeps;
  /** The request kinds whose answers are followed, each with the time until which that is known to be needed. */
  readonly #kinds = new Map<number, number>();
  #unsubscribes: Cancel[] = [];

  constructor(deps: ReplySubscriberDeps) {
    this.#deps = deps;
  }

  async start(): Promise<void> {
    const { clock, log, signal } = this.#deps;
    await this.#refreshKinds();
    void repeat(clock, MINUTE, signal, () => inBackground(this.#refreshKinds(), log));
  }

  watch(kind: number): void {
    const known = this.#kinds.has(kind);
    this.#kinds.set(kind, this.#deps.clock.now() + MINUTE);
    if (!known) this.#resubscribe();
  }

  /** Takes up the orders of earlier and other processes, and lets go of those that have expired. */
  async #refreshKinds(): Promise<void> {
    const { store, clock } = this.#deps;
    for (const kind of await store.read((tables) => tables.outgoingRequests.kindsAfter(clock.now()))) this.watch(kind);
    const stale = [...this.#kinds].filter(([, until]) => until < clock.now());
    for (const [kind] of stale) this.#kinds.delete(kind);
    if (stale.length > 0) this.#resubscribe();
  }

  #resubscribe(): void {
    const { relays, pubkey, clock } = this.#deps;
    const earlier = this.#unsubscribes;
    const filter = { kinds: [FEEDBACK, ...[...this.#kinds.keys()].map(resultKind)], "#p": [pubkey] };
    this.#unsubscribes = (this.#kinds.size > 0 ? relays.links : []).map((link) => {
      let from = clock.now() - TIMING.requestTtl;
      return link.follow(filter, {
        since: () => toSeconds(from - OVERLAP),
        event: (event) => this.#storeReply(event),
        caughtUp: (time) => {
          from = time;
        },
      });
    });
    for (const unfollow of earlier) unfollow();
  }

  async #storeReply(reply: NostrEvent): Promise<void> {
    const { store, verify } = this.#deps;
    const id = tagValue(reply.tags, "e");
    if (!isHex32(id)) return;
    await store.write(async (tx) => {
      const tally = await tx.outgoingRequests.lock(id);
      if (!tally || !this.#accepts(tally, reply) || !verify(reply)) return;
      const added = await tx.outgoingRequests.addReply(tally, reply);
      // Whoever is woken reads all the replies again, so a job that talks much would cost the square of that.
      if (added && (!isProgressFeedback(reply) || tagValue(reply.tags, "amount"))) tx.notify("replied", { order: id });
    });
  }

  /** Chatter gets half of the room, so that it cannot crowd out what a customer waits for. */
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
