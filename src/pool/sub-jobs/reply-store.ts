import type { Limits } from "../../base/limits.js";
import { RecentSet } from "../../base/recent-set.js";
import { FEEDBACK, resultKind } from "../../nip90/kinds.js";
import { parseRefundClaim } from "../../nip90/refund.js";
import { type HashedEvent, isHex32, type NostrEvent, tagValue } from "../../nostr/event.js";
import { eventJson } from "../../nostr/event-json.js";
import type { Store } from "../../store/store.js";
import type { LockedRequest, NewReply } from "../../store/tables/outgoing-request-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { JobBatch } from "../jobs/job-batch.js";

const DECISIVE_STATUS = /^(success|error|payment-required)$/;

export interface ReplyStoreDeps {
  store: Store;
  limits: Limits;
  verify(event: NostrEvent): boolean;
}

/** Stores the replies to the pool's own requests, and wakes the calls that wait for them. */
export class ReplyStore {
  readonly #deps: ReplyStoreDeps;
  /** The ids of the pool's own recent replies. The relays send them back. */
  readonly #own = new RecentSet(10_000);

  constructor(deps: ReplyStoreDeps) {
    this.#deps = deps;
  }

  async addFromRelay(reply: NostrEvent): Promise<void> {
    const { store, verify } = this.#deps;
    // The pool's own claim to a refund from itself matches the subscription too.
    if (this.#own.has(reply.id) || !isHex32(requestIdOf(reply)) || parseRefundClaim(reply)) return;
    await store.write((tx) => this.#add(tx, [reply], verify));
  }

  /**
   * A commit hook: stores the replies to the sub-jobs that this pool runs itself, so that their parents need not wait
   * for a relay. A billed sub-job's replies do go through a relay, since its payment is earned only once one has them.
   */
  async addOwn({ tx, ownReplies }: JobBatch): Promise<void> {
    if (ownReplies.length === 0) return;
    await this.#add(tx, ownReplies, () => true);
    tx.afterCommit(() => {
      for (const { id } of ownReplies) this.#own.add(id);
    });
  }

  async #add<Reply extends HashedEvent>(
    tx: Transaction,
    replies: Reply[],
    verify: (reply: Reply) => boolean,
  ): Promise<void> {
    const requests = await tx.outgoingRequests.lock(replies.map(requestIdOf));
    const accepted: (NewReply & { wakes: boolean })[] = [];
    for (const reply of replies) {
      const job = requestIdOf(reply);
      const locked = requests.get(job);
      if (!locked) continue;
      const event = eventJson(reply);
      const bytes = Buffer.byteLength(event);
      if (!this.#accepts(locked, reply, bytes) || !verify(reply)) continue;
      // Plain progress feedback wakes nobody: a woken reader parses all replies again, which would be quadratic.
      const wakes = !isProgressFeedback(reply) || Boolean(tagValue(reply.tags, "amount"));
      accepted.push({ job, id: reply.id, place: locked.replies++, event, bytes, wakes });
      locked.bytes += bytes;
    }
    const added = accepted.length > 0 ? await tx.outgoingRequests.addReplies(accepted) : [];
    for (const request of new Set(added.flatMap(({ job, wakes }) => (wakes ? job : []))))
      tx.notify("replied", { request });
  }

  /**
   * Returns whether to store a reply. Progress feedback may use only half of the limits, so that it cannot crowd out
   * the result.
   */
  #accepts({ request, replies, bytes }: LockedRequest, reply: HashedEvent, replyBytes: number): boolean {
    const { limits } = this.#deps;
    if ((request.provider ?? reply.pubkey) !== reply.pubkey) return false;
    if (reply.kind !== FEEDBACK && reply.kind !== resultKind(request.event.kind)) return false;
    const share = isProgressFeedback(reply) ? 0.5 : 1;
    return replies < limits.repliesPerOrder * share && bytes + replyBytes <= limits.replyBytesPerOrder * share;
  }
}

function requestIdOf({ tags }: HashedEvent): string {
  return tagValue(tags, "e") ?? "";
}

function isProgressFeedback({ kind, tags }: HashedEvent): boolean {
  return kind === FEEDBACK && !DECISIVE_STATUS.test(tagValue(tags, "status") ?? "");
}
